# One object that answers "where is A?".

uint32 id        # what ~/reject and ~/name_object take
string category
string parent
string matched_by  # "photos" for a learned category, or "name"
float32 score    # 0 to 1

bool seen_now                        # false: remembered
builtin_interfaces/Time last_seen    # the stamp of the last frame that showed it
sensor_msgs/CompressedImage picture  # a JPEG; empty if a person was in it, or it has expired

bool has_position
geometry_msgs/PointStamped position  # its centre, in map_frame
geometry_msgs/Vector3 size           # metres along the map's axes

bool has_goal
geometry_msgs/PoseStamped goal  # where base_frame stood when the camera saw it well; a Nav2 goal

bool has_approach
geometry_msgs/PoseStamped approach  # on free floor near it, facing it; for a near miss, where a better look can be had

string shortfall  # empty for an answer; for a near miss, why it is none

bool has_bearing                        # it is seen now, by a calibrated camera
float32 bearing                         # radians to the left of the camera's axis
geometry_msgs/Vector3Stamped direction  # a unit vector towards it, in the image's frame; zero if its axes are not known
