"""The node, its client and the message conversions: the only part of the package that needs ROS."""
