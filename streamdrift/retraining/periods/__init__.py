"""The stored periods: a sample of each, its labels, and whether it is fit to train on."""
