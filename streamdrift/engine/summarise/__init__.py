"""The first stage: records in; summaries and watermarks out."""
