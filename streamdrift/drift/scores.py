"""Whether a version's scores have moved, overall or in a segment."""

from dataclasses import dataclass

import numpy as np

from streamdrift.baseline.expectation import effect
from streamdrift.baseline.score_statistics import FLAG_RATE, KL_BINS, SEGMENT_SIGNALS, SIGNALS, SPREAD
from streamdrift.baseline.scores import VersionBaseline
from streamdrift.detectors import Histogram
from streamdrift.detectors.score_kl import divergence
from streamdrift.drift import alarms, classic
from streamdrift.drift.alarms import AlarmStates
from streamdrift.drift.readings import HOLD_ALPHA, POOLS, Readings, Recent, read
from streamdrift.outputs import MovedSegment, Signal, rounded, signal
from streamdrift.stats.glm import log_odds
from streamdrift.stored import Stored
from streamdrift.windows.counts import WindowCounts, by_flag

# The chance that one signal flags a harmless window, as a multiple of alerts.false_alarm_rate. It allows for
# there being several signals, for needing two flags, and for the windows that a false incident lasts.
SIGNAL_ALPHA = 0.2
SEGMENTS_ALPHA = 0.4  # shared among all the statistics of all segments, so that more of them alarm no more often
_SURE = 2.5  # standard errors taken off a change in the flag rate, lest one noisy window page someone
_ALL = "scores"  # under the calibrated rule the signals share one streak


class ScoreState(Stored, frozen=True):
    recent: Recent | None = None
    overall: AlarmStates = {}
    segments: AlarmStates = {}
    flags: list[tuple[float, float, float]] = []  # flagged, expected and all events in a streak, the newest first


@dataclass(frozen=True)
class ScoreFindings:
    signals: dict[str, Signal]
    segments: list[MovedSegment]
    since: int | None  # when the scores as a whole began to move
    segments_since: int | None
    flagged: bool  # whether this window is out of line, be it the first
    began: bool  # whether this is the window in which they are found to have moved
    recovered: bool  # or to be back to normal
    offsets: np.ndarray  # of each of `SIGNALS` from its expectation, in logits
    errors: np.ndarray  # how far each offset may stray by chance
    flag_change: float  # the least by which the log odds of being flagged have changed, either way

    @property
    def moved(self) -> bool:
        return self.since is not None or self.segments_since is not None


def judge_scores(
    state: ScoreState, window: WindowCounts, number: int, level: VersionBaseline, vetting: dict[str, Signal] | None
) -> tuple[ScoreState, ScoreFindings]:
    """Until a version's levels are learned, only its flag rates are tested, beside the signals of its `vetting`."""
    ready = vetting is None
    norms, alerts = level.norms, level.norms.settings.alerts
    expected, counts = level.expect(window.span), by_flag(window.scores)
    observed, n = level.scale.measure(window)
    tested = np.where(ready, n, n * norms.shared)
    tested[KL_BINS] = 0
    if norms.settings.cutoff == "auto" and not level.scale.has_flags:  # its cutoff is then a guess
        tested[norms.shared] = 0

    owner, kind = norms.owner, norms.kind
    alpha = alerts.false_alarm_rate * np.where(owner < 0, SIGNAL_ALPHA, SEGMENTS_ALPHA / max(1, (owner >= 0).sum()))
    readings = read(observed, tested, expected, state.recent, alpha, alerts.min_effect, kind > SPREAD)
    signals = {name: _signal(readings, at) for at, name in enumerate(SIGNALS) if tested[at]}
    held = bool(readings.held[owner < 0].any())

    if vetting is not None:
        signals |= vetting
    elif alerts.rule == "classic":
        signals = level.classic.signals(Histogram(counts.sum(axis=0)))
    else:
        bins = expected.take(KL_BINS)
        value = float(divergence(bins.mean / bins.mean.sum(), observed[KL_BINS] * n[0]))
        signals = {
            "score_kl": signal(value, norms.kl_threshold(bins, window.span, n[0], alpha[0], alerts.min_effect))
        } | signals
        held |= value > norms.kl_threshold(
            bins, window.span, n[0], max(HOLD_ALPHA, alpha[0]), alerts.min_effect * 2 / 3
        )

    exceeded, start = [name for name, each in signals.items() if each.exceeded], window.span.start
    if ready and alerts.rule == "classic":
        overall, segments = classic.advance(state.overall, exceeded, number, start, alerts), {}
    else:
        overall = alarms.advance(state.overall, [_ALL] * bool(exceeded), [_ALL] * held, number, start)
        flagged, kept = ({str(at) for at in owner[test & (owner >= 0)]} for test in (readings.flagged, readings.held))
        segments = alarms.advance(state.segments, flagged, kept, number, start)

    since, moved = alarms.running(overall), alarms.running(segments)
    ended = [int(at) for at in alarms.running(state.segments).keys() - moved.keys()]
    ended += [-1] * bool(alarms.running(state.overall) and not since)
    own = slice(len(SIGNALS))
    offsets = np.where(tested[own] > 0, log_odds((observed * n + 0.5) / (n + 1))[own] - log_odds(expected.mean[own]), 0)
    level_now = np.clip(observed[own], 1 / n[0], 1 - 1 / n[0])
    errors = np.sqrt(expected.dispersion[own] / (n[0] * level_now * (1 - level_now) + 0.5) + expected.movement[own])
    flags = [tuple(tested[FLAG_RATE] * np.array([observed[FLAG_RATE], expected.mean[FLAG_RATE], 1])), *state.flags]
    flags = flags[: POOLS[-1]] if any(streak.stirring for streak in overall.values()) else []
    return ScoreState(readings.recent.without(np.isin(owner, ended)), overall, segments, flags), ScoreFindings(
        signals,
        _moved_segments(readings, n, [int(at) for at in moved], owner, norms.segment_names),
        min(since.values(), default=None),
        min(moved.values(), default=None),
        bool(exceeded),
        bool(since or moved) and not alarms.running(state.overall | state.segments),
        -1 in ended,
        offsets,
        errors,
        _least_change(np.array(flags).reshape(-1, 3)),
    )


def _least_change(flags: np.ndarray) -> float:
    flagged, expected, events = np.cumsum(flags, axis=0).T
    change = log_odds((flagged + 0.5) / (events + 1)) - log_odds((expected + 0.5) / (events + 1))
    error = np.sqrt(1 / (flagged + 0.5) + 1 / (events - flagged + 0.5))
    return float((np.abs(change) - _SURE * error).max(initial=0))


def _signal(readings: Readings, at: int) -> Signal:
    observed, expected = readings.observed[at], readings.expected.mean[at]
    return Signal(
        rounded(abs(observed - expected)),
        rounded(abs(readings.bound[at] - expected)),
        bool(readings.flagged[at]),
        rounded(observed),
        rounded(expected),
        int(readings.windows[at]),
    )


def _moved_segments(
    readings: Readings, n: np.ndarray, moved: list[int], owner: np.ndarray, names: list[str]
) -> list[MovedSegment]:
    """Each with its most telling statistic, the one that moved most first."""
    size = np.abs(effect(readings.observed, readings.expected)) * np.where(readings.held, 1, 0.1)
    size[KL_BINS.stop + SPREAD :: len(SEGMENT_SIGNALS)] /= 2  # a large shift widens the spread about the old median too
    telling = sorted((max(np.flatnonzero(owner == at), key=size.__getitem__) for at in moved), key=lambda at: -size[at])
    return [
        MovedSegment(
            names[owner[at]],
            int(n[at]),
            SEGMENT_SIGNALS[(at - KL_BINS.stop) % len(SEGMENT_SIGNALS)],
            rounded(readings.observed[at]),
            rounded(readings.expected.mean[at]),
        )
        for at in telling
    ]
