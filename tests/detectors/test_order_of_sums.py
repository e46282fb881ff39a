"""Processors add in different orders, as shuffled rows do, and that must change nothing that is published."""

import numpy as np

from streamdrift.detectors.forest import promising
from streamdrift.drift.slices.stretch import Side
from streamdrift.outputs import rounded


def test_the_columns_that_a_forest_learns_from():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        reference, window = rng.integers(256, size=(2, 1200, 40), dtype=np.uint8)
        shuffled = promising(rng.permutation(reference), rng.permutation(window))
        assert promising(reference, window).tolist() == shuffled.tolist()


def test_the_share_of_events_in_a_slice():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        weights, inside, order = rng.random(3000, np.float32), rng.random(3000) < 0.3, rng.permutation(3000)
        share, shuffled = (Side(np.empty(0), weights[rows]).share(inside[rows]) for rows in (slice(None), order))
        assert rounded(share) == rounded(shuffled)
