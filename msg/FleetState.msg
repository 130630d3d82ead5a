# Up to 1,000 of the things that one robot holds of one kind: first those that changed, and then the others in turn.
# That an item is missing here never means that it was deleted.

string robot  # the last part of the name of its fetch service
string scope  # the kind, and what must be equal for two robots to share it: the map and the feature model
FleetItem[] items
