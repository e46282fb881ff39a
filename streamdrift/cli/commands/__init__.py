"""A function for each command, which takes the arguments that `parser` names.

Each reads its settings before it imports the engine, so that a mistake in them is told at once.
"""
