"""Runs the two stages on Kafka, each in its own transactions."""
