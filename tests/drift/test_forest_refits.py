"""When the domain classifier's forest is trained again."""

import numpy as np
import pytest

from streamdrift.baseline.forest_rows import ForestRows
from streamdrift.drift.domain import DomainState, measure_domain
from streamdrift.times import HOUR, Span


@pytest.mark.parametrize(("changed", "fitted"), [([], [0]), ([5], [0]), ([5, 6, 7, 8], [0, 6, 7])])
def test_a_change_in_correlation_calls_for_a_fit_only_if_it_lasts(changed, fitted):
    rng, spans = np.random.default_rng(0), [Span(at * HOUR, (at + 1) * HOUR) for at in range(-6, 8)]
    windows = rng.integers(256, size=(len(spans), 600, 4), dtype=np.uint8)
    reference, state, found = ForestRows.of(spans[:6], windows[:6], np.arange(4), None), DomainState(), []
    for at, (span, rows) in enumerate(zip(spans[6:], windows[6:], strict=True)):
        if at in changed:
            rows[:, 1] = rows[:, 0]
        state, latest = measure_domain(state, reference, rows, np.arange(4), span, stirred=False)
        found += [at] if state.age == 0 else []
    assert found == fitted
    assert (latest.auc > 0.7) == (len(changed) > 1)
