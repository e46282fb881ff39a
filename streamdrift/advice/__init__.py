"""Suggests settings when those given do not fit the input."""
