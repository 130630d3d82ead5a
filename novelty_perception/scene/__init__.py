"""A frame to objects: boxes, verdicts and tracks."""
