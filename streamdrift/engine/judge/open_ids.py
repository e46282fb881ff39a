"""The ids of a model's open windows, kept in pieces that are seldom stored again."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from streamdrift.windows.ids import EventIds
from streamdrift.windows.summary import Slot

_PREFIX = "ids/"


class OpenIds:
    """A piece is joined to the one before once it is half as large, as in a log-structured merge tree.

    So an id is written a logarithmic number of times, and not with every commit for as long as its window is open.
    """

    def __init__(self, budget: int, stored: Mapping[str, Any]) -> None:
        self._budget = budget
        self._pieces: dict[tuple[int, str], list[EventIds]] = defaultdict(list)  # by window and version
        for name in sorted(name for name in stored if name.startswith(_PREFIX)):
            _, window, _, version = name.split("/", 3)
            self._pieces[int(window), version].append(stored[name])

    def __len__(self) -> int:
        return sum(len(piece) for pieces in self._pieces.values() for piece in pieces)

    def add(self, slot: Slot, ids: EventIds) -> None:
        pieces = self._pieces[slot.window, slot.version]
        pieces.append(ids.below(pieces[0].ceiling) if pieces else ids)
        while len(pieces) > 1 and 2 * len(pieces[-1]) >= len(pieces[-2]):
            pieces[-2:] = [EventIds.join(pieces[-2:]).smallest(self._budget)]

    def pop(self, slot: Slot) -> EventIds | None:
        """All those of this slot's window and version."""
        pieces = self._pieces.pop((slot.window, slot.version), None)
        return EventIds.join(pieces).smallest(self._budget) if pieces else None

    def parts(self) -> dict[str, object]:
        return {
            f"{_PREFIX}{window}/{at:02}/{version}": piece
            for (window, version), pieces in self._pieces.items()
            for at, piece in enumerate(pieces)
        }
