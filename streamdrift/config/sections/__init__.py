"""The sections of the settings: every key, with its default and its meaning."""
