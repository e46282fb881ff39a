"""A model's sampled windows as a whole: which are kept, which are the reference, and a review of each version."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamdrift.labels.bands import Bands
from streamdrift.labels.joining.directory import IdDirectory
from streamdrift.labels.joining.join import LabelIndex
from streamdrift.labels.maturity import is_mature
from streamdrift.labels.store import MAX_WAITING
from streamdrift.outputs.monthly import Cohort
from streamdrift.performance.monitor import GRACE, KEPT
from streamdrift.performance.sampled.reference import MIN_LABELS, ErrorReference, NormalErrors
from streamdrift.performance.sampled.review import ErrorReview
from streamdrift.performance.sampled.window import SampledEvents, SampledWindow, Targets
from streamdrift.stored import Stored
from streamdrift.tasks import SampledTask
from streamdrift.times import FOREVER, NO_TIME, Span
from streamdrift.windows.counts import by_flag
from streamdrift.windows.labels import Labels, targets_of
from streamdrift.windows.summary import Summary


class ErrorState(Stored, frozen=True):
    """How far a model's labels have come."""

    now: int = NO_TIME
    labels_until: int = NO_TIME  # the end of the latest window in which one came
    windows: int = 0  # that have been kept, which numbers the next
    renewal: int | None = None  # the start of a new normal, while the windows from before it still await labels


PARTS: dict[str, type] = {"errors": ErrorState, "normal": ErrorReference, "sampled": SampledEvents, "targets": Targets}


class ErrorMonitor:
    """It is called as `PerformanceMonitor` is. Bands are its own, and it has no monthly cohorts."""

    indexed_share = 1.0  # `labels.budget` does not apply

    def __init__(self, task: SampledTask, joins: bool, stored: Mapping[str, Any]) -> None:
        self._task, self._settings, self._joins = task, task.settings, joins
        self._state: ErrorState = stored.get("errors") or ErrorState()
        self._normal = NormalErrors(stored["normal"], task) if "normal" in stored else None
        self._directory = IdDirectory()
        numbers = sorted(int(name.removeprefix("sampled/")) for name in stored if name.startswith("sampled/"))
        self._windows = {at: SampledWindow(stored[f"sampled/{at}"], stored[f"targets/{at}"]) for at in numbers}
        self._scores: dict[str, np.ndarray] = {}  # of the window that is being closed, by version
        self.counts: Counter[str] = Counter()  # of labels from the topic. The caller reads and clears it

    @property
    def latest(self) -> int:
        return self._state.labels_until

    @property
    def versions(self) -> set[str]:
        return {window.version for window in self._windows.values()}

    def count(self, span: Span, summary: Summary) -> None:
        self._scores[summary.slot.version] = by_flag(summary.scores).sum(axis=0)

    def add(
        self,
        span: Span,
        summary: Summary,
        quiet: bool,
        offsets: np.ndarray,
        paired: bool = False,
        from_file: bool = False,
    ) -> None:
        """Of windows so short that too many would wait for labels at once, only some are kept."""
        if not (len(summary.labels) or self._joins or self._windows or self.latest != NO_TIME):
            return
        window = SampledWindow.of(span, summary, quiet, offsets, from_file)
        last = next((each for each in reversed(self._live) if each.version == window.version), None)
        crowded = last and span.start - last.span.start < self._settings.labels.maturity / MAX_WAITING
        if from_file or not crowded or window.labels(span.end) == window.size or (last and self._mature([last])[0]):
            self._windows[self._state.windows] = window
            self._state = replace(self._state, windows=self._state.windows + 1)

    def receive(self, labels: Labels, span: Span) -> set[str]:
        """Moves on to the end of `span`. Returns the versions that may have had a label in it."""
        before, self._state = self._state.now, replace(self._state, now=span.end)
        live, labels = self._live, labels.take(~np.isnan(targets_of(labels)))  # the others are another model's
        if len(labels):
            index, used = LabelIndex(labels.id, labels.version), np.zeros(len(labels), bool)
            for window in compress(live, self._directory.holders([each.events.id for each in live], labels.id)):
                used[window.join(index, targets_of(labels), span.end)] = True
            self.counts.update(joined=int(used.sum()), unsampled=int((~used).sum()))
        elif not any(window.labels(before) < window.labels(span.end) for window in reversed(live)):
            return set()
        self._state = replace(self._state, labels_until=span.end)
        return self.versions

    def renew(self, since: int, banding: Mapping[str, Bands], until: int, at_once: bool) -> None:
        """Takes a new reference from the windows after `since`.

        Unless `at_once`, that waits until the earlier ones are mature, and they are tested against the old reference.
        """
        self._state = replace(self._state, renewal=since)
        if at_once or (self.latest == NO_TIME and not self._normal) or self._may_complete_renewal:
            self._complete_renewal()

    def review(
        self, banding: Mapping[str, Bands], wanted: Collection[str], until: int, harmed: bool
    ) -> dict[str, ErrorReview]:
        scores, self._scores = self._scores, {}
        if not self._normal and (reference := self._pick_reference()):
            self._normal = NormalErrors(reference, self._task)
        if self.latest == NO_TIME and not self._normal:
            return {}
        now, renewal, reviews = self._state.now, self._state.renewal, {}
        tested_until = FOREVER if harmed or renewal is None else renewal
        tested = Span(self._normal.reference.until if self._normal else FOREVER, tested_until)
        for version in sorted(set(wanted) & (self.versions | scores.keys())):
            windows = [each for each in self._live if each.version == version]
            mature = [each for each in compress(windows, self._mature(windows)) if each.labels(now)]
            reviews[version] = ErrorReview(windows, mature, scores.get(version), self._normal, tested, self._task, now)
        return reviews

    def cohorts(self, cutoff: Callable[[str], int]) -> Iterator[Cohort]:
        return iter(())

    def one_class(self) -> str | None:
        return None

    def expire(self, retired: Collection[str], until: int, harmed: bool, cutoff: Callable[[str], int]) -> None:
        """A version keeps its latest mature windows, those that are not yet due, and as many that are overdue."""
        if not harmed and self._may_complete_renewal:
            self._complete_renewal()
        due_until, kept = self._state.now - self._settings.labels.maturity, Counter[tuple[str, bool]]()
        most = KEPT if self._normal else max(KEPT, 2 * self._settings.reference.windows)
        numbers, windows = list(self._windows)[::-1], list(self._windows.values())[::-1]
        for number, window, mature in zip(numbers, windows, self._mature(windows), strict=True):
            if mature or window.span.end <= due_until:
                kept[window.version, mature] += 1
                gone = window.version in retired and window.span.end <= due_until - GRACE
                if gone or kept[window.version, mature] > most:
                    del self._windows[number]

    def parts(self) -> dict[str, object]:
        parts: dict[str, object] = {"errors": self._state} | (
            {"normal": self._normal.reference} if self._normal else {}
        )
        for number, window in self._windows.items():
            parts |= {f"sampled/{number}": window.events, f"targets/{number}": window.targets}
        return parts

    @property
    def _live(self) -> list[SampledWindow]:
        return [each for each in self._windows.values() if not each.events.from_file]

    def _mature(self, windows: Sequence[SampledWindow]) -> list[bool]:
        now = self._state.now
        end = np.array([window.span.end for window in windows], np.int64)
        complete = np.array([window.labels(now) == window.size for window in windows], bool)
        return is_mature(end, complete, self.latest, self._settings.labels).tolist()

    @property
    def _before_renewal(self) -> list[SampledWindow]:
        since = FOREVER if self._state.renewal is None else self._state.renewal
        return [each for each in self._live if each.span.start < since]

    @property
    def _may_complete_renewal(self) -> bool:
        return self._state.renewal is not None and all(self._mature(self._before_renewal))

    def _complete_renewal(self) -> None:
        later = set(self._live).difference(self._before_renewal)
        self._windows = {number: each for number, each in self._windows.items() if each in later}
        self._state, self._normal = replace(self._state, renewal=None), None

    def _pick_reference(self) -> ErrorReference | None:
        """A reference file's windows if they have the labels, and else the first quiet ones that have."""
        filed = [each.cases(FOREVER) for each in self._windows.values() if each.events.from_file]
        self._windows = {at: each for at, each in self._windows.items() if not each.events.from_file}
        if sum(len(each.bins) for each in filed) >= MIN_LABELS:
            return ErrorReference.of(filed, NO_TIME, self._task)
        now, windows, picked, labels = self._state.now, self._before_renewal, [], 0
        for window in compress(windows, self._mature(windows)):
            if window.events.quiet and window.labels(now):
                picked.append(window)
                labels += window.labels(now)
                enough = len(picked) >= self._settings.reference.windows or len(picked) >= KEPT
                if enough and labels >= MIN_LABELS:
                    return ErrorReference.of([each.cases(now) for each in picked], window.span.end, self._task)
        return None
