"""Example images to a category: the false-image filter, the foreground, and the codebook's size and radius."""
