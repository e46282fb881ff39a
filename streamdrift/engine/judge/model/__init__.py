"""One model: its references, versions and commands, and the verdicts that come of them."""
