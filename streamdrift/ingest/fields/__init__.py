"""Which fields of an event are read, hidden or shown."""
