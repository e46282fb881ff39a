"""`alerts.limits`: fixed bounds on the figures of a model's last 24 hours, over all its versions."""

from collections.abc import Mapping, Sequence

from scipy.special import expit

from streamdrift.config import ModelSettings
from streamdrift.config.scale import ScoreScale
from streamdrift.outputs import Breach, Figure, rounded
from streamdrift.stored import Stored
from streamdrift.times import DAY, NO_TIME, Span
from streamdrift.windows import grid
from streamdrift.windows.summary import Summary

_CALM = 3  # windows in a row within a limit that end its breach, since a rolling figure may hover around it
_SCORES = expit(grid.LOGITS)


class Totals(Stored, frozen=True, array_like=True):
    """Of one window."""

    span: Span
    events: int
    flagged: int
    score: float  # summed, in its own units


class OpenBreach(Stored, frozen=True):
    """A limit that has been passed, and not yet kept again for long enough."""

    latest: Breach  # as it was when last beyond the limit
    since: int
    calm: int = 0  # windows since then


class LimitState(Stored, frozen=True):
    """A model's last 24 hours."""

    began: int = NO_TIME  # when the totals did; no figure is known until a day later
    totals: list[Totals] = []  # of the windows that ended in the last day, without the empty ones
    breaches: list[OpenBreach] = []


def check_limits(
    state: LimitState, span: Span, summaries: Sequence[Summary], cutoffs: Mapping[str, int], settings: ModelSettings
) -> LimitState:
    """`cutoffs` has the first flagged bin of each version. An empty window counts too."""
    totals = [each for each in state.totals if each.span.end > span.end - DAY]
    if summaries:
        totals.append(_totals(span, summaries, cutoffs, settings.scale))
    began = span.start if state.began == NO_TIME else state.began
    figures = _figures(totals, span.end, settings.window.min_events) if span.end - began >= DAY else {}

    before, breaches = {each.latest.figure: each for each in state.breaches}, []
    for figure, (low, high) in sorted(settings.alerts.limits.items()):
        value, last = figures.get(figure), before.get(figure)
        if value is None:
            breaches += [last] if last else []
        elif (limit := _passed(value, low, high)) is not None:
            breaches.append(OpenBreach(Breach(figure, rounded(value), limit), last.since if last else span.start))
        elif last and last.calm + 1 < _CALM:
            breaches.append(OpenBreach(last.latest, last.since, last.calm + 1))
    return LimitState(began, totals, breaches)


def _totals(span: Span, summaries: Sequence[Summary], cutoffs: Mapping[str, int], scale: ScoreScale) -> Totals:
    flagged, score = 0, 0.0
    for summary in summaries:
        cells = summary.scores.keys
        acted = grid.is_flagged(cells, cutoffs[summary.slot.version])
        flagged += int(summary.scores.counts @ acted)
        score += float(summary.scores.counts @ scale.from_unit(_SCORES[cells % grid.BINS]))
    return Totals(span, sum(summary.events for summary in summaries), flagged, score)


def _figures(totals: Sequence[Totals], now: int, fewest: int) -> dict[Figure, float]:
    events = sum(each.events for each in totals)
    length = max(DAY, now - totals[0].span.start) if totals else DAY  # a window may reach back further than a day
    figures: dict[Figure, float] = {"events": events * DAY / length}
    if events >= fewest:
        figures["flag_rate"] = sum(each.flagged for each in totals) / events
        figures["mean_score"] = sum(each.score for each in totals) / events
    return figures


def _passed(value: float, low: float | None, high: float | None) -> float | None:
    if low is not None and value < low:
        return low
    return high if high is not None and value > high else None
