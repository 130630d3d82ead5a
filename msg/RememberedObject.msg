# One thing in the memory, named or not.

uint32 id          # what ~/reject and ~/name_object take
string category    # empty unless it is Known
string parent      # its own, or its likely one
string matched_by  # when Known: "photos" or "name"
string guess       # when not Known: the vocabulary's word for it, if one stands out
float32 score      # 0 to 1; confidence in its category, or in having none
uint32 sightings
builtin_interfaces/Time last_seen
sensor_msgs/CompressedImage picture  # a JPEG; empty unless asked for and kept

bool has_position
geometry_msgs/PointStamped position  # its centre, in map_frame
geometry_msgs/Vector3 size           # metres along the map's axes
