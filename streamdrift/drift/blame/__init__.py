"""Says which features and segments have moved, and how."""
