"""Known, Unknown or Background: object perception that learns a new category in seconds."""

from pkgutil import extend_path

# colcon generates `msg` and `srv` in its install space; this finds them when a checkout is imported first.
__path__ = extend_path(__path__, __name__)

__version__ = '0.2.0'
