"""What became of an input's records."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamdrift.config import FieldSettings
from streamdrift.config.paths import overlaps
from streamdrift.files.chunks import Decoded
from streamdrift.ingest.batch import Reason
from streamdrift.times import NO_TIME, instant, spoken

_EXAMPLES = 3  # of each reason
_FIELDS = 40  # named in a message
_LOUD = 0.1  # the share of records lost, as rejected or late, at which the verdicts are in doubt
_DATED = (Reason.LATE, Reason.PAST, Reason.FUTURE)


class Example(NamedTuple):
    """Of a record's content only the value at fault is kept, since the rest may be personal."""

    where: str  # such as "line 12"
    value: str | None

    def __str__(self) -> str:
        return self.where if self.value is None else f"{self.where} ({self.value})"


@dataclass
class Intake:
    """Counts of records by outcome, with a few examples of each fault."""

    fields: list[str]  # those of the first records
    partitions: int = 1  # of scored events
    sorted: bool = False  # whether the events had to be sorted
    outcomes: Counter[Reason] = field(default_factory=Counter)  # of scored records; `Reason.NONE` for the summarised
    examples: dict[Reason, list[Example]] = field(default_factory=dict)
    label_records: Counter[Reason] = field(default_factory=Counter)  # the same for a labels topic
    labels: Counter[str] = field(default_factory=Counter)  # joined, repeated, unmatched or dropped

    @property
    def records(self) -> int:
        return self.outcomes.total()

    @property
    def summarised(self) -> int:
        return self.outcomes[Reason.NONE]

    @property
    def rejected(self) -> int:
        return sum(count for reason, count in self.outcomes.items() if reason.rejected)

    @property
    def late(self) -> int:
        return self.outcomes[Reason.LATE]

    @property
    def doubtful(self) -> bool:
        """Whether so much was lost that the verdicts may not hold for the input."""
        return self.rejected + self.late > _LOUD * (self.summarised + self.rejected + self.late)

    def losses(self) -> list[tuple[Reason, int]]:
        """Each reason for which records were not summarised, the commonest first."""
        return [(reason, count) for reason, count in self.outcomes.most_common() if reason and count]

    def explained(self) -> Iterator[str]:
        """A sentence for each of the `losses`."""
        for reason, count in self.losses():
            outcome = "rejected" if reason.rejected else "late" if reason == Reason.LATE else "skipped"
            examples = ", ".join(map(str, self.examples.get(reason, ())))
            sentence = f"{count:,} {outcome}: {reason.advice}."
            yield f"{sentence} See {examples}." if examples else sentence

    def fields_seen(self) -> str:
        more = f" and {len(self.fields) - _FIELDS} more" if len(self.fields) > _FIELDS else ""
        return f"The fields seen were: {', '.join(name[:60] for name in self.fields[:_FIELDS]) or 'none'}{more}."

    def sample(self, decoded: Decoded, reasons: np.ndarray, named: FieldSettings, where: Callable[[int], str]) -> None:
        """Keeps the first few records of each reason."""
        for reason in map(Reason, np.unique(reasons[reasons > 0]).tolist()):
            kept = self.examples.setdefault(reason, [])
            for row in np.flatnonzero(reasons == reason)[: _EXAMPLES - len(kept)].tolist():
                kept.append(Example(where(int(decoded.chunk.place[row])), _value(decoded, row, reason, named)))


def _value(decoded: Decoded, row: int, reason: Reason, named: FieldSettings) -> str | None:
    if reason in _DATED:
        return spoken(instant(decoded.batch.time[row]))
    at_fault = {
        Reason.BAD_SCORE: named.score,
        Reason.BAD_TIME: named.label_time if decoded.batch.time[row] > NO_TIME else named.time,
        Reason.BAD_LABEL: named.label,
        Reason.BAD_FLAG: named.flagged,
    }.get(reason)
    if not at_fault or any(overlaps(hidden, at_fault) for hidden in named.hidden):
        return None
    column = decoded.rows.column(at_fault)
    return None if column is None else f"{at_fault} is {str(column[row])[:40]!r}"
