"""A generated stream of card payments with a planted story, and what the monitor makes of it."""
