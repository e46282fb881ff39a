"""How the monitor reads a sample of a topic, for `streamdrift check`."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from streamdrift.baseline.statistics.scores import find_cutoff
from streamdrift.config import ModelSettings
from streamdrift.engine.messages import Source
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.files.chunks import Decoded, decode
from streamdrift.files.inputs import Input
from streamdrift.files.intake import Intake
from streamdrift.ingest.batch import Batch
from streamdrift.ingest.kinds import not_features
from streamdrift.ingest.reading import read_labels
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.table import Table
from streamdrift.times import NO_TIME
from streamdrift.windows import grid
from streamdrift.windows.watermark import ahead_of_clock

ROLES = "score", "time", "id", "label", "label_time", "flagged", "model", "version", "segment", "entity", "amount"
_FEATURE_ROWS = 2000  # of each model
_TRIM = 0.05  # the share of times at either end that says nothing about the pace


@dataclass
class ModelPreview:
    """What a sample shows of one model."""

    events: int = 0  # summarised or late
    versions: set[str] = field(default_factory=set)
    features: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    pace: float = 0  # events a millisecond; zero if the sample does not show it
    scores: np.ndarray = field(default_factory=lambda: np.zeros((grid.FLAGS, grid.BINS)))  # counts by flag and bin

    def flag_rate(self, settings: ModelSettings) -> float:
        cutoff = find_cutoff(self.scores) if settings.fixed_cutoff is None else int(grid.bins(settings.fixed_cutoff))
        return float(self.scores.ravel() @ grid.is_flagged(np.arange(grid.CELLS), cutoff) / self.scores.sum())


@dataclass
class Preview:
    """What a sample shows of the topics."""

    intake: Intake
    found: set[str] = field(default_factory=set)  # the roles whose field some record has
    models: dict[str, ModelPreview] = field(default_factory=lambda: defaultdict(ModelPreview))
    full_labels: int = 0  # those that repeat their event's time and score


def preview(source: Input) -> Preview:
    """`source` is a recording that is small enough to hold in memory."""
    settings, now = source.settings, time.time_ns() // 1_000_000
    parts = [part for chunk in source.stored() for part in source.parts(chunk)]
    scored = {number for topic, number, *_ in parts if topic == settings.topics.scored}
    summariser = Summariser(settings, {Source(False, number): "" for number in scored}, now)
    seen, batches = Preview(Intake([], len(scored))), defaultdict(list)
    for number in sorted(scored):
        own = (chunk for topic, at, chunk, _ in parts if (topic, at) == (settings.topics.scored, number))
        for decoded in decode(own, settings):
            future = ahead_of_clock(decoded.batch.time, decoded.batch.received, now)
            set_aside = np.where(future, Reason.FUTURE, Reason.NONE)
            reasons = summariser.add(Source(False, number), decoded.batch, now, set_aside=set_aside)
            _note(seen, source, decoded, reasons)
            batch = decoded.batch.take(np.flatnonzero(np.isin(reasons, (Reason.NONE, Reason.LATE))))
            for code in np.unique(batch.model.codes):
                batches[batch.model.names[code]].append((number, batch.take(np.flatnonzero(batch.model.codes == code))))
    for topic, _, chunk, _ in parts:
        if topic == settings.topics.labels and chunk.received is not None:
            labels = read_labels(chunk.rows(settings.guarded_fields), settings, chunk.received)
            seen.intake.label_records.update(map(Reason, labels.reason.tolist()))
            seen.full_labels += int(((labels.reason == 0) & (labels.time > NO_TIME) & ~np.isnan(labels.score)).sum())
    seen.models = {
        name: _model(own, settings.model(name).fields.features == "auto") for name, own in sorted(batches.items())
    }
    return seen


def _note(seen: Preview, source: Input, decoded: Decoded, reasons: np.ndarray) -> None:
    intake = seen.intake
    intake.fields = intake.fields or decoded.rows.seen()
    intake.outcomes += Counter(map(Reason, reasons.tolist()))
    intake.sample(decoded, reasons, source.where)
    for own in {decoded.batch.fields_of(model) for model in decoded.batch.model.names}:
        rows = decoded.chunk.rows(own)
        seen.found |= {
            role for role in ROLES if own.paths(role) and all(rows.column(path) is not None for path in own.paths(role))
        }


def _model(batches: list[tuple[int, Batch]], auto: bool) -> ModelPreview:
    """Each batch comes with its partition. Their samples cover different spans, so each has a pace of its own."""
    events, times = sum(len(batch) for _, batch in batches), defaultdict[int, list[int]](list)
    picked = [(batch, np.arange(0, len(batch), events // _FEATURE_ROWS + 1)) for _, batch in batches]
    table = Table.join([batch.features(rows) for batch, rows in picked])
    left_out = not_features(table, np.concatenate([batch.time[rows] for batch, rows in picked])) if auto else {}
    for number, batch in batches:
        times[number] += batch.time.tolist()
    spans = {number: float(np.ptp(np.quantile(own, (_TRIM, 1 - _TRIM)))) for number, own in times.items()}
    cells = np.concatenate([grid.cells(batch.score, batch.flag) for _, batch in batches])
    return ModelPreview(
        events,
        {batch.version.names[code] for _, batch in batches for code in np.unique(batch.version.codes)},
        [name for name in table.names if name not in left_out],
        left_out,
        sum((1 - 2 * _TRIM) * (len(times[number]) - 1) / span for number, span in spans.items() if span),
        np.bincount(cells, minlength=grid.CELLS).reshape(grid.FLAGS, grid.BINS),
    )
