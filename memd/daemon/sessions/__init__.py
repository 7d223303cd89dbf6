"""The sessions that the daemon holds: finding, refreshing, watching, guarding and deleting them."""
