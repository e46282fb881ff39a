"""Says where a change lies, as a rule of a few conditions that its events meet."""
