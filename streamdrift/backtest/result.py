"""All that a replay found, and the files that it is written to."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import polars as pl

from streamdrift.advice.window_sizes import unjudged_models
from streamdrift.backtest import notebook
from streamdrift.backtest.tables import as_csv, flat, flat_within
from streamdrift.config import Settings
from streamdrift.errors import UserError
from streamdrift.files.formats import OUTPUTS, TABLES, find
from streamdrift.files.intake import Intake
from streamdrift.outputs import DriftEvent, Evidence, Notice, Standing, Verdict, Window, details
from streamdrift.outputs.details import Detail
from streamdrift.outputs.monthly import Cohort, Stability
from streamdrift.outputs.operations import Applied
from streamdrift.outputs.plans import Plan
from streamdrift.outputs.status import ModelStatus
from streamdrift.words import count

WINDOWS, EVENTS, PLANS = OUTPUTS[:3]
STABILITY, PERFORMANCE = TABLES
DETAILS = "_details.jsonl"  # the rest of what `serve` shows; its underscore keeps it from being taken for events
_MONTH = "model", "version", "month"


@dataclass(frozen=True, repr=False)
class Result:
    """Every list is in time order, then by model, however the input was batched."""

    source: str
    settings: Settings
    windows: list[Window]
    events: list[DriftEvent]
    plans: list[Plan]
    evidence: dict[str, Evidence]  # by the id of its drift event
    notices: list[Notice]  # one about the input has the empty name for its model
    standings: dict[str, Standing]  # by model, as the input ended
    intake: Intake
    commands: list[Applied] = field(default_factory=list)  # those of a recording
    stability: list[Stability] = field(default_factory=list)  # these two by model, version and month
    cohorts: list[Cohort] = field(default_factory=list)

    def __repr__(self) -> str:
        sizes = len(self.windows), len(self.events), len(self.plans), len(self.notices)
        counts = map(count, sizes, ("window", "event", "plan", "notice"))
        return f"<Result of {self.source}: {', '.join(counts)}>"

    def _repr_html_(self) -> str:
        return notebook.display(self, _FRAMES)

    def noting(self, notes: Iterable[str]) -> "Result":
        """With notes that say what was assumed in reading the input."""
        return replace(self, notices=[Notice("", note, False) for note in notes] + self.notices)

    def frame(self, name: str) -> pl.DataFrame:
        """One of the outputs, such as "windows", as a flat table. For pandas, call `.to_pandas()` on it."""
        if name not in _FRAMES:
            raise UserError(f"There is no frame {name!r}. Choose from: {', '.join(_FRAMES)}.")
        return _FRAMES[name](self)

    @property
    def verdicts(self) -> Counter[Verdict]:
        return Counter(window.verdict for window in self.windows)

    @property
    def incidents(self) -> list[list[DriftEvent]]:
        """The drift events of each incident, in the order in which the incidents opened."""
        incidents: dict[str, list[DriftEvent]] = {}
        for event in self.events:
            incidents.setdefault(event.incident, []).append(event)
        return list(incidents.values())

    @property
    def doubts(self) -> list[str]:
        """Why a lack of alarms in this result would prove nothing."""
        unjudged = sorted(unjudged_models(self.windows))
        return self.intake.doubts + [f"Most events of the model {model} got no verdict." for model in unjudged]

    @property
    def details(self) -> list[Detail]:
        evidence = (self.evidence[event.id] for event in self.events if event.id in self.evidence)
        statuses = (ModelStatus.of(model, standing) for model, standing in self.standings.items())
        return [*evidence, *self.commands, *self.stability, *self.cohorts, *statuses]

    def write(self, folder: Path | str) -> None:
        """Writes every output but report.html, in place of any that are there."""
        write_folder(Path(folder), self.windows, self.events, self.plans, self.details)


_FRAMES: dict[str, Callable[[Result], pl.DataFrame]] = {
    "windows": lambda result: flat(result.windows, Window),
    "features": lambda result: flat_within(result.windows, Window, "features", ("model", "version", "start")),
    "events": lambda result: flat(result.events, DriftEvent),
    "plans": lambda result: flat(result.plans, Plan),
    "periods": lambda result: flat_within(result.plans, Plan, "periods", ("model", "id")),
    "left_out": lambda result: flat_within(result.plans, Plan, "left_out", ("model", "id")),
    "stability": lambda result: _stability_table(result.stability),
    "performance": lambda result: _performance_table(result.cohorts),
    "bands": lambda result: flat_within(result.cohorts, Cohort, "bands", (*_MONTH, "provisional")),
    "commands": lambda result: flat(result.commands, Applied),
    "notices": lambda result: flat(result.notices, Notice),
}


def write_folder(
    folder: Path, windows: Iterable[object], events: Iterable[DriftEvent], plans: Iterable[Plan], rest: Sequence[Detail]
) -> None:
    write_lines(folder / WINDOWS, windows)
    write_lines(folder / EVENTS, events)
    write_lines(folder / PLANS, plans)
    write_lines(folder / DETAILS, map(details.wrapped, rest))
    _write(folder / STABILITY, [as_csv(_stability_table([each for each in rest if isinstance(each, Stability)]))])
    _write(folder / PERFORMANCE, [as_csv(_performance_table([each for each in rest if isinstance(each, Cohort)]))])


def check_folder(folder: Path, source: Path | None, settings: Settings) -> None:
    """Before any work is done: whether writing a result there would fail, or would destroy an input."""
    seeded = [
        section.file for own in (settings, *settings.models.values()) for section in (own.reference, own.retraining)
    ]
    inputs = {file.resolve() for path in (source, *seeded) if path and path.exists() for file in find(path)}
    written = (folder / name for name in (WINDOWS, EVENTS, PLANS, DETAILS, STABILITY, PERFORMANCE))
    if lost := [file for file in written if file.resolve() in inputs]:
        raise UserError(f"The outputs would overwrite {lost[0]}, which holds events. Choose another folder.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UserError(f"Cannot write to {folder}: {nearest} is not a writable folder. Choose another.")


def write_lines(file: Path, records: Iterable[object]) -> None:
    remaining = iter(records)
    _write(file, iter(lambda: details.ENCODER.encode_lines(islice(remaining, 1000)), b""))


def unlabelled(cohort: Cohort) -> bool:
    """Whether no outcome is known or awaited, in which case its lack of positives is no finding."""
    return not (cohort.positives or cohort.provisional) and cohort.positive_rate is None


def _performance_table(cohorts: Sequence[Cohort]) -> pl.DataFrame:
    labelled = pl.Series([not unlabelled(cohort) for cohort in cohorts], dtype=pl.Boolean)
    return flat(cohorts, Cohort).with_columns(pl.when(labelled).then(pl.col("positives", "provisional")))


def _stability_table(months: Sequence[Stability]) -> pl.DataFrame:
    table = flat_within(months, Stability, "columns", (*_MONTH, "until"))
    return table.select(pl.exclude("until"), "until")


def _write(file: Path, parts: Iterable[bytes]) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as stream:
            stream.writelines(parts)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}. Choose another folder.") from None
