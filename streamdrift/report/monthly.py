"""A model's monthly evidence, laid out as tables."""

from datetime import datetime
from typing import NamedTuple

from streamdrift.outputs.monthly import Cohort, ColumnStability, Stability
from streamdrift.report.history import ModelHistory

WATCH, LOOK = 0.1, 0.25  # by convention, a PSI under the first is stable, and one over the second calls for a look
_SIDE_BY_SIDE = 13  # months, which is as many as fit a printed page


class StabilityTable(NamedTuple):
    """A row for the score and for each feature, with a cell for each month in which it was measured."""

    months: list[str]
    until: datetime  # of the last month
    rows: dict[str, list[ColumnStability | None]]


class VersionMonths(NamedTuple):
    """One version's months, in order."""

    version: str
    stability: list[StabilityTable]
    cohorts: list[Cohort]


def by_version(model: ModelHistory) -> list[VersionMonths]:
    """In the order in which the versions came."""
    keys = sorted(model.stability.keys() | model.cohorts.keys(), key=lambda key: key[::-1])
    found = []
    for version in dict.fromkeys(version for version, _ in keys):
        own = [key for key in keys if key[0] == version]
        months = [model.stability[key] for key in own if key in model.stability]
        tables = [_table(months[at : at + _SIDE_BY_SIDE]) for at in range(0, len(months), _SIDE_BY_SIDE)]
        found.append(VersionMonths(version, tables, [model.cohorts[key] for key in own if key in model.cohorts]))
    return found


def grade(cell: ColumnStability) -> str:
    """A month of few events can pass the conventional levels by sampling alone."""
    if cell.psi < WATCH:
        return "steady"
    if cell.psi <= cell.bound:
        return "chance"
    return "look" if cell.psi > LOOK else "watch"


def _table(months: list[Stability]) -> StabilityTable:
    cells = [{cell.column: cell for cell in month.columns} for month in months]
    names = sorted({name for own in cells for name in own}, key=lambda name: (name != "score", name))
    rows = {name: [own.get(name) for own in cells] for name in names}
    return StabilityTable([month.month for month in months], months[-1].until, rows)
