"""DDG-DA: which past periods to retrain on."""
