"""What labels say about a model: kept window by window, and compared with what they said about the reference."""
