"""Fits the weights of the map on the labelled walks."""
