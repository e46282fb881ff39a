"""A drift monitor for binary classifiers whose scores flow through Kafka."""
