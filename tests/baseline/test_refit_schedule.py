"""When a history calls for its regressions to be fitted again."""

import numpy as np
import pytest

from streamdrift.baseline.history import History, Pace, Rows
from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.times import DAY, Span


def rows(first, count, size):
    spans = [Span(at * size, (at + 1) * size) for at in range(first, first + count)]
    return Rows.of(first, spans, Measurement(*np.ones((2, count, 1))), [0] * count)


@pytest.mark.parametrize(("day", "reference"), [(24, 168), (24, 24), (24, 100), (24, 240), (96, 672), (4, 28), (1, 30)])
def test_a_fit_never_goes_back_and_is_never_more_than_four_days_old(day, reference):
    first = rows(-reference, reference, DAY // day)
    history = History.of(pace := Pace.of([Span(*span) for span in first.spans.tolist()], True, 1, day), first)
    fits = []
    for number in range(70 * day):
        history.append(rows(number, 1, DAY // day))
        fits.append(history.last_fit)
        assert number - fits[-1] <= max(4 * day, pace.pools[-1] + 2 * day)
    assert fits == sorted(fits)
