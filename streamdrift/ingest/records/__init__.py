"""Records as bytes, and what their JSON holds."""
