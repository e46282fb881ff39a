"""The errors of multiclass and regression models, from the labels of a random sample of each window."""
