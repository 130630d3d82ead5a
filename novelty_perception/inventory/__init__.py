"""All that a memory holds, for people: a table to export, and a page to look at."""
