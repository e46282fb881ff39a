"""The logistic regression that stands in for the model that will be retrained."""
