"""Which past periods to retrain on, and when."""
