# The objects in one frame, best first. For proposals: one object each, in their order.

std_msgs/Header header  # that of the frame
string position_frame   # the frame of the objects' positions: map_frame
ClassifiedObject[] objects
