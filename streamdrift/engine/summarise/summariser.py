"""The first stage: records of some partitions in, summaries and progress marks out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.config import ModelSettings, Settings
from streamdrift.engine.losses import losses_in, with_losses
from streamdrift.engine.messages import Message, ModelLabels, PartitionWatermark, Progress, Source
from streamdrift.engine.state.formats import decode_note, encode_note
from streamdrift.engine.summarise.cardinality import CardinalityLimiter
from streamdrift.engine.summarise.event_time import BatchTimes, model_progress
from streamdrift.engine.summarise.partition_state import PartitionState
from streamdrift.errors import UserError
from streamdrift.ingest.batch import Batch, Rows
from streamdrift.ingest.columns import groups, slices
from streamdrift.ingest.reading import read_events, read_labels
from streamdrift.ingest.reasons import Reason
from streamdrift.times import DAY, FOREVER, NO_TIME
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import OffsetRange, Slot, Summary
from streamdrift.windows.tumbling import Draft, Keys, place
from streamdrift.windows.watermark import ahead_of_record

LEAD = 200  # windows that a partition may run ahead of the slowest, shared among its models
LABEL_LEAD = DAY  # and how far a partition of labels may
# A window with more rejected events than counted ones is not judged. These say nothing about its scores.
_NOT_CHARGED = Reason.NONE, Reason.TOMBSTONE, Reason.LATE, Reason.FUTURE, Reason.TOO_MANY_VERSIONS
_CHARGED = ~np.isin(np.arange(max(Reason) + 1), _NOT_CHARGED)
_NO_SAMPLE = np.empty(0, np.uint64), np.empty(0, np.uint8)

Shares = Mapping[Source, slice]  # the rows of a batch that come from each of some sources of one topic, in order


class _Placed(NamedTuple):
    """The events of a batch that go to one slot."""

    slot: Slot
    rows: np.ndarray
    rejected: int


class Summariser:
    """Turns batches of records into summaries. `now` is the wall clock in milliseconds, and only measures silence.

    It remembers which events it has sampled, so once its output is lost it must be replaced by a new one.
    """

    def __init__(self, settings: Settings, notes: dict[Source, str], now: int) -> None:
        """`notes` holds, for each source to be read, its last committed `note`, or "" at first."""
        refuse_unnamed_classes(settings)
        self._settings = settings
        self._states = {source: decode_note(text) if text else PartitionState(now) for source, text in notes.items()}
        self._limiter = CardinalityLimiter(settings)
        self._summaries: dict[Slot, list[Summary]] = defaultdict(list)
        self._offsets: dict[Slot, list[OffsetRange]] = defaultdict(list)
        self._labels: list[ModelLabels] = []
        self._sampled: dict[Slot, tuple[np.ndarray, np.ndarray]] = {}  # hashes and strata, kept across flushes
        self._rejected: Counter[str] = Counter()  # by model, waiting for its next event to give them a window
        self.held = 0  # bytes of features that wait for the next flush

    def decode(self, shares: Shares, rows: Rows, received: np.ndarray) -> Batch:
        """The next records of some sources, those of each in offset order, with their timestamps."""
        if next(iter(shares)).labels:
            return read_labels(rows, self._settings, received, {share.start: NO_TIME for share in shares.values()})
        previous = {share.start: self._states[source].watermark.recent[-1] for source, share in shares.items()}
        return read_events(rows, self._settings, received, previous)

    def read(self, source: Source, rows: Rows, received: np.ndarray, now: int) -> np.ndarray:
        """Decodes the records of one source and adds them."""
        return self.add(source, self.decode({source: slice(0, len(received))}, rows, received), now)

    def add(self, source: Source, batch: Batch, now: int, set_aside: np.ndarray | None = None) -> np.ndarray:
        """`add_shared`, for the records of one source."""
        return self.add_shared({source: slice(0, len(batch))}, batch, now, set_aside=set_aside)

    def add_shared(
        self,
        shares: Shares,
        batch: Batch,
        now: int,
        offsets: np.ndarray | None = None,
        set_aside: np.ndarray | None = None,
    ) -> np.ndarray:
        """Returns a `Reason` for each record, zero if it counts. Each model has a fixed cost, which sources can share.

        Given the records' `offsets`, each summary says where its events are. `set_aside` holds the `Reason`, if any,
        for which `run` leaves each record out by its own clock.
        """
        labels, reason, idle = next(iter(shares)).labels, batch.reason.copy(), self._settings.window.idle
        set_aside = np.zeros(len(batch), np.uint8) if set_aside is None else set_aside
        time = batch.label_time if labels else batch.time
        reason[(reason == 0) & (ahead_of_record(time, batch.received) | (set_aside == Reason.FUTURE))] = Reason.FUTURE
        times = {
            source: BatchTimes(self._states[source], time[share], batch.received[share], reason[share] == 0, idle)
            for source, share in shares.items()
        }
        # A change feed brings labels among the events.
        for model, rows in batch.by_model(reason == 0 if labels else batch.label_update):
            self._labels.append(ModelLabels(model or None, Labels.of(batch.take(rows))))
        if not labels:
            self._limiter.refuse_models(batch, reason)
            for source, share in shares.items():
                late = times[source].late(batch.model.take(share), np.flatnonzero(reason[share] == 0), self._settings)
                reason[share][late] = Reason.LATE
            state = self._states[next(iter(shares))]  # with count windows there is no other
            models = batch.by_model(reason != Reason.TOO_MANY_MODELS)
            placed = [each for own in models for each in self._place(*own, batch, reason, set_aside, state)]
            self._summarise(batch, placed)
            if offsets is not None:
                self._note_offsets(shares, placed, offsets)
        for source, share in shares.items():
            state, own = self._states[source], reason[share]
            if not labels and own.any():
                state.losses = with_losses(state.losses, losses_in(batch.take(share), own))
            # Unusable records are as good as silence. So are late ones, unless they are catching up.
            if not own.all() or times[source].moved_on:
                state.heard = now
            state.account(own)
        return reason

    def flush(
        self, now: int, sources: Sequence[Source], drained: Collection[Source], backlog: Collection[Source] = ()
    ) -> Iterator[Message]:
        """What was gathered since the last flush, and let go as it is asked for. `sources` are all that exist.

        Of ours, the `drained` have been read to their high watermark, and those with a `backlog` have committed
        records waiting. One that is neither waits for an open transaction.
        """
        refuse_count_windows(self._settings, sum(not source.labels for source in sources))
        marks = [
            PartitionWatermark(
                source,
                now,
                _reached(source, state),
                quiet=max(0, now - state.heard) if source in drained else None,
                backlog=source in backlog,
                received=state.received,
                models=model_progress(state, self._settings),
            )
            for source, state in self._states.items()
        ]
        summaries = _merged(self._summaries, self._offsets)
        messages = chain(summaries, self._labels, [Progress(now, list(sources), marks)])
        self._summaries, self._offsets, self._labels = defaultdict(list), defaultdict(list), []
        self.held = 0
        self._forget_closed()
        return messages

    @property
    def models(self) -> list[str]:
        """Those that the next flush has summaries of."""
        return sorted({slot.model for slot in self._summaries})

    def note(self, source: Source) -> str:
        """What must be committed with a source's offset."""
        return encode_note(self._states[source])

    def ahead(self, frontier: int) -> set[Source]:
        """The sources to stop reading for now, lest windows or labels pile up behind `Judge.frontier`."""
        windows = [model.window for model in (self._settings, *self._settings.models.values())]
        sizes = [window.size for window in windows if not window.counted]
        lead = max(2, LEAD // max(1, len(self._limiter))) * min(sizes, default=FOREVER)
        return {
            source
            for source, state in self._states.items()
            if min(state.watermark.time, state.watermark.median) > frontier + (LABEL_LEAD if source.labels else lead)
        }

    def _place(
        self,
        model: str,
        rows: np.ndarray,
        batch: Batch,
        reason: np.ndarray,
        set_aside: np.ndarray,
        state: PartitionState,
    ) -> Iterator[_Placed]:
        """A model's rows by slot. Writes into `reason` for those that it leaves out."""
        if model not in self._limiter and reason[rows].all():
            return
        settings = self._settings.model(model)
        self._limiter.refuse_within(model, batch, rows, reason)
        rejected, rows = rows[_CHARGED[own := reason[rows]]], rows[own == 0]
        charges = self._charge(model, rejected, rows)
        counted = state.count(model, len(rows)) if settings.window.counted else 0
        window, period = place(batch.time[rows], settings, counted)
        reason[rows] = set_aside[rows]  # only now, since the second stage refused them after the first had done this
        for at in groups(window, period, batch.version.codes[rows]):
            if len(at := at[reason[rows[at]] == 0]):
                slot = Slot(model, int(window[at[0]]), int(period[at[0]]), batch.version[rows[at[0]]])
                yield _Placed(slot, rows[at], int(charges[at].sum()))

    def _summarise(self, batch: Batch, placed: Sequence[_Placed]) -> None:
        """Each model's features are decoded apart, so that no other model's can affect them."""
        joins = bool(self._settings.topics.labels)
        for _, of_model in groupby(self._drafts(batch, placed), lambda pair: pair[0].slot.model):
            entrants = [(draft, self._entrants(draft), rows) for draft, rows in of_model]
            features = batch.features(np.concatenate([rows[sampled] for _, sampled, rows in entrants]))
            self.held += features.values.nbytes
            tables = features.split([len(sampled) for _, sampled, _ in entrants])
            for (draft, sampled, _), table in zip(entrants, tables, strict=True):
                self._summaries[draft.slot].append(draft.summary(sampled, table, joins))

    def _drafts(self, batch: Batch, placed: Sequence[_Placed]) -> Iterator[tuple[Draft, np.ndarray]]:
        """Each with its rows. What is worked out for every event is done at once for all that share their settings."""
        alike: dict[str, list[_Placed]] = defaultdict(list)
        for each in placed:
            alike[each.slot.model if each.slot.model in self._settings.models else ""].append(each)
        for own in alike.values():
            settings = self._settings.model(own[0].slot.model)
            keys = Keys.of(events := batch.take(np.concatenate([each.rows for each in own])), settings)
            for (slot, rows, rejected), part in zip(own, slices(len(each.rows) for each in own), strict=True):
                yield Draft(slot, events.take(part), rejected, settings, keys=keys.take(part)), rows

    def _entrants(self, draft: Draft) -> np.ndarray:
        rows, hashes, strata = draft.entrants(*self._sampled.get(draft.slot, _NO_SAMPLE))
        self._sampled[draft.slot] = hashes, strata
        return rows

    def _note_offsets(self, shares: Shares, placed: Sequence[_Placed], offsets: np.ndarray) -> None:
        starts = np.array([*(share.start for share in shares.values()), len(offsets)])
        for slot, rows, _ in placed:
            for source, (start, end) in zip(shares, pairwise(rows.searchsorted(starts).tolist()), strict=True):
                if start < end:
                    first, last = offsets.item(rows[start]), offsets.item(rows[end - 1])
                    self._offsets[slot].append(OffsetRange(source.partition, first, last, end - start))

    def _charge(self, model: str, rejected: np.ndarray, accepted: np.ndarray) -> np.ndarray:
        """For each accepted event, the rejected ones just before it, which may have no time of their own."""
        charges = np.bincount(np.searchsorted(accepted, rejected), minlength=len(accepted) + 1)
        charges[0] += self._rejected[model]
        self._rejected[model] = int(charges[-1])
        return charges[:-1]

    def _forget_closed(self) -> None:
        """Forgetting a sample too soon costs only speed, so each model keeps those of its two latest windows."""
        windows: dict[str, set[int]] = defaultdict(set)
        reached = max((s.watermark.time for source, s in self._states.items() if not source.labels), default=NO_TIME)
        for slot in self._sampled:
            if slot.window <= reached or self._settings.model(slot.model).window.counted:
                windows[slot.model].add(slot.window)
        latest = {model: sorted(starts)[-2:] for model, starts in windows.items() if model in self._limiter}
        self._sampled = {
            slot: kept for slot, kept in self._sampled.items() if slot.window in latest.get(slot.model, ())
        }
        self._rejected = Counter({model: n for model, n in self._rejected.items() if n and model in self._limiter})


def _merged(parts: dict[Slot, list[Summary]], offsets: Mapping[Slot, list[OffsetRange]]) -> Iterator[Message]:
    for slot in sorted(parts):
        yield replace(Summary.merge(parts.pop(slot)), offsets=tuple(offsets[slot]))


def _reached(source: Source, state: PartitionState) -> int:
    """No label is ever late, so the watermark of labels is free to come back after a run of wild dates."""
    watermark = state.watermark
    return min(watermark.time, watermark.median) if source.labels else watermark.time


def refuse_unnamed_classes(settings: Settings) -> None:
    """A file's are found from its first records."""
    for prefix, own in _by_prefix(settings).items():
        if own.task == "multiclass" and not own.fields.classes:
            raise UserError(
                f"{prefix}task is multiclass, but the classes are not known. Name them, in the order of their "
                f"probabilities in `{own.fields.score}`: --set '{prefix}fields.classes=[low,medium,high]'"
            )


def refuse_count_windows(settings: Settings, partitions: int) -> None:
    for prefix, own in _by_prefix(settings).items():
        if own.window.counted and partitions > 1:
            raise UserError(
                f"{prefix}window.size counts events, but {settings.topics.scored} has {partitions} "
                f"partitions, whose events have no one order. Use a duration, such as --set {prefix}window.size=1h."
            )


def _by_prefix(settings: Settings) -> dict[str, ModelSettings]:
    """The shared settings and each model's, by how their keys begin."""
    return {"": settings} | {f"models.{name}.": own for name, own in settings.models.items()}
