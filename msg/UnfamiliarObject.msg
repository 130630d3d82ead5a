# Something that the camera keeps seeing and no category accepts.

uint32 id       # what ~/name_object takes
string parent   # its likely parent; empty if there is none
string guess    # the vocabulary's word for it, if one stands out
uint32 sightings
builtin_interfaces/Time last_seen
sensor_msgs/CompressedImage[] pictures  # JPEGs, the clearest first

bool has_position
geometry_msgs/PointStamped position  # its centre, in map_frame
