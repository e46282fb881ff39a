"""Tumbling windows, watermarks, and summaries that merge exactly."""
