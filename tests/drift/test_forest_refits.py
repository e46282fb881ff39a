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


def test_a_column_that_is_zero_throughout_the_reference_takes_no_room_and_is_still_watched():
    rng, spans = np.random.default_rng(0), [Span(at * HOUR, (at + 1) * HOUR) for at in range(-6, 4)]
    windows = rng.integers(256, size=(len(spans), 500, 4), dtype=np.uint8)
    windows[:-2, :, 1], windows[-2:, :, 1] = 0, 255 * (rng.random(500) < 0.6)
    reference, state, aucs = ForestRows.of(spans[:6], windows[:6], np.arange(4), None), DomainState(), []
    for at, (span, rows) in enumerate(zip(spans[6:], windows[6:], strict=True)):
        state, latest = measure_domain(state, reference, rows, np.arange(4), span, stirred=at == 3)
        aucs.append(latest.auc)
    assert (reference.rows.shape[1], [rows.shape[1] for rows in state.rows]) == (3, [4, 4, 3])
    assert [aucs[0], aucs[-1]] == pytest.approx([0.5, 0.8], abs=0.06)
    assert max(state.importance, key=state.importance.get) == 1
