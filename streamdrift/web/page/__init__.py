"""The read-only page that `streamdrift serve` shows."""
