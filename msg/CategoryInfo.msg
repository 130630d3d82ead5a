# One learned category.

string name
string parent     # empty if it has none
string[] aliases
uint32 kept       # examples learned from; 0 in the starter set, which ships without its images
uint32 dropped    # examples set aside as duplicates or false images
bool instance     # one particular object; its parent is its category
