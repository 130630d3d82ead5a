"""Pictures in and out: files, videos, bags, ROS messages and drawings."""
