"""What became of an input's records."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamdrift import words
from streamdrift.config.paths import OBJECT, overlaps
from streamdrift.files.chunks import Decoded
from streamdrift.ingest.columns import NO, YES
from streamdrift.ingest.fields.describing import described
from streamdrift.ingest.kinds import kinds
from streamdrift.ingest.reasons import Reason
from streamdrift.times import instant, spoken

_EXAMPLES = 3  # of each reason
_FIELDS = 40  # named in a message
_LOUD = 0.1  # the share of records lost, as rejected or late, at which the verdicts are in doubt
_PROBE = 200  # events of a model in which features are looked for
_ROLES = {Reason.BAD_SCORE: "score", Reason.BAD_TIME: "time", Reason.BAD_FLAG: "flagged"}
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
    positives: int = 0  # among the labels that sit in events; for other tasks than binary, all that could be read
    unreadable_labels: int = 0  # the same, for those whose value or time could not be read
    unreadable_examples: list[Example] = field(default_factory=list)
    targets: bool = False  # whether any model has another task than binary
    has_features: dict[str, bool] = field(default_factory=dict)  # by model, of those that should have some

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

    @property
    def doubts(self) -> list[str]:
        """What was lost of the input, if so much that a lack of alarms would prove nothing."""
        doubts = []
        if self.doubtful:
            doubts.append(f"{self.rejected + self.late:,} of {self.records:,} records were rejected or late.")
        # Positives are rare, so the labels that were lost could be most of them while being few of all.
        if self.unreadable_labels > self.positives:
            could = (
                "could: see fields.label"
                if self.targets
                else "positives could: see values.positive and values.negative"
            )
            unread = words.count(self.unreadable_labels, "label")
            doubts.append(f"{unread} could not be read, and only {self.positives:,} {could}.")
        refused = sum(count for reason, count in self.label_records.items() if reason.rejected)
        if refused > self.label_records[Reason.NONE]:
            doubts.append(f"{refused:,} of {self.label_records.total():,} label records were rejected.")
        return doubts + self.feature_doubts

    @property
    def feature_doubts(self) -> list[str]:
        models = sorted(model for model, has in self.has_features.items() if not has)
        return [
            f"No feature of the model {model} can be watched: those in `{OBJECT}` or fields.features are missing, "
            f"or hold only identifiers or free text. {self.fields_seen()}"
            for model in models[:_EXAMPLES]
        ]

    def losses(self) -> list[tuple[Reason, int]]:
        """Each reason for which records were not summarised, the commonest first."""
        return [(reason, count) for reason, count in self.outcomes.most_common() if reason and count]

    def explained(self) -> Iterator[str]:
        """A sentence for each of the `losses`, then one for the labels that could not be read."""
        for reason, count in self.losses():
            outcome = "rejected" if reason.rejected else "late" if reason == Reason.LATE else "skipped"
            examples = ", ".join(map(str, self.examples.get(reason, ())))
            sentence = f"{count:,} {outcome}: {reason.advice}."
            yield f"{sentence} See {examples}." if examples else sentence
        if self.unreadable_labels:
            unknown = f"{self.unreadable_labels:,} labels are unknown, though their events"
            if self.unreadable_labels == 1:
                unknown = "1 label is unknown, though its event does"
            others = " (under regression, a number; under multiclass, one of fields.classes)" if self.targets else ""
            yield (
                f"{unknown} count: a label must be 0 or 1, or "
                f"be in values.positive or values.negative{others}, and its time must be a real one. "
                f"See {', '.join(map(str, self.unreadable_examples))}."
            )

    def fields_seen(self) -> str:
        more = f" and {len(self.fields) - _FIELDS} more" if len(self.fields) > _FIELDS else ""
        return f"The fields seen were: {', '.join(name[:60] for name in self.fields[:_FIELDS]) or 'none'}{more}."

    def sample(self, decoded: Decoded, reasons: np.ndarray, where: Callable[[int], str]) -> None:
        """Counts the labels of a batch of scored events, and keeps the first few records of each fault."""
        batch, used = decoded.batch, reasons == 0
        self.targets |= batch.outcome.shape[1] > 0
        has_target = (batch.label == NO) & ~np.isnan(batch.outcome[:, 1:2]).all(axis=1)
        self.positives += int(((used | batch.label_update) & ((batch.label == YES) | has_target)).sum())
        self.unreadable_labels += len(lost := np.flatnonzero(used & batch.label_unreadable))
        for row in lost[: _EXAMPLES - len(self.unreadable_examples)].tolist():
            shown = filter(None, (_shown(decoded, row, role) for role in ("label", "label_time")))
            self.unreadable_examples.append(Example(where(int(decoded.chunk.place[row])), ", ".join(shown) or None))
        for reason in map(Reason, np.unique(reasons[reasons > 0]).tolist()):
            kept = self.examples.setdefault(reason, [])
            for row in np.flatnonzero(reasons == reason)[: _EXAMPLES - len(kept)].tolist():
                value = (
                    spoken(instant(batch.time[row])) if reason in _DATED else _shown(decoded, row, _ROLES.get(reason))
                )
                kept.append(Example(where(int(decoded.chunk.place[row])), value))
        for model, rows in batch.by_model(used):
            if not self.has_features.get(model):
                self._look_for_features(decoded, model, rows[:_PROBE])

    def _look_for_features(self, decoded: Decoded, model: str, rows: np.ndarray) -> None:
        batch, listed = decoded.batch, decoded.batch.fields_of(model).features
        if not listed or (listed == "auto" and not decoded.rows.mention(OBJECT, rows[:1]).any()):
            return
        table = batch.features(rows)
        if listed == "auto":
            self.has_features[model] = any(kind is None for _, kind in kinds(table, batch.time[rows]))
        else:  # the user's list overrules every guess, but a text that never recurs has nothing to be compared by
            recurs = len(rows) < _PROBE or len(table.words) < len(rows) * len(table.texts)
            self.has_features[model] = bool(table.numbers or (table.texts and recurs))


def _shown(decoded: Decoded, row: int, role: str | None) -> str | None:
    """What one record has for a role, unless that is hidden."""
    named = decoded.batch.fields_of(decoded.batch.model[row])
    if not role or not (path := getattr(named, role)) or any(overlaps(hidden, path) for hidden in named.hidden):
        return None
    column = decoded.chunk[row : row + 1].rows(named).column(path)
    return None if column is None else f"{path} is {described(column[0])}"
