"""Joins labels to events, and says when a window has all the labels that it will get."""
