"""`streamdrift replay`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from streamdrift.cli.commands.record import on_disk
from streamdrift.cli.parser import FAIL_ON
from streamdrift.cli.terminal import progress, remark, say
from streamdrift.config import load
from streamdrift.config.sweeps import variations
from streamdrift.errors import UserError

if TYPE_CHECKING:
    from streamdrift.backtest.result import Result
    from streamdrift.config import Settings


def replay(
    source: Path,
    out: Path | None,
    labels: Path | None,
    fail_on: str | None,
    sweep: list[str],
    incidents: Path | None,
    config: Path | None,
    overrides: list[str],
) -> None:
    if sweep and fail_on:
        raise UserError("--fail-on judges one replay, and --sweep makes several. Give one of them.")
    trials = [(varied, load(config, [*overrides, *varied])) for varied in variations(sweep)]
    from streamdrift.backtest.sweep import outcome, read_known
    from streamdrift.cli.summary import print_result, print_sweep

    if sweep:
        with on_disk(source, config, overrides) as file:
            return _sweep(file, labels, trials, incidents, out)
    ((_, settings),) = trials
    known = read_known(incidents, settings) if incidents else None
    with on_disk(source, config, overrides) as file:
        result = _replay(file, labels, settings, out)
    print_result(result)
    if known is not None:
        say()
        print_sweep([outcome([], result, known)])
    if out:
        say()
        counts = f"windows ({len(result.windows):,}), events ({len(result.events):,}) and plans ({len(result.plans):,})"
        say(f"Wrote report.html, {counts} to {out}.")
    if fail_on:
        _gate(result, fail_on)


def _replay(source: Path, labels: Path | None, settings: "Settings", out: Path | None, label: str = "") -> "Result":
    from streamdrift.backtest.replaying import replay, without_plans
    from streamdrift.backtest.result import check_folder

    if out:
        for given in filter(None, (source, labels)):
            check_folder(out, given, settings)
    with progress(label) as on_progress:
        result = replay(source, settings if out else without_plans(settings), on_progress, remark, labels)
    if out:
        from streamdrift.report.page import write_report

        result.write(out)
        write_report(result, out)
    return result


def _sweep(
    source: Path,
    labels: Path | None,
    trials: list[tuple[list[str], "Settings"]],
    incidents: Path | None,
    out: Path | None,
) -> None:
    from streamdrift.backtest.result import write_lines
    from streamdrift.backtest.sweep import outcome, read_known
    from streamdrift.cli.summary import print_sweep
    from streamdrift.files.formats import SWEEP

    known = read_known(incidents, trials[0][1]) if incidents else None
    outcomes, warnings = [], []
    for varied, settings in trials:
        label = " ".join(varied)
        result = _replay(source, labels, settings, out and out / quote(",".join(varied), safe="=,")[:250], f"{label}: ")
        outcomes.append(outcome(varied, result, known))
        warnings += [f"Warning: {label}: {doubt}" for doubt in result.doubts]
    print_sweep(outcomes)
    for warning in warnings:
        say(warning, "yellow")
    if out:
        write_lines(out / SWEEP, outcomes)
        say(f"Wrote {SWEEP}, and a folder for each replay, to {out}.")


def _gate(result: "Result", fail_on: str) -> None:
    """A pipeline must not pass because nothing could be judged."""
    failing = FAIL_ON[FAIL_ON.index(fail_on) :]
    if any(window.verdict.value in failing for window in result.windows):
        sys.exit(1)
    if result.doubts:
        raise UserError(f"--fail-on {fail_on} can neither pass nor fail. {' '.join(result.doubts)}")
