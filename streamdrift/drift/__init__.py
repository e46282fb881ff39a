"""Tests of a window against what was expected of it, without labels."""
