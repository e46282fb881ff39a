"""Some events of the reference, kept so that later ones can be compared with them value by value."""
