"""Stretches of time whose events must not be trained on, as the monitor reported them."""

from typing import Literal

from streamdrift.stored import Stored
from streamdrift.times import Span

Reason = Literal["broken_feature", "expected"]

# The share of a period that may be excluded before all of it is left out: an hour of a day. So few odd rows do a fit
# less harm than the loss of the rest, and a fault that ends just after midnight does not cost a second day.
TOLERATED = 0.05


class Exclusion(Stored, frozen=True):
    """One stretch, and why."""

    start: int
    end: int
    reason: Reason
    detail: str


class Exclusions(Stored, frozen=True):
    """In order of start. Those with the same reason and detail do not touch."""

    spans: tuple[Exclusion, ...] = ()

    def including(self, span: Span, reason: Reason, detail: str) -> "Exclusions":
        start, end = span
        others = []
        for old in self.spans:
            if (old.reason, old.detail) == (reason, detail) and old.start <= span.end and span.start <= old.end:
                start, end = min(start, old.start), max(end, old.end)
            else:
                others.append(old)
        spans = [*others, Exclusion(start, end, reason, detail)]
        return self._with(sorted(spans, key=lambda each: (each.start, each.reason, each.detail)))

    def since(self, time: int) -> "Exclusions":
        return self._with([each for each in self.spans if each.end > time])

    def without_lasting(self, longest: int, until: int) -> "Exclusions":
        """A feature that has been broken for longer than this, and still was then, is as a new model will find it."""
        lasting = [each for each in self.spans if each.end - each.start > longest and each.end > until]
        return self._with([each for each in self.spans if each.reason != "broken_feature" or each not in lasting])

    def of(self, period: Span) -> Exclusion | None:
        """The one that covers most of this period, if together they cover more than is tolerated."""
        touching = [each for each in self.spans if each.start < period.end and period.start < each.end]
        covered, reached = 0, period.start
        for each in touching:
            end = max(reached, min(each.end, period.end))
            covered, reached = covered + end - max(each.start, reached), end
        if covered <= TOLERATED * (period.end - period.start):
            return None
        return max(touching, key=lambda each: min(each.end, period.end) - max(each.start, period.start))

    def _with(self, spans: list[Exclusion]) -> "Exclusions":
        """The same object if nothing has changed, so that it is not stored again."""
        return self if tuple(spans) == self.spans else Exclusions(tuple(spans))
