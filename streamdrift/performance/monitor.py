"""A model's labels as a whole: what is kept, what the standard is, and a review of each version."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamdrift.config import ModelSettings
from streamdrift.labels.bands import PASSED, Bands
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.reference import LabelledReference, pick
from streamdrift.performance.review import PerformanceReview
from streamdrift.performance.store import LabelStore
from streamdrift.performance.window import LabelledWindow
from streamdrift.stored import Stored
from streamdrift.times import DAY, NO_TIME, Span
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary

KEPT = 336  # mature windows of a version in service
GRACE = 7 * DAY  # how long past maturity those of a retired one are kept


class PerformanceState(Stored, frozen=True):
    now: int = NO_TIME
    began: int = NO_TIME  # the start of the first window in which a label came
    latest: int = NO_TIME  # the end of the latest
    pinned: list[str] = []  # the pages of the standard, once all its labels are in


PARTS: dict[str, type] = {"state": PerformanceState, "events": WindowEvents, "labels": JoinedLabels}


class PerformanceMonitor:
    def __init__(self, settings: ModelSettings, joins: bool, stored: Mapping[str, Any]) -> None:
        self._settings, self._joins = settings, joins
        self._head: PerformanceState = stored.get("state") or PerformanceState()
        self.ledger = LabelStore(settings.labels.maturity, stored)
        self._banding: dict[str, Bands] = {}
        self._standard: LabelledReference | None = None
        self._fitted_to: list[np.ndarray] = []

    @property
    def latest(self) -> int:
        return self._head.latest

    @property
    def counts(self) -> Counter[str]:
        """What has become of labels from the labels topic. The caller reads and clears it."""
        return self.ledger.counts

    @counts.setter
    def counts(self, counts: Counter[str]) -> None:
        self.ledger.counts = counts

    @property
    def versions(self) -> set[str]:
        return {page.entry.version for page in self.ledger.pages}

    def add(self, span: Span, summary: Summary, quiet: bool, offsets: np.ndarray, from_file: bool = False) -> None:
        """A model that has never had a label, and has no topic to get one from, keeps nothing."""
        if len(summary.labels) or self._joins or self.ledger.pages:
            entry = WindowEvents.of(span, summary, self._joins and not from_file, quiet, offsets)
            self.ledger.add(entry, from_file)

    def receive(self, labels: Labels, span: Span) -> set[str]:
        """Moves on to the end of `span`. Returns the versions that had a label in it, or a window that matured."""
        head = self._head
        pages = [page for page in self.ledger.pages if not page.from_file]
        words = [page.words for page in pages]
        if len(labels):
            self.ledger.join(labels, span.end)
        labelled = {
            page.entry.version
            for page, had in zip(pages, words, strict=True)
            if page.words is not had or page.hears_inline(head.now, span.end)
        }
        self._head = replace(head, now=span.end)
        if not labelled:
            return set()
        began = span.start if head.began == NO_TIME else head.began
        self._head = replace(self._head, began=began, latest=span.end)
        due = head.latest - self._settings.labels.maturity, span.end - self._settings.labels.maturity
        return labelled | {page.entry.version for page in pages if due[0] < page.entry.span.end <= due[1]}

    def review(self, banding: Mapping[str, Bands], wanted: Collection[str], until: int) -> dict[str, PerformanceReview]:
        """Of the `wanted` versions, if there are labels. `until` is when the reference ended."""
        self._banding = dict(banding)
        if not wanted or (self._head.latest == NO_TIME and not any(page.from_file for page in self.ledger.pages[:1])):
            return {}
        standard = self._fit_standard(until)
        tested_from = max((page.entry.span.end for page in standard if not page.from_file), default=NO_TIME)
        return {
            version: PerformanceReview(pages, self._outcomes(pages), self._standard, tested_from, self._settings)
            for version, pages in self._by_version().items()
            if version in wanted
        }

    def expire(self, retired: Collection[str], until: int) -> None:
        """The windows of the reference, which ended at `until`, stay until the standard has been picked."""
        horizon, spent = self._head.now - self._settings.labels.maturity, set()
        keep = KEPT if self._head.pinned else max(KEPT, self._settings.reference.windows)
        for version, pages in self._by_version().items():
            if version in retired:
                spent |= {page.key for page in pages if page.entry.span.end <= horizon - GRACE}
            # Windows that were fully labelled at once may pile up before any has reached `labels.maturity`.
            elif len(pages) > keep:
                mature = [page for page in pages if page.entry.span.end <= horizon or page.labelled_at_once]
                spent |= {page.key for page in mature[:-keep]}
        needed = self._head.pinned or [page.key for page in self.ledger.pages if page.entry.span.end <= until]
        self.ledger.drop(spent.difference(needed))

    def one_class(self) -> str | None:
        """The class of every label of an unflagged event, once there are too many for that to be chance."""
        if self._settings.labels.absent != "unknown" or not self._banding:
            return None
        if self._standard and self._head.pinned and self._standard.calibration.both_classes:
            return None
        outcomes = self._outcomes([page for page in self.ledger.pages if not page.from_file])
        positives, negatives = outcomes.positives[:, PASSED].sum(), outcomes.negatives[:, PASSED].sum()
        if positives >= 20 and not negatives:
            return "positive"
        return "negative" if negatives >= 10_000 and not outcomes.positives.any() else None

    def parts(self) -> dict[str, object]:
        return {"state": self._head} | self.ledger.parts()

    def _by_version(self) -> dict[str, list[LabelledWindow]]:
        pages = defaultdict(list)
        for page in self.ledger.pages:
            if not page.from_file:
                pages[page.entry.version].append(page)
        return pages

    def _outcomes(self, pages: list[LabelledWindow]) -> Outcomes:
        return Outcomes.of(pages, self._banding, self._head.now, self._head.latest, self._settings.labels)

    def _fit_standard(self, until: int) -> list[LabelledWindow]:
        pages, pinned = self.ledger.pages, set(self._head.pinned)
        if pinned:
            pages = [page for page in pages if page.key in pinned]
            outcomes = self._outcomes(pages)
        else:
            windows, outcomes = self._settings.reference.windows, self._outcomes(pages)
            rows, whole = pick(pages, outcomes, until, windows, self._head.began)
            pages, outcomes = [pages[at] for at in rows], outcomes.take(rows)
            if whole and outcomes.mature.all():
                self._head = replace(self._head, pinned=[page.key for page in pages])
        basis = [outcomes.scope, outcomes.negatives, outcomes.positives, outcomes.age]
        if len(self._fitted_to) != len(basis) or not all(map(np.array_equal, basis, self._fitted_to)):
            unknown = self._settings.labels.absent == "unknown"
            self._standard = LabelledReference.of(pages, outcomes, self._banding, self._head.now, unknown)
            self._fitted_to = basis
        return pages
