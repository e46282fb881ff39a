"""A model's labels as a whole: which windows are kept, which are the reference, and a review of each version."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamdrift.config import ModelSettings
from streamdrift.labels.bands import PASSED, Bands
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.labels.series import NO_WINDOWS, WindowSeries
from streamdrift.labels.store import LabelStore
from streamdrift.labels.window import Counted, LabelledWindow
from streamdrift.outputs.monthly import Cohort
from streamdrift.performance.calibration import MIN_LABELS
from streamdrift.performance.figures import cohorts
from streamdrift.performance.figures.cohorts import Cohorts, KeptWindows
from streamdrift.performance.harm.findings import HarmScan, HarmState
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.reference_fit import ReferenceFit
from streamdrift.performance.review import PerformanceReview, arrived
from streamdrift.stored import Stored
from streamdrift.times import DAY, FOREVER, NO_TIME, Span
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary

KEPT = 336  # mature windows of a version in service: two weeks of hours, twice the default reference
GRACE = 7 * DAY  # how long past maturity those of a retired version are kept, so that a weekly batch still finds them
_MANY_NEGATIVES = 10_000  # among which even a rate of one in a thousand would have shown a positive


class Renewal(Stored, frozen=True):
    """A new normal, whose labels are to become the reference once the windows from before it have had theirs."""

    since: int
    banding: dict[str, np.ndarray]  # `Bands.of_cell` for each version, as it was under the old normal
    until: int  # when the old reference of scores ended


class PerformanceState(Stored, frozen=True):
    """How far a model's labels have come."""

    now: int = NO_TIME
    first_label: int = NO_TIME  # the start of the first window in which a label came
    labels_until: int = NO_TIME  # the end of the latest
    reference: list[str] = []  # the keys of the labelled reference's windows, once all its labels are in
    normal_from: int = NO_TIME  # the labelled reference is picked among the windows from here on
    renewal: Renewal | None = None
    updated: bool = False  # whether a label has come apart from its event with no labels topic, in a change feed


PARTS: dict[str, type] = {"state": PerformanceState, "events": WindowEvents, "labels": JoinedLabels, **cohorts.PARTS}


class PerformanceMonitor:
    """Keeps one model's windows until their labels have come, and compares those labels with the reference's.

    For each window, call `count` and `add` for each version, and then `receive`, `review` and `expire`.
    """

    def __init__(self, model: str, settings: ModelSettings, joins: bool, stored: Mapping[str, Any]) -> None:
        """`joins` says that there is a labels topic, and `stored` is what `parts` last gave."""
        self._settings, self._joins = settings, joins
        self._state: PerformanceState = stored.get("state") or PerformanceState()
        self._store = LabelStore(settings.labels, stored)
        self._cohorts = Cohorts(model, settings, stored)
        self._banding: dict[str, Bands] = {}
        self._fit, self._next_fit = ReferenceFit(settings), ReferenceFit(settings)  # the second, during a renewal
        self._old_banding: dict[str, Bands] = {}

    @property
    def latest(self) -> int:
        """The end of the latest window in which a label came."""
        return self._state.labels_until

    @property
    def counts(self) -> Counter[str]:
        """What has become of labels from the labels topic. The caller reads and clears it."""
        return self._store.counts

    @property
    def indexed_share(self) -> float:
        """The share of the waiting events that `labels.budget` has room for."""
        return self._store.share

    @property
    def versions(self) -> set[str]:
        return self._store.live.keys() | self._store.filed.keys()

    def count(self, span: Span, summary: Summary) -> None:
        """Adds a window's events to their monthly cohort."""
        self._cohorts.add(span, summary)

    def add(
        self,
        span: Span,
        summary: Summary,
        quiet: bool,
        offsets: np.ndarray,
        paired: bool = False,
        from_file: bool = False,
    ) -> None:
        """A model that has never had a label, and has no topic to get one from, keeps no window.

        `paired` says that another version had events in this window too.
        """
        if len(summary.labels) or self._joins or self._state.updated or self.versions:
            events = WindowEvents.of(span, summary, quiet, offsets, self._joins and not from_file, paired)
            self._store.add(events, from_file)

    def receive(self, labels: Labels, span: Span) -> set[str]:
        """Moves on to the end of `span`. Returns the versions that had a label in it, or a window that matured."""
        before, store, settings = self._state, self._store, self._settings.labels
        if self._joins:
            store.keep_within_budget(self.latest)
        labelled = {version for version, own in store.live.items() if own.had_inline_label(before.now, span.end)}
        if len(labels):
            labelled |= store.join(labels, before.labels_until, span.end)
        self._state = replace(before, now=span.end, updated=before.updated or bool(len(labels) and not self._joins))
        if not labelled:
            return set()
        first_label = span.start if before.first_label == NO_TIME else before.first_label
        self._state = replace(self._state, first_label=first_label, labels_until=span.end)
        return labelled | {
            version
            for version, own in store.live.items()
            if (own.mature(span.end, settings) & ~own.mature(before.labels_until, settings)).any()
        }

    def renew(self, since: int, banding: Mapping[str, Bands], until: int, at_once: bool) -> None:
        """Takes a new labelled reference from the windows after `since`.

        Unless `at_once`, that waits until the earlier ones are mature, and they are tested against the old reference
        meanwhile. Harm in the later ones ends the wait. `banding` and `until` are those of the old reference of
        scores.
        """
        frozen = {version: bands.of_cell.astype(np.uint8) for version, bands in banding.items()}
        renewal = replace(self._state.renewal, since=since) if self._state.renewal else Renewal(since, frozen, until)
        self._state = replace(self._state, renewal=renewal)
        if at_once or not self._has_labels:
            self._complete_renewal()

    def review(
        self, banding: Mapping[str, Bands], wanted: Collection[str], until: int, harmed: bool
    ) -> dict[str, PerformanceReview]:
        """Of the `wanted` versions, if there are labels.

        `until` is when the reference of scores ended, or FOREVER while it is being learned. `harmed` says that some
        version has a finding of harm, which only later windows can end.
        """
        if not harmed and self._new_normal_shows_harm(banding, wanted, until):
            self._complete_renewal()
        renewal, tested_until = self._state.renewal, FOREVER
        self._banding = dict(banding)
        if renewal:
            if not self._old_banding:
                self._old_banding = {name: Bands(each.astype(np.int64)) for name, each in renewal.banding.items()}
            self._banding, until = self._banding | self._old_banding, renewal.until
            tested_until = FOREVER if harmed else renewal.since
        if not self._has_labels or not self._banding:
            self._fit.forget()
            return {}
        state, windows = self._state, self._store.windows
        if state.reference:
            self._fit.fit(windows.take(windows.among(set(state.reference))), self._banding, state.now, self.latest)
        elif self._pick(self._fit, windows, self._banding, Span(state.normal_from, until)):
            self._state = replace(state, reference=self._fit.windows.key.tolist())
        tested = Span(max(state.normal_from, self._fit.end), tested_until)
        reviews = {}
        for version, windows in self._store.live.items():
            if version in wanted and version in self._banding:
                outcomes = self._outcomes(version, windows, self._banding[version])
                reviews[version] = PerformanceReview(
                    windows, outcomes, self._fit.reference, tested, self._settings, self._counted
                )
        return reviews

    def cohorts(self, cutoff: Callable[[str], int]) -> Iterator[Cohort]:
        """Every month that may have changed. `cutoff` gives a version's first flagged bin."""
        for version in sorted(self._cohorts.versions):
            kept = self._kept(version, slice(None), cutoff)
            yield from self._cohorts.report(version, kept, self._state.now)

    def expire(self, retired: Collection[str], until: int, harmed: bool, cutoff: Callable[[str], int]) -> None:
        """The windows before `until`, when the reference of scores ended, stay until the labelled one is picked."""
        store, settings = self._store, self._settings.labels
        if (renewal := self._state.renewal) and not harmed:
            earlier = (own.take(own.start < renewal.since) for own in store.live.values())
            if all(own.mature(self.latest, settings).all() for own in earlier):
                self._complete_renewal()
        state = self._state
        for version, windows in list(store.live.items()):
            if not (expired := self._expired(windows, version in retired)).any():
                continue
            expired &= ~windows.among(set(state.reference))
            if state.renewal or not state.reference:
                first = state.renewal.since if state.renewal else state.normal_from
                expired &= ~(self._may_be_reference(windows, first) & windows.quiet & (windows.end <= until))
            if expired.any():
                if self._has_labels:
                    self._cohorts.close(version, self._kept(version, np.flatnonzero(expired), cutoff), state.now)
                store.drop(version, expired)
        self._fit.keep(store.live)

    def one_class(self) -> str | None:
        """The class of every label of an unflagged event, once there are too many for that to be an accident."""
        if self._settings.labels.absent != "unknown" or not self._banding:
            return None
        if self._fit.reference and self._state.reference and self._fit.reference.calibration.both_classes:
            return None
        live = {version: own for version, own in self._store.live.items() if version in self._banding}
        every = [self._outcomes(version, own, self._banding[version]) for version, own in live.items()]
        positives = sum(each.positives[:, PASSED].sum() for each in every)
        negatives = sum(each.negatives[:, PASSED].sum() for each in every)
        if positives >= MIN_LABELS and not negatives:
            return "positive"
        return "negative" if negatives >= _MANY_NEGATIVES and not any(each.positives.any() for each in every) else None

    def parts(self) -> dict[str, object]:
        return {"state": self._state} | self._store.parts() | self._cohorts.parts()

    @property
    def _has_labels(self) -> bool:
        return self.latest != NO_TIME or bool(self._store.filed)

    def _complete_renewal(self) -> None:
        assert self._state.renewal
        self._store.filed = {}
        self._state = replace(self._state, reference=[], normal_from=self._state.renewal.since, renewal=None)
        self._fit, self._next_fit, self._old_banding = ReferenceFit(self._settings), ReferenceFit(self._settings), {}

    def _expired(self, windows: WindowSeries, retired: bool) -> np.ndarray:
        """Which of a version's windows need not be kept, unless for the labelled reference."""
        keep = KEPT if self._state.reference else max(KEPT, self._settings.reference.windows)
        overdue_until = self._state.now - self._settings.labels.maturity
        if retired:
            return windows.end <= overdue_until - GRACE
        expired = np.zeros(len(windows), bool)
        expired[np.flatnonzero(windows.mature(self.latest, self._settings.labels))[:-keep]] = True
        # While the feed is down, windows that have labels stay, and those that came since cannot all wait.
        expired[np.flatnonzero((self.latest <= windows.start) & (windows.end <= overdue_until))[:-keep]] = True
        return expired

    def _may_be_reference(self, windows: WindowSeries, first: int) -> np.ndarray:
        return (windows.from_file | (windows.start >= first)) & ~windows.of_versions(set(self._settings.shadow))

    def _outcomes(self, version: str, windows: WindowSeries, bands: Bands) -> Outcomes:
        return self._fit.outcomes_of(version, windows, bands, self._state.now, self.latest)

    def _counted(self, window: LabelledWindow) -> Counted:
        return window.counted(self._banding[window.version], self._state.now)

    def _kept(self, version: str, rows: np.ndarray | slice, cutoff: Callable[[str], int]) -> KeptWindows:
        bands = self._banding.get(version) or Bands.by_cutoff(cutoff(version))
        windows = self._store.live.get(version, NO_WINDOWS) if self._has_labels else NO_WINDOWS
        outcomes = self._outcomes(version, windows, bands).take(rows)
        return KeptWindows(windows.each[rows], outcomes, arrived(outcomes, self._fit.reference), bands)

    def _pick(self, fit: ReferenceFit, windows: WindowSeries, banding: Mapping[str, Bands], scores: Span) -> bool:
        """Fits it to some windows from the start of this reference of `scores`. Says whether those are final."""
        usable = self._may_be_reference(windows, scores.start) & windows.of_versions(set(banding))
        state = self._state
        return fit.pick(windows.take(usable), banding, state.now, self.latest, scores.end, state.first_label)

    def _new_normal_shows_harm(self, banding: Mapping[str, Bands], wanted: Collection[str], until: int) -> bool:
        """Against its own first windows, while a renewal waits. Such harm must not wait with it."""
        state, fit, rate = self._state, self._next_fit, self._settings.alerts.false_alarm_rate
        if not state.renewal or not state.renewal.since < until < FOREVER:
            return False
        self._pick(fit, WindowSeries.join(list(self._store.live.values())), banding, Span(state.renewal.since, until))
        for version in (self._store.live.keys() & wanted & banding.keys()).difference(self._settings.shadow):
            outcomes = fit.outcomes_of(version, self._store.live[version], banding[version], state.now, self.latest)
            later = outcomes.take(slice(np.searchsorted(outcomes.start, max(state.renewal.since, fit.end)), None))
            if fit.reference and len(later) and HarmScan(later, fit.reference, rate).advance(HarmState()).harm:
                return True
        return False
