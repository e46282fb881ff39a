"""Statistics on plain arrays, with no knowledge of events or models."""
