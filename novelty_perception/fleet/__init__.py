"""What robots share, and how their versions of it are reconciled. The transport is in `ros/fleet.py`."""
