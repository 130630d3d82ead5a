"""How well the store does on labelled images, and why it fails where it does."""
