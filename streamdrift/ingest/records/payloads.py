"""Records as bytes. Only the fields that every event needs are decoded at once; features wait until asked for."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamdrift.config import FieldSettings, limits
from streamdrift.config.paths import splits
from streamdrift.ingest.columns import Column, listed, numbers
from streamdrift.ingest.fields.exclusion import shown_paths, without_excluded
from streamdrift.ingest.fields.selection import named_paths, opened_paths, role_paths
from streamdrift.ingest.formats import envelopes
from streamdrift.ingest.records.features import features_of
from streamdrift.ingest.records.heads import HeadDecoder, is_absent, scalar
from streamdrift.ingest.records.objects import (
    Event,
    each_at_path,
    flattened,
    has_path,
    or_else,
    parse,
)
from streamdrift.ingest.records.packed import Packed
from streamdrift.ingest.records.whole import Demand, decode_whole
from streamdrift.ingest.table import Table

SEEN = 20  # records whose fields are named in messages


class Payloads:
    """JSON records as `Rows`. None is a tombstone."""

    def __init__(
        self,
        payloads: Sequence[bytes | None],
        fields: FieldSettings,
        enveloped: bool = True,
        demand: Demand | None = None,
    ) -> None:
        """`enveloped` says that a record may be in an envelope. The batches of one stream share a `demand`."""
        self._payloads, self.fields, self._demand = Packed.of(payloads), fields, demand or Demand()
        self._heads = HeadDecoder((*role_paths(fields), *envelopes.change_paths(fields.score)))
        self._features: Table | None = None  # of all the records
        in_one_pass = self._demand.next_batch(len(payloads))
        if in_one_pass and (whole := decode_whole(self._payloads, self._heads, fields)):
            self._cells, self._features = whole
            self.faults = np.zeros(len(payloads), np.uint8)
        else:
            self._cells, self.faults = self._heads.decode(self._payloads)
        if enveloped:
            self._unwrap()
        if in_one_pass and self._features is None:
            self._demand.back_off()

    def take(self, rows: np.ndarray, fields: FieldSettings) -> "Payloads":
        return Payloads(self._payloads.take(rows), fields)

    def column(self, path: str) -> Column | None:
        values = self._cells[path]
        for first, rest in splits(path):
            if (outer := self._cells[first]) is not None:
                inner = each_at_path(list(listed(outer)), rest)
                values = inner if values is None else or_else(list(listed(values)), inner)
        deep = "." in path or path in self._heads.objects
        return scalars(values) if deep and isinstance(values, list) else values

    def numbers(self, path: str) -> np.ndarray | None:
        return None if (values := self.column(path)) is None else numbers(values)

    def mention(self, path: str, rows: np.ndarray) -> np.ndarray:
        return np.array([has_path(event, path) for event in self.events(rows)], bool)

    def features(self, rows: np.ndarray, fields: FieldSettings) -> Table:
        if fields is self.fields or fields == self.fields:
            self._demand.asked += len(rows)
            if self._features is not None:
                return self._features.take(rows).with_own_words()
        return features_of(self._payloads.take(rows), fields)

    def events(self, rows: np.ndarray) -> list[Event]:
        return list(map(parse, self._payloads.pick(rows)))

    def redacted(self, row: int) -> bytes:
        """A record as JSON without its excluded fields. It is empty if they cannot be told from the others."""
        if self.faults[row]:
            return b""
        return json.dumps(without_excluded(parse(self._payloads[row]), self.fields)).encode()

    def seen(self) -> list[str]:
        """The fields of the first few records, for messages about a field that was not found."""
        columns = flattened(self.events(np.flatnonzero(self.faults == 0)[:SEEN]), opened_paths(self.fields))
        return shown_paths((path for path, cells in columns if any(cell is not None for cell in cells)), self.fields)

    def _unwrap(self) -> None:
        """Only a record that has no score of its own can be an envelope, so others cost nothing."""
        scores = self.column(self.fields.score)
        if scores is not None and (not isinstance(scores, list) or None not in scores):
            return
        if envelopes.reached_into(named_paths(self.fields)):
            return
        payloads, inner = list(self._payloads), {}
        for row, payload in enumerate(payloads):
            if payload and (scores is None or scores[row] is None) and len(payload) <= limits.EVENT_BYTES:  # noqa: SIM102
                if (event := envelopes.unwrapped(payload)) is not payload:
                    inner[row] = event
        if inner:
            self._payloads = Packed.of([inner.get(row, payload) for row, payload in enumerate(payloads)])
            self._features = None
            self._cells, self.faults = self._heads.decode(self._payloads)


def scalars(values: list[Any]) -> Column | None:
    """A list or an object becomes its text. None if there is no value at all."""
    if is_absent(values):
        return None
    return list(map(scalar, values)) if {dict, list} & set(map(type, values)) else values
