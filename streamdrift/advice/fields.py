"""When the settings do not fit an input's fields: what was seen, and the options that would."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np
from scipy.stats import mannwhitneyu

from streamdrift.advice import meanings, window_sizes
from streamdrift.config import FieldSettings
from streamdrift.config.paths import OBJECT, overlaps
from streamdrift.errors import UserError
from streamdrift.files.inputs import Input
from streamdrift.files.intake import Intake
from streamdrift.files.label_files import LABEL_NAME, TIME_NAME
from streamdrift.files.readers import dates
from streamdrift.ingest.batch import Reason
from streamdrift.ingest.columns import NO, UNKNOWN, YES, Column, is_blank, numbers, truths
from streamdrift.ingest.instants import instants
from streamdrift.ingest.selection import named_paths
from streamdrift.outputs import Notice
from streamdrift.times import YEAR

_TRIED = 300  # records on which each field is tried as a score and as a time
_CHANCE = 0.01  # the p-value below which labels say which way a field runs
_SCORE_NAME = re.compile("score|prob|pred|risk|^p(_|$)", re.IGNORECASE)
_AMOUNT_NAME = re.compile("amount|(^|[._ ])amt($|_)", re.IGNORECASE)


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


def notices(source: Input, labels_apart: bool = False) -> Iterator[Notice]:
    """Where the settings and the input differ in ways that do not stop a replay.

    `labels_apart` says that labels come from a file of their own, so the events need none of their fields.
    """
    fields, rows = source.settings.fields, source.head.rows
    if not source.timed:
        order = "so events were taken in the order of the file. Times in the outputs count its rows, as ms from 1970"
        yield Notice("", f"There are no times in `{fields.time}`, {order}.", False)
    seen = rows.seen()
    seen += [name.removeprefix(f"{OBJECT}.") for name in seen]
    labels_apart = labels_apart or bool(source.settings.topics.labels)
    of_labels = {fields.label_id, fields.label, fields.label_time} if labels_apart else {fields.label_id}
    for name in sorted(set(named_paths(fields)) - set(named_paths(FieldSettings())) - of_labels):
        if not any(overlaps(name, other) for other in seen) and source.head.chunk.column(name, fields) is None:
            close = "".join(f" Did you mean `{other}`?" for other in get_close_matches(name, seen, 1))
            yield Notice("", f"The settings name the field `{name}`, which the first records lack.{close}")
    if not labels_apart and fields.label and fields.label not in seen and (advice := other_label(source)):
        yield Notice("", f"There are no labels in `{fields.label}`. {advice}")
    yield from meanings.notices(source)
    if not fields.amount and (labels_apart or (source.head.batch.label != UNKNOWN).any()):
        for name in [name for name, column in _columns(source) if _is_amount(name, column)][:1]:
            option = window_sizes.spelled([f"fields.amount={name}"])
            yield Notice("", f"If `{name}` is the money at stake, {option} tells harm in money too.", False)


def _is_amount(name: str, column: Column) -> bool:
    return bool(_AMOUNT_NAME.search(name) and np.isfinite(numbers(column)).all())


def other_label(source: Input) -> str | None:
    """Advice that names a field which looks like the outcome, if there is one."""
    named = named_paths(source.settings.fields)
    for name, column in _columns(source):
        if name not in named and LABEL_NAME.search(name) and np.isin(truths(column), (NO, YES)).all():
            return f"If `{name}` is the outcome, add {window_sizes.spelled([f'fields.label={name}'])}"
    return None


def nothing_usable(source: Input, intake: Intake) -> str:
    lines = [f"None of the {intake.records:,} records of {source.name} could be used."]
    lines += [f"  {line}" for line in intake.explained()]
    if intake.fields:
        lines.append(intake.fields_seen())
    options = meanings.flag_options(source) if intake.outcomes[Reason.BAD_FLAG] else []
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
    return sorted(_of_the_positive_class(found, source), key=lambda name: not _SCORE_NAME.search(name))


def _of_the_positive_class(names: list[str], source: Input) -> list[str]:
    """Leaves out the columns of the negative class, as told by the labels, else by their names, else by their size."""
    head, label = source.head.chunk[: _TRIED * 10], source.head.batch.label[: _TRIED * 10]
    values = {
        name: numbers(column) for name in names if (column := head.column(name, source.settings.fields)) is not None
    }

    def is_negative(name: str) -> bool:
        own = values[name]
        yes, no = (own[(label == truth) & ~np.isnan(own)] for truth in (YES, NO))
        if min(len(yes), len(no)) and (test := mannwhitneyu(yes, no)).pvalue < _CHANCE:
            return bool(test.statistic < len(yes) * len(no) / 2)
        if meanings.sounds_negative(name) or meanings.sounds_positive(name):
            return meanings.sounds_negative(name)
        complements = (other for other in values.values() if np.nanmax(np.abs(own + other - 1), initial=0) < 0.01)
        return bool(np.nanmean(own) > 0.5) and any(other is not own for other in complements)

    return [name for name in values if not is_negative(name)]


def _times(source: Input) -> list[str]:
    """Numbers can be anything, so they pass for times only if they are recent and are named like times."""
    found = []
    for name, column in _columns(source):
        read, worded = instants(column, "UTC"), isinstance(column, list) and np.isinf(numbers(column)).all()
        if worded or (isinstance(column, np.ndarray) and column.dtype.kind in "Mm"):
            if (read > -100 * YEAR).all() or (worded and dates.candidates(dates.examples(column), name)):
                found.append(name)
        elif TIME_NAME.search(name) and ((read > 20 * YEAR) & (read < 130 * YEAR)).all():
            found.append(name)
    return sorted(found, key=lambda name: (name == source.settings.fields.label_time, not TIME_NAME.search(name)))


def _columns(source: Input) -> Iterator[tuple[str, Column]]:
    """Each field of the first records that most of them have, without its gaps."""
    head = source.head.chunk[:_TRIED]
    for name in source.head.rows.seen():
        column = head.column(name, source.settings.fields)
        if (
            column is not None
            and len(filled := [at for at, cell in enumerate(column) if not is_blank(cell)]) > len(head) / 2
        ):
            yield name, [column[at] for at in filled] if isinstance(column, list) else column[filled]
