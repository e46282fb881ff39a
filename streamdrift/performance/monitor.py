"""A model's labels as a whole: which windows are kept, which are the reference, and a review of each version."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamdrift.config import ModelSettings
from streamdrift.labels.bands import PASSED, Bands
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.labels.maturity import is_mature
from streamdrift.labels.store import LabelStore
from streamdrift.labels.window import Counted, LabelledWindow
from streamdrift.outputs.monthly import Cohort
from streamdrift.performance.calibration import MIN_LABELS
from streamdrift.performance.figures import cohorts
from streamdrift.performance.figures.cohorts import Cohorts, KeptWindows
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.reference import LabelledReference, pick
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
        self._store = LabelStore(settings.labels.maturity, stored)
        self._cohorts = Cohorts(model, settings, stored)
        self._reviewed: dict[str, Outcomes] = {}  # of each version's windows, for as long as those stay as they are
        self._banding: dict[str, Bands] = {}
        self._reference: LabelledReference | None = None
        self._fitted_to: list[np.ndarray] = []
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
        return {window.version for window in self._store.windows}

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
        if len(summary.labels) or self._joins or self._state.updated or self._store.windows:
            events = WindowEvents.of(span, summary, quiet, offsets, self._joins and not from_file, paired)
            self._store.add(events, from_file)

    def receive(self, labels: Labels, span: Span) -> set[str]:
        """Moves on to the end of `span`. Returns the versions that had a label in it, or a window that matured."""
        if self._joins:
            self._store.keep_within(self._settings.labels.budget, self._mature(self._store.live, self.latest))
        before, windows, self._reviewed = self._state, self._store.live, {}
        joined_before = [window.joined for window in windows]
        if len(labels):
            self._store.join(labels, before.labels_until, span.end)
        labelled = {
            window.version
            for window, joined in zip(windows, joined_before, strict=True)
            if window.joined is not joined or window.has_inline_label(before.now, span.end)
        }
        self._state = replace(before, now=span.end, updated=before.updated or bool(len(labels) and not self._joins))
        if not labelled:
            return set()
        first_label = span.start if before.first_label == NO_TIME else before.first_label
        self._state = replace(self._state, first_label=first_label, labels_until=span.end)
        matured = self._mature(windows, span.end) & ~self._mature(windows, before.labels_until)
        return labelled | {window.version for window in compress(windows, matured)}

    def renew(self, since: int, banding: Mapping[str, Bands], until: int, at_once: bool) -> None:
        """Takes a new labelled reference from the windows after `since`.

        Unless `at_once`, that waits until the earlier ones are mature, and they are tested against the old reference
        meanwhile. `banding` and `until` are those of the old reference of scores.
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
        renewal, tested_until = self._state.renewal, FOREVER
        self._banding = dict(banding)
        if renewal:
            if not self._old_banding:
                self._old_banding = {name: Bands(each.astype(np.int64)) for name, each in renewal.banding.items()}
            self._banding, until = self._banding | self._old_banding, renewal.until
            tested_until = FOREVER if harmed else renewal.since
        if not self._has_labels or not self._banding:
            self._reference, self._fitted_to = None, []
            return {}
        reference_windows = self._fit_reference(until)
        ends = (window.span.end for window in reference_windows if not window.from_file)
        tested = Span(max(self._state.normal_from, *ends, NO_TIME), tested_until)
        reviews = {}
        for version, windows in self._by_version().items():
            if version in wanted and version in self._banding:
                outcomes = self._reviewed[version] = self._outcomes(windows)
                reviews[version] = PerformanceReview(
                    windows, outcomes, self._reference, tested, self._settings, self._counted
                )
        return reviews

    def cohorts(self, cutoff: Callable[[str], int]) -> Iterator[Cohort]:
        """Every month that may have changed. `cutoff` gives a version's first flagged bin."""
        windows = self._by_version()
        for version in sorted(self._cohorts.versions):
            kept = self._kept(version, windows.get(version, []), cutoff)
            yield from self._cohorts.report(version, kept, self._state.now)

    def expire(self, retired: Collection[str], until: int, harmed: bool, cutoff: Callable[[str], int]) -> None:
        """The windows before `until`, when the reference of scores ended, stay until the labelled one is picked."""
        if (renewal := self._state.renewal) and not harmed:
            earlier = [window for window in self._store.live if window.span.start < renewal.since]
            if self._mature(earlier, self.latest).all():
                self._complete_renewal()
        state, expired, by_version = self._state, list[LabelledWindow](), self._by_version()
        keep = KEPT if state.reference else max(KEPT, self._settings.reference.windows)
        overdue_until = state.now - self._settings.labels.maturity
        for version, windows in by_version.items():
            if version in retired:
                expired += [window for window in windows if window.span.end <= overdue_until - GRACE]
            elif len(windows) > keep:
                mature = list(compress(windows, self._mature(windows, state.labels_until)))
                # While the feed is down, windows that have labels stay, and those that came since cannot all wait.
                overdue = [w for w in windows if state.labels_until <= w.span.start and w.span.end <= overdue_until]
                expired += mature[:-keep] + overdue[:-keep]
        first = state.renewal.since if state.renewal else state.normal_from
        unpicked = [
            window.key for window in self._candidates(first) if window.events.quiet and window.span.end <= until
        ]
        needed = [*state.reference, *(unpicked if state.renewal or not state.reference else ())]
        keys = {window.key for window in expired}.difference(needed)
        for version, windows in by_version.items():
            if rows := [at for at, window in enumerate(windows) if window.key in keys and self._has_labels]:
                self._cohorts.close(version, self._kept(version, windows, cutoff), rows, state.now)
        self._store.drop(keys)
        self._reviewed = {}

    def one_class(self) -> str | None:
        """The class of every label of an unflagged event, once there are too many for that to be an accident."""
        if self._settings.labels.absent != "unknown" or not self._banding:
            return None
        if self._reference and self._state.reference and self._reference.calibration.both_classes:
            return None
        outcomes = self._outcomes([window for window in self._store.live if window.version in self._banding])
        positives, negatives = outcomes.positives[:, PASSED].sum(), outcomes.negatives[:, PASSED].sum()
        if positives >= MIN_LABELS and not negatives:
            return "positive"
        return "negative" if negatives >= _MANY_NEGATIVES and not outcomes.positives.any() else None

    def parts(self) -> dict[str, object]:
        return {"state": self._state} | self._store.parts() | self._cohorts.parts()

    @property
    def _has_labels(self) -> bool:
        return self.latest != NO_TIME or any(window.from_file for window in self._store.windows[:1])

    def _complete_renewal(self) -> None:
        assert self._state.renewal
        self._store.drop({window.key for window in self._store.windows if window.from_file})
        self._state = replace(self._state, reference=[], normal_from=self._state.renewal.since, renewal=None)
        self._reference, self._fitted_to, self._old_banding = None, [], {}

    def _candidates(self, first: int) -> list[LabelledWindow]:
        """The windows that may enter a labelled reference."""
        shadows = self._settings.shadow
        return [w for w in self._store.windows if (w.from_file or w.span.start >= first) and w.version not in shadows]

    def _by_version(self) -> dict[str, list[LabelledWindow]]:
        windows = defaultdict(list)
        for window in self._store.live:
            windows[window.version].append(window)
        return windows

    def _mature(self, windows: Sequence[LabelledWindow], labels_until: int) -> np.ndarray:
        """Without counting their labels, so a window is complete only if its events brought them all."""
        end = np.array([window.span.end for window in windows], np.int64)
        complete = np.array([window.labelled_at_once for window in windows], bool)
        return is_mature(end, complete, labels_until, self._settings.labels)

    def _outcomes(self, windows: Sequence[LabelledWindow]) -> Outcomes:
        return Outcomes.of(windows, self._banding, self._state.now, self.latest, self._settings.labels)

    def _counted(self, window: LabelledWindow) -> Counted:
        return window.counted(self._banding[window.version], self._state.now)

    def _kept(self, version: str, windows: Sequence[LabelledWindow], cutoff: Callable[[str], int]) -> KeptWindows:
        bands = self._banding.get(version) or Bands.by_cutoff(cutoff(version))
        windows, now = windows if self._has_labels else [], self._state.now
        outcomes = self._reviewed.get(version) or Outcomes.of(
            windows, {version: bands}, now, self.latest, self._settings.labels
        )
        return KeptWindows(windows, outcomes, arrived(outcomes, self._reference), bands.flagged)

    def _fit_reference(self, until: int) -> list[LabelledWindow]:
        """Fits it again if its labels have changed, and returns its windows."""
        windows, complete = self._store.windows, False
        if keys := set(self._state.reference):
            windows = [window for window in windows if window.key in keys]
        else:
            count, first_label = self._settings.reference.windows, self._state.first_label
            windows = [each for each in self._candidates(self._state.normal_from) if each.version in self._banding]
            rows, complete = pick(windows, self._outcomes(windows), until, count, first_label)
            windows = [windows[at] for at in rows]
        outcomes = self._outcomes(windows)
        if complete and outcomes.mature.all():
            self._state = replace(self._state, reference=[window.key for window in windows])
        inputs = [outcomes.events, outcomes.eligible, outcomes.negatives, outcomes.positives, outcomes.age]
        if not self._fitted_to or not all(map(np.array_equal, inputs, self._fitted_to)):
            self._reference, self._fitted_to = None, inputs
            if outcomes.positives.sum() >= MIN_LABELS:
                arrivals = [window.arrivals(self._banding[window.version], self._state.now) for window in windows]
                self._reference = LabelledReference(outcomes, arrivals, self._settings.labels.absent == "unknown")
        return windows
