"""Tests statistics window after window, and keeps track of what is in alarm."""
