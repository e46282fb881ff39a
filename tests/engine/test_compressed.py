"""A compressed matrix is the plain one bit for bit, in memory and in stored state."""

import numpy as np
import pytest

from streamdrift.compressed import Compressed
from streamdrift.engine.state.codec import decode, encode


def features(events):
    rng = np.random.default_rng(0)
    odd = [np.inf, -np.inf, np.nan, -0.0, 0.0, 1e-45, np.finfo(np.float32).max]
    rows = [rng.normal(size=events), rng.lognormal(3, size=events).round(2), rng.integers(2**24, size=events)]
    return np.array([*rows, rng.choice(odd, events), np.ones(events)], np.float32)


@pytest.mark.parametrize("events", [0, 1, 7, 5000])
@pytest.mark.parametrize("order", "CF")
def test_nothing_is_lost(events, order):
    matrix = features(events).copy(order)
    whole = Compressed(matrix).whole()
    assert (whole.shape, whole.dtype, whole.tobytes()) == (matrix.shape, matrix.dtype, matrix.tobytes())


def test_it_is_stored_as_a_plain_array():
    matrix = features(100)
    assert encode(Compressed(matrix)) == encode(matrix)
    assert decode(encode(matrix), Compressed).whole().tobytes() == matrix.tobytes()


def test_one_reader_cannot_change_what_the_next_gets():
    with pytest.raises(ValueError, match="read-only"):
        Compressed(features(10)).whole()[0] = 0
