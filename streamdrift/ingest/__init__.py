"""Turns bytes and rows into batches of events, each readable or rejected with a reason."""
