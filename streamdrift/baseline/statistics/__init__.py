"""A window as one vector of statistics, each of them a mean over events of something from 0 to 1."""
