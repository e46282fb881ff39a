"""A drift monitor for binary classifiers whose scores flow through Kafka."""

from streamdrift.retraining.weights import sample_weight

__all__ = ["sample_weight"]
