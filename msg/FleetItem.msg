# One version of something that a fleet shares.

string key        # a category's key, or an instance's uid
string digest     # of its content; of its last content, once it is forgotten
bool forgotten
string[] writers  # its version vector: the runs of robots that have changed it,
uint32[] changes  # and how often each has
