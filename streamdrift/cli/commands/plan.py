"""`streamdrift plan`."""

from pathlib import Path

from streamdrift.cli.options import moment
from streamdrift.cli.terminal import remark, say_json
from streamdrift.config import load
from streamdrift.times import spoken

_WHY = {
    "broken_feature": "{} was null or stuck",
    "expected": "a change was expected",
    "label_outage": "their labels were lost",
    "awaiting_labels": "too few of their labels have come; see fields.label_time and labels.maturity",
}


def plan(
    file: Path, weights: Path | None, model: str | None, start: str | None, config: Path | None, overrides: list[str]
) -> None:
    settings = load(config, overrides)
    import msgspec

    from streamdrift.backtest.planning import next_plan, survey, write_weights
    from streamdrift.files.inputs import Input

    source = Input(file, settings, scored=False)
    extent, skipped = survey(source, model)
    for note in source.notes + [f"Rows left out: {count:,}, as {reason.advice}." for reason, count in skipped.items()]:
        remark(note)
    zone = source.settings.model(extent.model).window.timezone
    made = next_plan(source, extent, extent.last + 1 if start is None else moment(start, zone))
    for gap in made.left_out:
        why = _WHY[gap.reason].format(gap.detail)
        remark(f"Events from {spoken(gap.start)} to {spoken(gap.end)} get no weight, as {why}.")
    if weights and (late := write_weights(source, extent, made, weights)):
        remark(
            f"Positives reported after the plan's start: {late:,}. The weights already allow for them, so train "
            "without those labels, or give a later --start."
        )
    say_json(msgspec.json.format(msgspec.json.encode(made)))
