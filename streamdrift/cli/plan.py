"""`streamdrift plan`."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from streamdrift.cli.options import Config, Overrides
from streamdrift.errors import UserError
from streamdrift.times import NO_TIME, spoken

_WHY = {
    "broken_feature": "{} was null or stuck",
    "expected": "a change was expected",
    "label_outage": "their labels were lost",
    "awaiting_labels": "too few of their labels have come; see fields.label_time and labels.maturity",
}


def plan(
    file: Annotated[Path, typer.Argument(help="Events with times, labels and features. Scores are optional.")],
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write each row's id, time and weight here, as CSV.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model, if the file has several.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="Plan for the first period from this time, not the last event.")
    ] = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Print the next retraining plan for a labelled history."""
    from streamdrift.backtest.planning import next_plan, survey, write_weights
    from streamdrift.config import load
    from streamdrift.files.inputs import Input
    from streamdrift.ingest.instants import instants

    source = Input(file, load(config, overrides or ()), scored=False)
    extent, skipped = survey(source, model)
    for note in source.notes + [f"Rows left out: {count:,}, as {reason.advice}." for reason, count in skipped.items()]:
        typer.echo(note, err=True)
    zone = source.settings.model(extent.model).window.timezone
    if (time := extent.last + 1 if start is None else int(instants([start], zone)[0])) <= NO_TIME:
        raise UserError(f"--start {start} is not a time. Write it as 2026-03-01 or 2026-03-01T00:00:00Z.")
    made = next_plan(source, extent, time)
    for gap in made.left_out:
        why = _WHY[gap.reason].format(gap.detail)
        typer.echo(f"Events from {spoken(gap.start)} to {spoken(gap.end)} get no weight, as {why}.", err=True)
    if weights and (late := write_weights(source, extent, made, weights)):
        typer.echo(
            f"Positives reported after the plan's start: {late:,}. The weights already allow for them, so train "
            "without those labels, or give a later --start.",
            err=True,
        )
    typer.echo(msgspec.json.format(msgspec.json.encode(made)))
