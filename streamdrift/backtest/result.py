"""All that a replay found, and the files that it is written to."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from streamdrift.advice.window_sizes import unjudged_models
from streamdrift.config import Settings
from streamdrift.errors import UserError
from streamdrift.files.formats import OUTPUTS, find
from streamdrift.files.intake import Intake
from streamdrift.outputs import DriftEvent, Evidence, Notice, Standing, Verdict, Window
from streamdrift.outputs.plans import Plan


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

    def __repr__(self) -> str:
        counts = f"{len(self.windows)} windows, {len(self.events)} events, {len(self.plans)} plans"
        return f"<Result of {self.source}: {counts}, {len(self.notices)} notices>"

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
        intake, unjudged = self.intake, sorted(unjudged_models(self.windows))
        doubts = [f"{intake.rejected + intake.late:,} of {intake.records:,} records were rejected or late."]
        return doubts * intake.doubtful + [f"Most events of the model {model} got no verdict." for model in unjudged]

    def write(self, folder: Path | str) -> None:
        """Writes windows.jsonl, events.jsonl and plans.jsonl, in place of any that are there."""
        outputs: list[Iterable[object]] = [self.windows, self.events, self.plans]
        for name, records in zip(OUTPUTS, outputs, strict=True):
            write_lines(Path(folder, name), records)


def check_folder(folder: Path, source: Path, settings: Settings) -> None:
    """Before any work is done: whether writing a result there would fail, or would destroy an input."""
    seeded = [
        section.file for own in (settings, *settings.models.values()) for section in (own.reference, own.retraining)
    ]
    inputs = {file.resolve() for path in (source, *seeded) if path and path.exists() for file in find(path)}
    if lost := [folder / name for name in OUTPUTS if (folder / name).resolve() in inputs]:
        raise UserError(f"The outputs would overwrite {lost[0]}, which holds events. Choose another folder.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UserError(f"Cannot write to {folder}: {nearest} is not a writable folder. Choose another.")


def write_lines(file: Path, records: Iterable[object]) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(msgspec.json.Encoder().encode_lines(records))
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}. Choose another folder.") from None
