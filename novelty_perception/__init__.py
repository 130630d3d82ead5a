"""Known, Unknown or Background: object perception that learns a new category in seconds."""

# Define nothing here: in a colcon install space, ament may replace this file with an empty one.
from pkgutil import extend_path

# Only a checkout needs this, to find the `msg`, `srv` and `action` that colcon generates in its install space.
__path__ = extend_path(__path__, __name__)
