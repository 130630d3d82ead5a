"""From pixels to metres: calibration, depth and poses. Nothing here knows what an object is."""
