"""When the settings do not fit an input's fields: what was seen, and the options that would."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from streamdrift.advice import meanings
from streamdrift.advice.candidates import Candidates
from streamdrift.advice.tasks import other_task
from streamdrift.advice.window_sizes import count_options, spelled
from streamdrift.config import FieldSettings
from streamdrift.config.paths import OBJECT, overlaps, within
from streamdrift.engine.summarise.summariser import refuse_unnamed_classes
from streamdrift.errors import UserError
from streamdrift.files.inputs import Input
from streamdrift.files.intake import Intake
from streamdrift.files.readers import dates
from streamdrift.ingest.batch import DEFAULT
from streamdrift.ingest.columns import UNKNOWN, is_blank
from streamdrift.ingest.fields import describing
from streamdrift.ingest.fields.selection import named_paths
from streamdrift.ingest.reasons import Reason
from streamdrift.outputs import Notice
from streamdrift.words import did_you_mean

_OPTIONAL_ROLES = "time", "id", "label", "label_time", "flagged", "model", "version"
_NAMED_ROLES = {"id": "the id", "flagged": "the flag", "model": "the model", "version": "the version"}
_LOOKED_AT = 100  # values of a field, to say what kind they are
_CONNECT_DECIMALS = (
    "That is how Kafka Connect writes a decimal: give its JSON converter decimal.format=NUMERIC, "
    "or schemas.enable=true and name the fields without `payload.`."
)


@dataclass
class _Advice:
    """Sentences about what was found, and the options that would read it, by setting."""

    lines: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)

    def said(self, *more: str) -> list[str]:
        options = [*(f"{key}={value}" for key, value in self.options.items()), *more]
        return [*self.lines, f"Try: {spelled(options)}"] if options else self.lines


def check(source: Input) -> None:
    """Stops a replay whose first records have no score, or no time where windows need one."""
    settings, (_, rows, batch) = source.settings, source.head
    if (rows.faults.astype(bool) | (batch.reason == Reason.TOMBSTONE)).all():
        return
    unscored = bool(np.isnan(batch.score).all())
    untimed = not source.timed and not all(own.window.counted for own in (settings, *settings.models.values()))
    if not (unscored or untimed):
        return
    if unscored and (task := other_task(source)):
        raise UserError(task)
    refuse_unnamed_classes(settings)
    lacking = [f"score in `{settings.fields.score}`"] if unscored else []
    if untimed:
        lacking.append(f"time in `{settings.fields.time}`")
    advice, candidates = _paths(source), Candidates(source)
    advice.lines.insert(0, f"{source.name} has no {' and no '.join(lacking)}. {Intake(rows.seen()).fields_seen()}")
    scores = candidates.scores() if unscored and "fields.score" not in advice.options else []
    if scores:
        advice.options = {"fields.score": scores[0]} | advice.options | _beside(source, scores[0])
    elif unscored and "fields.score" not in advice.options:
        advice.lines.append(
            "None of them holds a probability, or is named like a score. Add the model's score to each event, "
            "or name its field in fields.score and its scale in values.score_range."
        )
        raise UserError("\n".join(advice.lines))
    _add_scales(advice, source)
    counted = []
    if untimed and "fields.time" not in advice.options:
        if times := candidates.times():
            advice.options["fields.time"] = times[0]
        else:
            advice.lines.append("None of them holds a time, so windows must count events.")
            counted = count_options(sum(map(len, source.stored())), settings.window.min_events)
    advice.options |= {key: value for key, value in _by_name(source).items() if key not in advice.options}
    others = [f"Other fields that could be the score: {', '.join(scores[1:10])}."] if scores[1:] else []
    raise UserError("\n".join([*advice.said(*counted), *others]))


def notices(source: Input, labels_apart: bool = False) -> Iterator[Notice]:
    """Where the settings and the input differ in ways that do not stop a replay.

    `labels_apart` says that labels come from a file of their own, so the events need none of their fields.
    """
    fields, candidates = source.settings.fields, Candidates(source)
    labels_apart = labels_apart or bool(source.settings.topics.labels)
    if not source.timed:
        order = "so events were taken in the order of the file. Times in the outputs count its rows, as ms from 1970"
        yield Notice("", f"There are no times in `{fields.time}`, {order}.", False)
    yield from _absent_fields(source, labels_apart)
    if task := other_task(source):
        yield Notice("", task)
    _add_scales(advice := _paths(source), source)
    if lines := advice.said():
        yield Notice("", " ".join(lines))
    by_name = {key: value for key, value in _by_name(source).items() if key not in advice.options}
    if not labels_apart:  # the id changes nothing until labels are joined by it
        by_name.pop("fields.id", None)
    if by_name:
        option = spelled(f"{key}={value}" for key, value in by_name.items())
        guesses = [
            f"`{path}` is {role}" for key, role in _NAMED_ROLES.items() if (path := by_name.get(f"fields.{key}"))
        ]
        yield Notice("", f"If {' and '.join(guesses)}, add {option}", False)
    labelled = (source.head.batch.label != UNKNOWN).any()
    unnamed = fields.label and not any(within(path, fields.label) for path in candidates.paths)
    if (
        unnamed
        and not (labels_apart or labelled or "fields.label" in advice.options)
        and (other := other_label(source))
    ):
        yield Notice("", f"There are no labels in `{fields.label}`. {other}")
    yield from meanings.notices(source)
    in_money = source.settings.task == "binary" and not fields.amount
    if in_money and (labels_apart or labelled) and (amounts := candidates.amounts()):
        option = spelled([f"fields.amount={amounts[0]}"])
        yield Notice("", f"If `{amounts[0]}` is the money at stake, {option} tells harm in money too.", False)


def other_label(source: Input) -> str | None:
    """Advice that names a field which looks like the outcome, if there is one."""
    paths = Candidates(source).labels()
    return f"If `{paths[0]}` is the outcome, add {spelled([f'fields.label={paths[0]}'])}" if paths else None


def other_time(source: Input) -> str | None:
    """Advice that names a field which looks like the time, if there is one."""
    paths = Candidates(source).times()
    return f"Try: {spelled([f'fields.time={paths[0]}'])}" if paths else None


def nothing_usable(source: Input, intake: Intake) -> str:
    none = f"None of the {intake.records:,} records of {source.name} could be used."
    lines = [f"The only record of {source.name} could not be used." if intake.records == 1 else none]
    lines += [f"  {line}" for line in (*intake.explained(), *source.schema_faults)]
    if intake.fields:
        lines.append(intake.fields_seen())
    _add_scales(advice := _paths(source), source)
    flags = intake.outcomes[Reason.BAD_FLAG] and "fields.flagged" not in advice.options
    time = source.settings.fields.time
    if time and (intake.outcomes[Reason.BAD_TIME] or intake.outcomes[Reason.FUTURE]):  # noqa: SIM102
        if pattern := dates.pattern_of([source.head.chunk.column(time, source.settings.fields)], time):
            advice.options["fields.time_format"] = pattern
    if task := other_task(source):
        return "\n".join([*lines, task])
    return "\n".join([*lines, *advice.said(*(meanings.flag_options(source) if flags else ()))])


def _absent_fields(source: Input, labels_apart: bool) -> Iterator[Notice]:
    fields, seen = source.settings.fields, source.head.rows.seen()
    seen += [name.removeprefix(f"{OBJECT}.") for name in seen]
    of_labels = {fields.label_id, fields.label, fields.label_time} if labels_apart else {fields.label_id}
    of_classes = {path for paths in fields.class_paths for path in (fields.score, *paths)}
    first = np.flatnonzero(source.head.rows.faults == 0)[:_LOOKED_AT]
    for name in sorted(set(named_paths(fields)) - set(named_paths(FieldSettings())) - of_labels - of_classes):
        if any(overlaps(name, other) for other in seen) or source.head.chunk.column(name, fields) is not None:
            continue
        named = f"The settings name the field `{name}`"
        if not source.head.rows.mention(name, first).any():
            yield Notice("", f"{named}, which the first records lack.{did_you_mean(name, seen)}")
        elif name not in (fields.label, fields.label_time, *fields.exclude):  # a label is null until it is known
            yield Notice("", f"{named}, which is null in the first records.")


def _paths(source: Input) -> _Advice:
    """For each role whose field holds several values or none, the path that would give one."""
    fields, advice = source.settings.fields, _Advice()
    for role in ("score", "time", "label", "label_time", "flagged", "amount"):
        if role == "score" and fields.classes:
            continue
        if not (path := getattr(fields, role)) or not (kind := _kind(source, path)):
            continue
        if kind == describing.BASE64:
            if role in ("score", "amount"):
                advice.lines.append(f"`{path}` holds base64, not a number. {_CONNECT_DECIMALS}")
            elif role in ("time", "label_time"):
                advice.lines.append(
                    f"`{path}` holds base64, not a time. Decode it, or set fields.{role} to another field or to null."
                )
            continue
        inner = Candidates(source, path)
        search = {"score": inner.scores, "time": inner.times, "label_time": inner.times, "amount": inner.amounts}
        advice.lines.append(f"`{path}` holds {kind}, where fields.{role} needs the path of one value.")
        for found in (search.get(role, inner.labels)() or inner.paths)[:1]:
            advice.options[f"fields.{role}"] = found
    if beside := _beside(source, advice.options.get("fields.score", fields.score)):
        advice.lines.append(f"Beside the score are fields that the settings do not name: {', '.join(beside.values())}.")
    advice.options |= beside
    return advice


def _kind(source: Input, path: str) -> str | None:
    """That of most of the field's values. A table has no column for an object, only columns for its parts."""
    if (column := source.head.chunk[:_LOOKED_AT].column(path, source.settings.fields)) is None:
        return describing.OBJECT if any(seen.startswith(f"{path}.") for seen in source.head.rows.seen()) else None
    kinds = Counter(describing.kind_of(cell) for cell in column if not is_blank(cell))
    return kinds.most_common(1)[0][0] if kinds else None


def _beside(source: Input, score: str) -> dict[str, str]:
    """Options for the roles that are not where the settings say, but are next to the score."""
    fields, usual, candidates = source.settings.fields, FieldSettings(), Candidates(source)
    return {
        f"fields.{role}": path
        for role in _OPTIONAL_ROLES
        if getattr(fields, role) == getattr(usual, role) and getattr(usual, role) not in candidates.paths
        for path in candidates.beside(score, role)[:1]
    }


def _by_name(source: Input) -> dict[str, str]:
    """Options for the roles that are not where the settings say, but that some field is named for."""
    settings, usual, candidates = source.settings, FieldSettings(), Candidates(source)
    taken = {path for own in (settings, *settings.models.values()) for path in named_paths(own.fields)}
    options: dict[str, str] = {}
    for role in _NAMED_ROLES:
        if getattr(settings.fields, role) == getattr(usual, role) and getattr(usual, role) not in candidates.paths:
            for path in [path for path in candidates.named_for(role) if path not in taken][:1]:
                if role != "flagged":
                    options[f"fields.{role}"] = path
                elif settings.task == "binary":
                    options |= meanings.as_flag(source, path)
    return options


def _add_scales(advice: _Advice, source: Input) -> None:
    """Adds the range of each model whose scores are mostly numbers outside its own."""
    settings, candidates, model = source.settings, Candidates(source), source.head.batch.model
    names, ranges = [model.names[code] for code in np.unique(model.codes) if model.names[code]] or [DEFAULT], {}
    for name in names[:20]:
        own = settings.model(name)
        values = candidates.numbers(path := advice.options.get("fields.score", own.fields.score))
        values = values[np.isfinite(values) & (model.equal(name)[: len(values)] | (len(names) == 1))]
        lowest, highest = own.scale.bounds
        if not own.fields.classes and ((values < lowest) | (values > highest)).sum() > len(values) / 2:
            ranges[name] = meanings.score_range(values, candidates.direction(path))
            whose = f" of model {name}" if len(names) > 1 else ""
            advice.lines.append(
                f"The first scores{whose} run from {values.min():g} to {values.max():g}. "
                "values.score_range takes the safest that there can be, and then the riskiest."
            )
    if len(ranges) == len(names) and len(set(ranges.values())) == 1:
        advice.options["values.score_range"] = ranges[names[0]]
    else:
        advice.options |= {f"models.{name}.values.score_range": own for name, own in ranges.items()}
