"""A file of labels beside the events that are replayed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from streamdrift.config import Settings
from streamdrift.engine.messages import Source
from streamdrift.files.chunks import Decoded
from streamdrift.files.intake import Intake
from streamdrift.files.label_files import read_label_file
from streamdrift.ingest.batch import Batch
from streamdrift.ingest.hashing import hash_text
from streamdrift.ingest.reasons import Reason
from streamdrift.labels.joining.join import LabelIndex
from streamdrift.times import NO_TIME
from streamdrift.windows.labels import NO_LABELS, Labels, targets_of

SOURCE = Source(True, -1)  # no partition of a labels topic has this number


class LabelFile:
    """A label with a time comes as it would have on the labels topic. One without is known from its event's time."""

    def __init__(self, source: Path | pl.DataFrame, settings: Settings) -> None:
        batches, undated = read_label_file(source, settings), [NO_LABELS]
        self._settings = settings
        self._dated: Iterable[Decoded] = ()
        self._records = Counter[Reason]()  # those without a time
        for decoded in batches:  # those without a time come first
            batch = decoded.batch
            dated = batch.label_time != NO_TIME
            undated.append(Labels.of(batch.take(np.flatnonzero(~dated & (batch.reason == 0)))))
            self._records.update(map(Reason, batch.reason[~dated].tolist()))
            if dated.any():
                self._dated = chain([decoded._replace(batch=batch.take(np.flatnonzero(dated)))], batches)
                break
        self._undated = Labels.join(undated)
        self._used = np.zeros(len(self._undated), bool)
        self._indexes: dict[str, tuple[np.ndarray, LabelIndex]] = {}  # by model, with the positions of its labels
        self.last = NO_TIME  # of the labels that have been read

    @property
    def has_dated(self) -> bool:
        return self._dated != ()

    def dated(self) -> Iterator[Decoded]:
        for decoded in self._dated:
            self.last = int(decoded.batch.label_time.max(where=decoded.batch.reason == 0, initial=self.last))
            yield decoded

    def inlined(self, events: Iterable[Decoded]) -> Iterator[Decoded]:
        """The events, with the labels that have no time as their own."""
        for decoded in events:
            yield decoded._replace(batch=self._labelled(decoded.batch)) if len(self._undated) else decoded

    def account(self, intake: Intake) -> None:
        """Adds what became of the labels that have no time."""
        intake.label_records += self._records
        repeated = np.isin(self._undated.id[~self._used], self._undated.id[self._used])
        intake.labels.update(
            joined=int(self._used.sum()), repeated=int(repeated.sum()), unmatched=int((~repeated).sum())
        )

    def _labelled(self, batch: Batch) -> Batch:
        label, label_time, outcome = batch.label.copy(), batch.label_time.copy(), batch.outcome.copy()
        for model, version in np.unique([batch.model.codes, batch.version.codes], axis=1).T:
            rows = np.flatnonzero((batch.model.codes == model) & (batch.version.codes == version))
            positions, index = self._index(batch.model.names[model])
            found, at = index.find(batch.id[rows], hash_text(batch.version.names[version]))
            label[rows[found]], label_time[rows[found]] = self._undated.label[positions[at]], batch.time[rows[found]]
            outcome[rows[found], :1] = targets_of(self._undated)[positions[at], None]
            self._used[positions[at]] = True
        return replace(batch, label=label, outcome=outcome, label_time=label_time)

    def _index(self, model: str) -> tuple[np.ndarray, LabelIndex]:
        if model not in self._indexes:
            labels = self._undated
            nameless = (labels.model == 0) & self._settings.takes_nameless_labels(model)
            own = np.flatnonzero(nameless | (labels.model == hash_text(model)))
            self._indexes[model] = own, LabelIndex(labels.id[own], labels.version[own])
        return self._indexes[model]
