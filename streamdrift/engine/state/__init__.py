"""How messages and state are stored, and how older formats are read."""
