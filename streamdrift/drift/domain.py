"""Runs the domain classifier window after window, refitting its forest only when that could tell something new."""

from dataclasses import dataclass
from statistics import median

import numpy as np
from msgspec.structs import replace

from streamdrift.baseline.forest_rows import ForestRows, latest_rows
from streamdrift.detectors.forest import Forest
from streamdrift.ingest.columns import stacked
from streamdrift.stored import Stored
from streamdrift.times import Span

# A fit costs as much as several windows of everything else.
_SCHEDULE = 48  # windows between fits while nothing stirs
_IN_A_ROW, _EARNED_IN = 3, 12  # fits in a row once something does, and the windows that it takes to earn one back
_CORRELATION = 5  # standard errors by which one must change to call for a fit; among 1,000 pairs, chance reaches 4
# Bursts and a restless mix make chance reach further, so it must also be this many times the median of recent windows.
_TIMES_USUAL, _RECENT = 1.7, 48
_FEWEST_FOR_CORRELATION = 30  # rows
_TELLING_AUC = 0.6  # from which it is worth finding out which features the forest goes by


class DomainState(Stored, frozen=True):
    """One version's forest, and the latest rows that the next one would learn from, the newest first."""

    rows: list[np.ndarray] = []  # by `ForestRows.without_blank`
    spans: list[Span] = []
    forest: Forest | None = None
    importance: dict[int, float] = {}  # by the position of the feature
    age: int = 0  # windows since the fit
    stirred: int = 0  # windows in a row in which a cheaper statistic has moved
    credit: float = _IN_A_ROW  # fits that it may make out of schedule
    changes: list[float] = []  # in correlation, of the recent windows


@dataclass(frozen=True)
class DomainAuc:
    """How well the forest tells one window from the reference."""

    auc: float
    events: float  # as a mean of how many ranks it varies


def measure_domain(
    state: DomainState, reference: ForestRows, encoded: np.ndarray, owner: np.ndarray, span: Span, stirred: bool
) -> tuple[DomainState, DomainAuc]:
    """`owner` gives the feature of each encoded column. Odd rows are tested on before any forest learns from them."""
    rows = encoded[:, reference.columns]
    classifier, seed = reference.classifier([], span, 0), span.start % 2**31
    if len(rows) >= _FEWEST_FOR_CORRELATION:
        change = reference.correlation_change(span, rows)
        lasting = min([change, *state.changes[-1:]])  # one burst changes the correlations of its window too
        stirred = stirred or lasting > max(_CORRELATION, _TIMES_USUAL * median(state.changes or [0]))
        state = replace(state, changes=[*state.changes, change][-_RECENT:])
    state = replace(
        state,
        age=state.age + 1,
        stirred=state.stirred + 1 if stirred else 0,
        credit=min(_IN_A_ROW, state.credit + 1 / _EARNED_IN),
    )
    prompted = 0 < state.stirred <= _IN_A_ROW and state.credit >= 1
    forest = state.forest
    if forest is None or prompted or state.age >= _SCHEDULE:
        training = _remembering(state, rows[::2], span)
        learned = [(at, len(own)) for at, own in zip(training.spans, training.rows, strict=True)]
        forest = reference.classifier(learned, span, seed).fit(stacked(training.rows))
        state = replace(state, forest=forest, importance={}, age=0, credit=state.credit - prompted)

    unseen = rows[1::2]
    auc = classifier.auc(forest, unseen)
    if auc > _TELLING_AUC and not state.importance:
        state = replace(state, importance=classifier.importance(forest, unseen, owner[reference.columns]))
    return _remembering(state, reference.without_blank(rows), span), DomainAuc(auc, classifier.auc_events(unseen))


def _remembering(state: DomainState, rows: np.ndarray, span: Span) -> DomainState:
    kept = latest_rows([rows, *state.rows])
    return replace(state, rows=kept, spans=[span, *state.spans][: len(kept)])
