"""The first stage: records of some partitions in, summaries and progress marks out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from streamdrift.config import Settings
from streamdrift.engine.messages import Message, ModelLabels, PartitionWatermark, Progress, Source
from streamdrift.engine.state.formats import decode_note, encode_note
from streamdrift.engine.summarise.cardinality import CardinalityLimiter
from streamdrift.engine.summarise.partition_state import PartitionState
from streamdrift.errors import UserError
from streamdrift.ingest.batch import Batch, Reason, Rows, read_events, read_labels
from streamdrift.times import DAY, NO_TIME
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Slot, Summary
from streamdrift.windows.tumbling import Draft, place

LEAD = 200  # windows that a partition may run ahead of the slowest, shared among its models
_UNPARSED = Reason.NOT_JSON, Reason.NOT_OBJECT, Reason.PROTOBUF, Reason.BAD_ROW, Reason.UNKNOWN_SCHEMA
_NO_SAMPLE = np.empty(0, np.uint64), np.empty(0, np.uint8)


class Summariser:
    """Time is an argument: `now` is the wall clock in milliseconds, and matters only for idleness and wild dates.

    It remembers which events it has sampled, so once its output is lost it must be replaced by a new one.
    """

    def __init__(self, settings: Settings, positions: dict[Source, str], now: int) -> None:
        """`positions` holds, for each source to be read, its last committed `position`, or "" at first."""
        self._settings = settings
        self._positions = {
            source: decode_note(text) if text else PartitionState(now) for source, text in positions.items()
        }
        self._roster = CardinalityLimiter(settings)
        self._summaries: dict[Slot, list[Summary]] = defaultdict(list)
        self._labels: list[ModelLabels] = []
        self._sampled: dict[Slot, tuple[np.ndarray, np.ndarray]] = {}  # hashes and strata, kept across flushes
        self._rejected: Counter[str | None] = Counter()  # by model, waiting for its next event to give them a window

    def read(self, source: Source, rows: Rows, received: np.ndarray, now: int) -> np.ndarray:
        """Takes in records in offset order, with their timestamps. Returns a `Reason` for each, zero if it counts."""
        if source.labels:
            return self.add(source, read_labels(rows, self._settings, received), now)
        previous = self._positions[source].watermark.recent[-1]
        return self.add(source, read_events(rows, self._settings, received, previous), now)

    def add(self, source: Source, batch: Batch, now: int) -> np.ndarray:
        """`read`, for a batch that is decoded already."""
        position, reason = self._positions[source], batch.reason.copy()
        time = batch.label_time if source.labels else batch.time
        rows = np.flatnonzero(reason == 0)
        received = np.where(batch.received == NO_TIME, now, batch.received)
        reason[rows[position.in_the_future(time[rows], received[rows])]] = Reason.FUTURE
        met = np.full(len(batch), NO_TIME)
        met[reason == 0] = position.watermark.advance(time[reason == 0])
        if source.labels:
            for model, rows in _by_model(batch, reason == 0):
                self._labels.append(ModelLabels(model or None, Labels.of(batch.take(rows))))
        else:
            self._summarise(batch, reason, met, position)
        if (reason == 0).any():  # a partition of nothing but unusable records is as good as silent
            position.heard = now
        position.account(reason)
        return reason

    def flush(self, now: int, sources: Sequence[Source], drained: Collection[Source]) -> list[Message]:
        """What was gathered since the last flush. `sources` are all that exist, and `drained` are ours with no lag."""
        refuse_count_windows(self._settings, sum(not source.labels for source in sources))
        marks = [
            PartitionWatermark(
                source,
                now,
                position.watermark.time,
                position.watermark.at_rest,
                max(0, now - position.heard) if source in drained else None,
            )
            for source, position in self._positions.items()
        ]
        summaries = [Summary.merge(parts) for _, parts in sorted(self._summaries.items())]
        messages: list[Message] = [*summaries, *self._labels, Progress(list(sources), marks)]
        self._summaries, self._labels = defaultdict(list), []
        self._forget_closed()
        return messages

    def position(self, source: Source) -> str:
        return encode_note(self._positions[source])

    def ahead(self, frontier: int) -> set[Source]:
        """The sources to stop reading for now, lest windows or labels pile up behind `Judge.frontier`."""
        windows = [model.window for model in (self._settings, *self._settings.models.values())]
        shortest = min((window.size for window in windows if not window.counted), default=None)
        leads = {True: DAY, False: shortest and max(2, LEAD // max(1, len(self._roster))) * shortest}
        return {
            source
            for source, position in self._positions.items()
            if (lead := leads[source.labels]) and position.watermark.time > frontier + lead
        }

    def _summarise(self, batch: Batch, reason: np.ndarray, met: np.ndarray, position: PartitionState) -> None:
        self._roster.refuse_models(batch, reason)
        drafts = list(self._drafts(batch, reason, met, position))
        entrants = []
        for draft, _ in drafts:
            rows, *sampled = draft.entrants(*self._sampled.get(draft.slot, _NO_SAMPLE))
            self._sampled[draft.slot] = sampled[0], sampled[1]
            entrants.append(rows)
        if not drafts:
            return
        features = batch.features(np.concatenate([own[rows] for (_, own), rows in zip(drafts, entrants, strict=True)]))
        start = 0
        for (draft, _), rows in zip(drafts, entrants, strict=True):
            self._summaries[draft.slot].append(draft.summary(rows, features.take(slice(start, start + len(rows)))))
            start += len(rows)

    def _drafts(
        self, batch: Batch, reason: np.ndarray, met: np.ndarray, position: PartitionState
    ) -> Iterator[tuple[Draft, np.ndarray]]:
        """A draft for each slot in the batch, with its rows. Writes into `reason` for the events it leaves out."""
        unparsed = np.isin(reason, _UNPARSED)
        charged = self._charge(None, np.flatnonzero(unparsed), np.flatnonzero(reason == 0), len(batch))
        for model, rows in _by_model(batch, ~unparsed & (reason != Reason.TOO_MANY_MODELS)):
            if model not in self._roster:
                continue
            settings = self._settings.model(model)
            if not settings.window.counted:
                end = place(batch.time[rows], settings, 0)[0] + settings.window.size
                reason[rows[(reason[rows] == 0) & (end + settings.window.lateness <= met[rows])]] = Reason.LATE
            self._roster.refuse_within(model, batch, rows, reason)
            rejected, rows = rows[reason[rows] > Reason.LATE], rows[reason[rows] == 0]
            if len(rejected) or self._rejected[model]:
                charged += self._charge(model, rejected, rows, len(batch))
            counted = position.count(model, len(rows)) if settings.window.counted else 0
            window, period = place(batch.time[rows], settings, counted)
            for at in _groups(window, period, batch.version.codes[rows]):
                own = rows[at]
                slot = Slot(model, int(window[at[0]]), int(period[at[0]]), batch.version[own[0]])
                yield Draft(slot, batch.take(own), int(charged[own].sum()), settings), own

    def _charge(self, model: str | None, rejected: np.ndarray, accepted: np.ndarray, size: int) -> np.ndarray:
        """A rejected record may have no time, so it counts against the window of the next event that has one."""
        charges = np.bincount(np.searchsorted(accepted, rejected), minlength=len(accepted) + 1)
        charges[0] += self._rejected[model]
        self._rejected[model] = int(charges[-1])
        charged = np.zeros(size, np.int64)
        charged[accepted] = charges[:-1]
        return charged

    def _forget_closed(self) -> None:
        """Forgetting a sample too soon costs only speed, so each model keeps those of its two latest windows."""
        windows: dict[str, set[int]] = defaultdict(set)
        reached = max((p.watermark.time for source, p in self._positions.items() if not source.labels), default=NO_TIME)
        for slot in self._sampled:
            if slot.window <= reached or self._settings.model(slot.model).window.counted:
                windows[slot.model].add(slot.window)
        latest = {model: sorted(starts)[-2:] for model, starts in windows.items() if model in self._roster}
        self._sampled = {
            slot: kept for slot, kept in self._sampled.items() if slot.window in latest.get(slot.model, ())
        }
        self._rejected = Counter({m: n for m, n in self._rejected.items() if n and (m is None or m in self._roster)})


def refuse_count_windows(settings: Settings, partitions: int) -> None:
    named = {"": settings} | {f"models.{name}.": own for name, own in settings.models.items()}
    for prefix, own in named.items():
        if own.window.counted and partitions > 1:
            raise UserError(
                f"{prefix}window.size counts events, but {settings.topics.scored} has {partitions} "
                f"partitions, whose events have no one order. Use a duration, such as --set {prefix}window.size=1h."
            )


def _by_model(batch: Batch, wanted: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    rows = np.flatnonzero(wanted)
    for at in _groups(batch.model.codes[rows]):
        yield batch.model[rows[at[0]]], rows[at]


def _groups(*keys: np.ndarray) -> list[np.ndarray]:
    """The positions that share each combination of keys, in their original order."""
    if not len(keys[0]):
        return []
    order = np.lexsort(keys[::-1])
    return np.split(order, np.flatnonzero(np.any([np.diff(key[order]) for key in keys], axis=0)) + 1)
