"""Readers for each format, and for the ways that files spell numbers and dates."""
