"""When the settings do not fit an input's fields: what was seen, and the options that would."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np

from streamdrift.advice import window_sizes
from streamdrift.config import FieldSettings
from streamdrift.config.paths import OBJECT, overlaps
from streamdrift.errors import UserError
from streamdrift.files.chunks import Chunk
from streamdrift.files.inputs import Input
from streamdrift.files.intake import Intake
from streamdrift.files.readers import dates
from streamdrift.ingest.batch import Reason
from streamdrift.ingest.columns import NO, YES, Column, is_blank, numbers, truths
from streamdrift.ingest.instants import instants
from streamdrift.ingest.selection import named_paths
from streamdrift.outputs import Notice
from streamdrift.times import YEAR

_TRIED = 300  # records on which each field is tried as a score and as a time
_SCORE_NAME = re.compile("score|prob|pred|risk|^p(_|$)", re.IGNORECASE)
_TIME_NAME = re.compile("time|date|stamp|when|(^|[._ ])(ts|at|dt)$|At$", re.IGNORECASE)
_LABEL_NAME = re.compile("label|fraud|launder|chargeback|target|outcome|^(class|y)$", re.IGNORECASE)
_OPTIONAL = {Reason.BAD_LABEL: "fields.label", Reason.BAD_FLAG: "fields.flagged"}


def check(source: Input) -> None:
    """Stops a replay whose first records have no score, or no time where windows need one."""
    settings, rows = source.settings, source.head.rows
    if rows.faults.all():
        return
    unscored = rows.column(settings.fields.score) is None
    untimed = not source.timed and not all(own.window.counted for own in (settings, *settings.models.values()))
    if not (unscored or untimed):
        return
    lacking = [f"score in `{settings.fields.score}`"] if unscored else []
    if untimed:
        lacking.append(f"time in `{settings.fields.time}`")
    scores = _scores(source) if unscored else []
    options = [f"fields.score={name}" for name in scores[:1]]
    lines = [f"{source.name} has no {' and no '.join(lacking)}. {Intake(rows.seen()).fields_seen()}"]
    if unscored and not scores:
        lines.append(
            "None of them holds a probability from 0 to 1, as a score must. Add the model's score to each event."
        )
        raise UserError("\n".join(lines))
    if untimed and (times := _times(source)):
        options.append(f"fields.time={times[0]}")
    elif untimed:
        lines.append("None of them holds a time, so windows must count events.")
        options += window_sizes.count_options(sum(map(len, source.stored())), settings.window.min_events)
    lines.append(f"Try: {window_sizes.spelled(options)}")
    if scores[1:]:
        lines.append(f"Other fields that could be the score: {', '.join(scores[1:10])}.")
    raise UserError("\n".join(lines))


def notices(source: Input) -> Iterator[Notice]:
    """Where the settings and the input differ in ways that do not stop a replay."""
    fields, rows = source.settings.fields, source.head.rows
    if not source.timed:
        order = "so events were taken in the order of the file. Times in the outputs count its rows, as ms from 1970"
        yield Notice("", f"There are no times in `{fields.time}`, {order}.", False)
    seen = rows.seen()
    seen += [name.removeprefix(f"{OBJECT}.") for name in seen]
    for name in sorted(set(named_paths(fields)) - set(named_paths(FieldSettings()))):
        if not any(overlaps(name, other) for other in seen) and _column(source.head.chunk, source, name) is None:
            close = "".join(f" Did you mean `{other}`?" for other in get_close_matches(name, seen, 1))
            yield Notice("", f"The settings name the field `{name}`, which the first records lack.{close}")
    if fields.label and fields.label not in seen and (advice := other_label(source)):
        yield Notice("", f"There are no labels in `{fields.label}`. {advice}")


def other_label(source: Input) -> str | None:
    """Advice that names a field which looks like the outcome, if there is one."""
    named = named_paths(source.settings.fields)
    for name, column in _columns(source):
        if name not in named and _LABEL_NAME.search(name) and np.isin(truths(column), (NO, YES)).all():
            return f"If `{name}` is the outcome, add {window_sizes.spelled([f'fields.label={name}'])}"
    return None


def nothing_usable(source: Input, intake: Intake) -> str:
    lines = [f"None of the {intake.records:,} records of {source.name} could be used."]
    lines += [f"  {line}" for line in intake.explained()]
    if intake.fields:
        lines.append(intake.fields_seen())
    options = [f"{key}=null" for reason, key in _OPTIONAL.items() if intake.outcomes[reason]]
    field = source.settings.fields.time
    if (
        intake.outcomes[Reason.BAD_TIME]
        and field
        and (pattern := dates.pattern_of([source.head.rows.column(field)], field))
    ):
        options.append(f"fields.time_format={pattern}")
    if options:
        lines.append(f"Try: {window_sizes.spelled(options)}")
    return "\n".join(lines)


def _scores(source: Input) -> list[str]:
    """The fields that could be the score, the likeliest first."""
    found = [
        name
        for name, column in _columns(source)
        if ((values := numbers(column)) >= 0).all() and (values <= 1).all() and not np.isin(values, (0, 1)).all()
    ]
    return sorted(found, key=lambda name: not _SCORE_NAME.search(name))


def _column(chunk: Chunk, source: Input, name: str) -> Column | None:
    """JSON is decoded only for the fields that have a role, so this gives the field one."""
    return chunk.rows(source.settings.fields.model_copy(update={"time": name})).column(name)


def _times(source: Input) -> list[str]:
    """Numbers can be anything, so they pass for times only if they are recent and are named like times."""
    found = []
    for name, column in _columns(source):
        read, worded = instants(column, "UTC"), isinstance(column, list) and np.isinf(numbers(column)).all()
        if worded or (isinstance(column, np.ndarray) and column.dtype.kind in "Mm"):
            if (read > -100 * YEAR).all() or (worded and dates.candidates(dates.examples(column), name)):
                found.append(name)
        elif _TIME_NAME.search(name) and ((read > 20 * YEAR) & (read < 130 * YEAR)).all():
            found.append(name)
    return sorted(found, key=lambda name: (name == source.settings.fields.label_time, not _TIME_NAME.search(name)))


def _columns(source: Input) -> Iterator[tuple[str, Column]]:
    """Each field of the first records that most of them have, without its gaps."""
    head = source.head.chunk[:_TRIED]
    for name in source.head.rows.seen():
        column = _column(head, source, name)
        if (
            column is not None
            and len(filled := [at for at, cell in enumerate(column) if not is_blank(cell)]) > len(head) / 2
        ):
            yield name, [column[at] for at in filled] if isinstance(column, list) else column[filled]
