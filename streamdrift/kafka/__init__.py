"""Carries records between Kafka and the engine."""
