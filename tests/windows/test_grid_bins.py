import numpy as np

from streamdrift.windows import grid


def test_a_score_falls_in_the_last_bin_whose_floor_it_reaches():
    edges = np.r_[grid.FLOORS, np.nextafter(grid.FLOORS, 0), np.nextafter(grid.FLOORS, 1), -0.0, 1]
    scores = np.r_[edges, np.random.default_rng(0).random(10_000)]
    assert (grid.bins(scores) == np.searchsorted(grid.FLOORS, scores, side="right") - 1).all()
