"""A batch of events as numpy columns, and the records that it is read from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Protocol

import numpy as np

from streamdrift.config import FieldSettings
from streamdrift.ingest import columns
from streamdrift.ingest.columns import Column, Names
from streamdrift.ingest.table import Table

DEFAULT = "default"  # the model and the version of an event that names none


class Rows(Protocol):
    """Records of any format, as `read_events` and `read_labels` need them."""

    faults: np.ndarray  # a Reason for each record that could not be parsed at all, else zero
    fields: FieldSettings  # those that it is ready to be read by

    def column(self, path: str) -> Column | None:
        """The values at a dotted path, or None if no record has one."""

    def numbers(self, path: str) -> np.ndarray | None:
        """The same, as `columns.numbers` reads them."""

    def mention(self, path: str, rows: np.ndarray) -> np.ndarray:
        """Which of these records have the field at all, if only as a null."""

    def features(self, rows: np.ndarray, fields: FieldSettings) -> Table: ...

    def take(self, rows: np.ndarray, fields: FieldSettings) -> "Rows":
        """Some of the records, ready to be read by other settings."""


@dataclass(frozen=True)
class Batch:
    """One row for each record, rejected ones too. Features are decoded on demand, as few rows ever need them."""

    reason: np.ndarray
    id: np.ndarray  # hashed; zero for none
    entity: np.ndarray  # the same
    time: np.ndarray
    received: np.ndarray  # the record's timestamp; NO_TIME for a file's row
    score: np.ndarray
    flag: np.ndarray  # NO, YES or UNKNOWN
    label: np.ndarray  # NO, YES or UNKNOWN. For a `SampledTask`, NO says only that there is one
    outcome: np.ndarray  # for such a task, a column for the target and then those of the prediction; else none
    label_time: np.ndarray
    amount: np.ndarray  # in hundredths; zero for none
    model: Names
    version: Names
    segment: Names  # by the first field of `fields.segment`
    more_segments: Names  # by the others, with a column for each
    features: Callable[[np.ndarray], Table]
    id_texts: Callable[[np.ndarray], list[str]]  # the ids of some rows, spelled out
    # Whether the record has a label that is UNKNOWN here because its value, or its time, could not be read.
    label_unreadable: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    # Whether the record is a change feed's update that brings its event a label. Its reason is TOMBSTONE, as it is no
    # new event, and its columns are those of a full label.
    label_update: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    fields_of: Callable[[str], FieldSettings] = field(default=lambda _: FieldSettings())  # by which a model was read

    def __post_init__(self) -> None:
        for name in ("label_unreadable", "label_update"):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.zeros(len(self), bool))

    def __len__(self) -> int:
        return len(self.reason)

    @property
    def segments(self) -> list[Names]:
        """By each field."""
        return [self.segment, *(Names(codes, self.more_segments.names) for codes in self.more_segments.codes.T)]

    def by_model(self, wanted: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each model, with its rows among those that are wanted."""
        rows = np.flatnonzero(wanted)
        for at in columns.groups(self.model.codes[rows]):
            yield self.model[rows[at[0]]], rows[at]

    def take(self, rows: np.ndarray | slice) -> "Batch":
        places = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        return Batch(
            **{name: columns.taken(getattr(self, name), rows) for name in _COLUMNS},
            fields_of=self.fields_of,
            features=lambda picked: self.features(places[picked]),
            id_texts=lambda picked: self.id_texts(places[picked]),
        )

    def overlaid(self, others: Sequence[tuple[np.ndarray, "Batch"]]) -> "Batch":
        """This batch with each of the others in place of its rows."""
        if not others:
            return self
        parts = [self, *(other for _, other in others)]
        part, place = np.zeros(len(self), np.int64), np.arange(len(self))  # where each row comes from
        for number, (rows, _) in enumerate(others, 1):
            part[rows], place[rows] = number, np.arange(len(rows))

        def pieces(picked: np.ndarray) -> tuple[list[tuple[Batch, np.ndarray]], np.ndarray]:
            """The rows of each part that are among these, and the order that puts them back."""
            groups = columns.groups(part[picked]) or [picked]
            own = [(parts[part[picked[at]].max(initial=0)], place[picked[at]]) for at in groups]
            return own, np.argsort(np.concatenate(groups))

        def features(picked: np.ndarray) -> Table:
            own, order = pieces(picked)
            return Table.join([batch.features(rows) for batch, rows in own]).take(order)

        def id_texts(picked: np.ndarray) -> list[str]:
            own, order = pieces(picked)
            texts = [text for batch, rows in own for text in batch.id_texts(rows)]
            return [texts[at] for at in order.tolist()]

        rows = np.cumsum([0, *map(len, parts)])[part] + place
        laid = {
            name: columns.taken(columns.stacked([getattr(each, name) for each in parts]), rows) for name in _COLUMNS
        }
        return replace(self, **laid, features=features, id_texts=id_texts)


_COLUMNS = [each.name for each in fields(Batch) if each.type in (np.ndarray, Names)]
