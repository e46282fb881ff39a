"""Connects to Kafka, and knows the topics."""
