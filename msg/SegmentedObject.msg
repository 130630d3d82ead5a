# One object with its outline and, where there is depth, its shape.

ClassifiedObject object
sensor_msgs/Image mask  # mono8 of the frame's size: 255 on the object

bool has_shape
sensor_msgs/PointCloud2 points         # its own points, in map_frame
geometry_msgs/PoseWithCovariance pose  # of an upright box around them, whose x is the longer side
geometry_msgs/Vector3 size             # metres along that box's axes
