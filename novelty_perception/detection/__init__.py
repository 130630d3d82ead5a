"""A frame to detections: proposals, tiles, crops and suppression."""
