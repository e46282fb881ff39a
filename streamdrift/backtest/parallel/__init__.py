"""Spreads the models of a replay, or the replays of a sweep, over the cores."""
