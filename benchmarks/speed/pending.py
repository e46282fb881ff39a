"""Drives the engine with generated batches, with no decoding and no broker, while its labels are pending.

python -m benchmarks.speed.pending PENDING WEEKS EVENTS_AN_HOUR

Labels are chargebacks: each positive's comes on the labels topic, an hour short of PENDING weeks after its event.
For each week it prints its peak bytes so far, the bytes of its stored state, and the CPU seconds of its judge.
"""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.speed.inputs.cards import REFERENCE
from benchmarks.speed.inputs.events import NUMBERS, SIGNALS, START, TEXTS, scores
from benchmarks.speed.processes import peak_memory, require
from streamdrift.config import load
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.local import ONLY, Local
from streamdrift.engine.messages import Source
from streamdrift.ingest.batch import Batch
from streamdrift.ingest.columns import UNKNOWN, YES, Names
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.table import Table
from streamdrift.outputs import Window
from streamdrift.outputs.plans import Plan
from streamdrift.times import HOUR

LABELS = Source(True, 0)
_BATCH = 50_000  # events, as `run` gathers them
_BUDGET = 5_000_000  # ids; they alone grow with traffic, and `waiting` measures them at the default budget


class Payments:
    """Events are drawn from one small population, and drawn again for their labels, so this holds little."""

    def __init__(self, per_window: int) -> None:
        rng, self._per_window = np.random.default_rng(0), per_window
        numbers = rng.normal(size=(len(NUMBERS), _BATCH))
        texts = {name: rng.choice(words, _BATCH).tolist() for name, words in TEXTS.items()}
        self._scores = scores(numbers)
        self._features = Table.of(dict(zip(NUMBERS, numbers, strict=True)) | texts, _BATCH)

    def events(self, window: int) -> Iterator[Batch]:
        for places, rows, _ in self._draws(window):
            yield self._batch(window, places, rows)

    def chargebacks(self, window: int, delay: int) -> Iterator[Batch]:
        for places, rows, rng in self._draws(window):
            positive = rng.random(len(rows)) < self._scores[rows]
            batch = self._batch(window, places[positive], rows[positive])
            known = batch.time + delay
            yield replace(batch, label=np.full(len(batch), YES, np.int8), label_time=known, received=known)

    def _draws(self, window: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.random.Generator]]:
        for first in range(0, self._per_window, _BATCH):
            places = np.arange(first, min(first + _BATCH, self._per_window))
            rng = np.random.default_rng([window, first])
            yield places, rng.integers(0, _BATCH, len(places)), rng

    def _batch(self, window: int, places: np.ndarray, rows: np.ndarray) -> Batch:
        stamps = START + window * HOUR + places * HOUR // self._per_window
        unknown = np.full(len(rows), UNKNOWN, np.int8)
        ids = (window * self._per_window + places + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        model, version, segment = (Names(np.zeros(len(rows), np.int64), [name]) for name in ("fraud", "7", ""))
        return Batch(
            reason=np.zeros(len(rows), np.uint8),
            id=ids,
            entity=np.zeros(len(rows), np.uint64),
            time=stamps,
            received=stamps,
            score=self._scores[rows],
            flag=unknown,
            label=unknown,
            outcome=np.empty((len(rows), 0)),
            label_time=stamps,
            amount=np.zeros(len(rows), np.int64),
            model=model,
            version=version,
            segment=segment,
            more_segments=Names(np.zeros((len(rows), 0), np.int64), []),
            features=lambda picked: self._features.take(rows[picked]),
            id_texts=lambda picked: [""] * len(picked),
        )


def new_engine(pending: int) -> Local:
    given = [f"labels.maturity={7 * pending}d", "labels.absent=negative", f"labels.budget={_BUDGET}"]
    return Local(load(None, ["topics.labels=labels", *given]), BootstrapData(), [ONLY, LABELS])


def main(pending: int, weeks: int, per_window: int) -> None:
    engine, payments = new_engine(pending), Payments(per_window)
    windows, delay, weekly = 168 * weeks, 168 * pending - 1, []
    stored, judged, labels, plans, judging = {}, 0, 0, 0, 0.0
    for window in range(windows):
        for batch in payments.events(window):
            engine.add(batch)
        for batch in payments.chargebacks(window - delay, delay * HOUR) if window >= delay else ():
            engine.add(batch, LABELS)
            labels += len(batch)
        if window == 0:  # until it has a label, the topic is not waited for
            engine.exhausted(LABELS)
        started = time.process_time()
        for output in engine.advance() if window < windows - 1 else engine.finish():
            judged += isinstance(output, Window) and output.signals.keys() >= SIGNALS
            plans += isinstance(output, Plan)
        if window % 24 == 23:  # state is encoded as for a commit, and then let go
            stored |= {key: len(record or b"") for key, record in engine.judge.changes().items()}
            stored = {key: size for key, size in stored.items() if size}
        judging += time.process_time() - started
        if window % 168 == 167:
            weekly.append((peak_memory(), sum(stored.values()), judging))
    require(engine.outcomes[Reason.NONE] == windows * per_window, f"The events were {engine.outcomes}.")
    require(judged == windows - REFERENCE, f"Only {judged} windows were judged.")
    require(engine.judge.labels["fraud", "joined"] == labels > 0, f"Of {labels} labels: {engine.judge.labels}.")
    require(plans >= windows // 24 - 1, f"There were only {plans} plans.")
    print(json.dumps(weekly))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
