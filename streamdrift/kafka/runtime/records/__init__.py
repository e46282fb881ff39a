"""What the stages write to their topics, apart from summaries and state, and how it is read back."""
