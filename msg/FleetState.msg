# All that one robot holds of one kind. It is latched, so a robot that joins late or was cut off gets the newest.

string robot  # the last part of the name of its fetch service
string scope  # the kind, and what must be equal for two robots to share it: the map and the feature model
FleetItem[] items
