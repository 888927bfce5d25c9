"""From a folder, table or Python object to a `Dataset`: its files, labels, groups and splits."""
