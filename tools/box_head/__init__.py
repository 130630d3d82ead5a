"""Training of the class-agnostic box head: `python -m tools.box_head`."""
