# One object in a frame.

uint8 BACKGROUND=0  # no parent accepts it
uint8 UNKNOWN=1     # a parent accepts it and every child rejects it: a new kind of that parent
uint8 KNOWN=2       # a learned category accepts it
uint8 verdict

string category                # set when Known
string parent                  # set when Known or Unknown; a category with no parent is its own
string matched_by              # when Known: "photos" for a learned category, or "name"
string guess                   # when not Known: the vocabulary's word for it, if one stands out
float32 score                  # confidence in the verdict, 0 to 1
float32 objectness             # how much the box looks like one whole thing of any kind, 0 to 1
uint32 track_id                # 0 when the object is not tracked
vision_msgs/BoundingBox2D box  # in the frame's own pixels

bool has_position
geometry_msgs/Point position   # its centre, in the message's position_frame
geometry_msgs/Vector3 size     # metres along that frame's axes
