"""Camera topics and TF to synchronised, placed frames."""
