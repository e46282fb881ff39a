"""The rules that turn a window into findings: `calibrated` and `classic`."""
