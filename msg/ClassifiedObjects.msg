# The objects in one frame, best first. For proposals: one object each, in their order.

std_msgs/Header header  # that of the frame
ClassifiedObject[] objects
