"""Reads events from files, folders, frames and recordings."""
