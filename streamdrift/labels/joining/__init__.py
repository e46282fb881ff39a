"""How a label finds its event: the rule of the join, the index, and what keeps that quick and small."""
