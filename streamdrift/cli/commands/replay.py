"""`streamdrift replay`."""

from pathlib import Path

from streamdrift.cli.commands.record import on_disk
from streamdrift.cli.importing import importing_quickly
from streamdrift.config import load
from streamdrift.config.sweeps import variations
from streamdrift.errors import UserError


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
    with importing_quickly():
        from streamdrift.backtest.sweep import read_known
        from streamdrift.cli.backtests import Replays
        from streamdrift.cli.heap import reuse_large_blocks

    reuse_large_blocks()
    known = read_known(incidents, trials[0][1]) if incidents else None
    with on_disk(source, config, overrides) as file:
        replays = Replays(file, labels, known, out)
        if sweep:
            replays.sweep(trials)
        else:
            replays.once(trials[0][1], fail_on)
