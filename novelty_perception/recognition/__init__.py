"""Codebooks, SVM schemes and their calibration: arrays in, scores out."""
