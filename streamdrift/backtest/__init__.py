"""Runs the engine over files and recordings."""
