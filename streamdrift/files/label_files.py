"""Labels in a file of their own, read as the labels topic would have given them."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from streamdrift.config import FieldSettings, Settings
from streamdrift.errors import UserError
from streamdrift.files.chunks import Chunk, Decoded
from streamdrift.files.formats import ROWS
from streamdrift.files.inputs import Input
from streamdrift.files.intake import Intake
from streamdrift.files.sorting import Sorter
from streamdrift.ingest.columns import NO, YES, truths
from streamdrift.ingest.reading import read_labels
from streamdrift.ingest.reasons import Reason
from streamdrift.times import NO_TIME

LABEL_NAME = re.compile("label|fraud|launder|chargeback|target|outcome|^(class|y)$", re.IGNORECASE)
_ID_NAME = re.compile(r"(^|[._ -])(id|ID|Id|ref|reference|key|uuid)$|[a-z](Id|ID)$")
_EVENT_NAME = re.compile("trans|txn|tx|payment|event|order|auth", re.IGNORECASE)
TIME_NAME = re.compile("time|date|stamp|when|(^|[._ ])(ts|at|dt|on)$|(?-i:At)$", re.IGNORECASE)


def read_label_file(source: Path | pl.DataFrame, settings: Settings) -> Iterator[Decoded]:
    """Batches of `read_labels`, by label time. Those with no time of their own come first, and have NO_TIME.

    Rejected records are among them, with their reasons. If no label can be used, this call raises `UserError`.
    """
    labels, first = _opened(source, settings)
    _refuse_overlooked_outcome(labels)
    sorter, reasons = Sorter(), Counter[Reason]()
    try:
        for chunk in _chunks(labels, first):
            decoded = _decoded(chunk, labels.settings)
            sorter.add(chunk if labels.uniform else decoded.as_lines(), decoded.batch.label_time)
            reasons.update({Reason(code): int(n) for code, n in enumerate(np.bincount(decoded.batch.reason)) if n})
        if not reasons[Reason.NONE]:
            raise UserError(_nothing_usable(labels, reasons))
    except BaseException:
        sorter.close()
        raise
    return _sorted(sorter, labels.settings)


def _opened(source: Path | pl.DataFrame, settings: Settings) -> tuple[Input, list[Chunk]]:
    """A plain list of ids has no header, so its first line is given back as a record."""

    def opened(id_path: str | None = None) -> Input:
        def for_labels(fields: FieldSettings) -> FieldSettings:
            return fields.model_copy(update={"id": id_path or fields.label_id or fields.id, "label_id": None})

        return Input(source, settings.with_fields(for_labels), scored=False)

    labels = opened()
    seen = labels.head.rows.seen()
    if labels.files and len(seen) == 1 and not labels.head.batch.id.any() and re.search(r"\d", seen[0]):
        return opened(seen[0]), [Chunk(pl.DataFrame({seen[0]: seen}), np.ones(1, np.int64))]
    return labels, []


def _chunks(labels: Input, first: list[Chunk]) -> Iterator[Chunk]:
    yield from first
    topics = labels.settings.topics
    for chunk in labels.stored():
        if labels.dump:
            yield from (part for topic, _, part, _ in labels.parts(chunk) if topics.labels in (None, topic))
        else:
            yield chunk


def _decoded(chunk: Chunk, settings: Settings) -> Decoded:
    rows = chunk.rows(settings.guarded_fields)
    received = np.full(len(chunk), NO_TIME) if chunk.received is None else chunk.received
    return Decoded(chunk, rows, read_labels(rows, settings, received))


def _sorted(sorter: Sorter, settings: Settings) -> Iterator[Decoded]:
    with closing(sorter):
        for chunk, _ in sorter.drain(ROWS):
            yield _decoded(chunk, settings)


def _refuse_overlooked_outcome(labels: Input) -> None:
    """Records with no label field may be taken for positives, which must not happen to a file of both kinds."""
    if not (named := labels.settings.fields.label) or labels.head.rows.column(named) is not None:
        return
    for name in filter(LABEL_NAME.search, labels.head.rows.seen()):
        column = labels.head.chunk.column(name, labels.settings.fields)
        if column is not None and {NO, YES} <= set(truths(column).tolist()):
            raise UserError(
                f"{labels.name} has no labels in `{named}`, but `{name}` looks like one. "
                f"Try: --set {shlex.quote(f'fields.label={name}')}\n"
                "If every record is a positive, set fields.label to null."
            )


def _nothing_usable(labels: Input, reasons: Counter[Reason]) -> str:
    fields, rows = labels.settings.fields, labels.head.rows
    seen, options = rows.seen(), []
    if reasons[Reason.NO_ID]:
        ids = sorted(filter(_ID_NAME.search, seen), key=lambda name: not _EVENT_NAME.search(name)) or seen
        options += [f"fields.label_id={name}" for name in ids[:1]]
    if not fields.label_time or rows.column(fields.label_time) is None:
        options += [f"fields.label_time={name}" for name in filter(TIME_NAME.search, seen)][:1]
    if (not fields.label or rows.column(fields.label) is None) and labels.settings.labels.absent == "unknown":
        options.append("labels.absent=negative")
    intake = Intake(seen, outcomes=reasons)
    lines = [f"None of the {intake.records:,} labels of {labels.name} could be used."]
    lines += [*(f"  {line}" for line in intake.explained()), intake.fields_seen()]
    if options:
        lines.append(f"Try: {' '.join(f'--set {shlex.quote(option)}' for option in options)}")
    return "\n".join(lines)
