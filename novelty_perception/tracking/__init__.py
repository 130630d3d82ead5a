"""Detections to tracks: identity from one frame to the next."""
