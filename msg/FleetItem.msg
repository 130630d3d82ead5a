# One version of something that a fleet shares.

string key        # a category's key, or an instance's uid
string digest     # of its content; of its last content, once it is forgotten
bool forgotten    # by a person; only a category can be
string[] writers  # for a category, its version vector: the runs of robots that have changed it,
uint32[] changes  # and how often each has. docs/fleet.md gives an instance's counters
