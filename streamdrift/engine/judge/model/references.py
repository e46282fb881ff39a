"""A model's reference, and the one that is learned beside it after an `accept`."""

from collections.abc import Sequence

from streamdrift.baseline.reference import LearnedReference, Reference
from streamdrift.baseline.segments import LaterSegments
from streamdrift.config import ModelSettings, WindowSettings
from streamdrift.engine.state.parts import ModelParts
from streamdrift.stored import Stored
from streamdrift.times import FOREVER, Span
from streamdrift.windows.counts import WindowCounts
from streamdrift.windows.summary import Summary


class Begun(Stored, frozen=True):
    """Says that a next reference is being learned, though it may have no window yet."""


_BEGUN = Begun()
PARTS: dict[str, dict[str, type]] = {
    "reference": {"window": WindowCounts, "learned": LearnedReference, "later": LaterSegments},
    "next_reference": {"window": WindowCounts, "begun": Begun},
}


class References:
    """Verdicts go by `current`, which another takes the place of only when that is complete."""

    def __init__(self, settings: ModelSettings, stored: ModelParts) -> None:
        self._settings = settings
        self.current = Reference(settings, settings.fields, stored.get("reference", {}))
        begun = stored.get("next_reference")
        self._next = Reference(settings, settings.fields, begun) if begun else None

    @property
    def until(self) -> int:
        """When the latest reference ended; FOREVER while one is being learned."""
        return self.current.until if self.current.complete and not self._next else FOREVER

    def blank(self) -> Reference:
        return Reference(self._settings, self._settings.fields, {})

    def begin_next(self) -> None:
        self._next = self.blank()

    def take(self, reference: Reference) -> None:
        self.current, self._next = reference, None

    def learn(self, span: Span, summaries: Sequence[Summary]) -> Reference | None:
        """Gives a window to the reference that is being learned, if there is one. Returns it if that completes it."""
        reference = self._next if self.current.complete else self.current
        if not reference:
            return None
        reference.learn(span, summaries)
        return reference if reference.complete else None

    def parts(self) -> dict[str, dict[str, object]]:
        begun = self._next.parts() | {"begun": _BEGUN} if self._next else {}
        return {"reference": self.current.parts(), "next_reference": begun}


def span_in_file(summary: Summary, window: WindowSettings, timed: bool) -> Span:
    """The windows of a reference file without times are numbered, and each takes one millisecond."""
    start = summary.slot.window
    if not timed:
        return Span(start, start + 1)
    return Span(summary.first, summary.last + 1) if window.counted else Span(start, start + window.size)
