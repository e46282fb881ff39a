"""What labels say about a model, compared with what they said about its reference."""
