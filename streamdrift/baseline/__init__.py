"""What is normal for a model: the fixed reference, and what is expected of each window."""
