"""What `streamdrift replay` does with a file: one replay or a sweep, with its files and what it prints."""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from streamdrift.backtest.parallel import workers
from streamdrift.backtest.parallel.trials import side_by_side
from streamdrift.backtest.replaying import replay, without_plans
from streamdrift.backtest.result import Result, check_folder, write_lines
from streamdrift.backtest.sweep import Known, Outcome, outcome, unknown_models, warnings
from streamdrift.cli.parser import FAIL_ON
from streamdrift.cli.summary import print_result, print_sweep, print_sweep_warnings
from streamdrift.cli.terminal import progress, remark, say
from streamdrift.config import Settings
from streamdrift.errors import UserError
from streamdrift.files.formats import SWEEP

Trial = tuple[list[str], Settings]  # the overrides that a sweep varies, and the settings with them
_PRIVATE = "/dev/stdin", "/dev/fd/", "/proc/self/"  # such a path would mean another file to a worker


@dataclass(frozen=True)
class Replays:
    """The input and the output folder of one command."""

    source: Path
    labels: Path | None
    known: list[Known] | None
    out: Path | None

    def once(self, settings: Settings, fail_on: str | None) -> None:
        print_result(result := self._replay(settings, self.out, "", workers.cores()))
        if self.known is not None:
            say()
            print_sweep([outcome([], result, self.known)])
            for text in unknown_models(result, self.known):
                say(f"Warning: {text}", "yellow")
        if self.out:
            say()
            counts = f"windows ({len(result.windows):,}), events ({len(result.events):,})"
            say(f"Wrote report.html, {counts} and plans ({len(result.plans):,}) to {self.out}.")
        if fail_on:
            _gate(result, fail_on)

    def sweep(self, trials: list[Trial]) -> None:
        cores = 1 if any(str(path).startswith(_PRIVATE) for path in (self.source, self.labels)) else workers.cores()
        run = partial(self._trial, cores=max(1, cores // len(trials)))
        ends = side_by_side(trials, partial(run, shown=True), partial(run, shown=False), cores)
        print_sweep(outcomes := [each for each, _ in ends])
        print_sweep_warnings(ends)
        if self.out:
            write_lines(self.out / SWEEP, outcomes)
            say(f"Wrote {SWEEP}, and a folder for each replay, to {self.out}.")

    def _trial(self, trial: Trial, cores: int, shown: bool) -> tuple[Outcome, list[str]]:
        """Its outcome and its warnings. Only one process can show its progress."""
        varied, settings = trial
        out = self.out and self.out / quote(",".join(varied), safe="=,")[:250]
        result = self._replay(settings, out, f"{' '.join(varied)}: " if shown else None, cores)
        return outcome(varied, result, self.known), warnings(result, self.known)

    def _replay(self, settings: Settings, out: Path | None, label: str | None, cores: int) -> Result:
        if out:
            for given in filter(None, (self.source, self.labels)):
                check_folder(out, given, settings)
        with progress(label) as on_progress:
            settings = settings if out else without_plans(settings)
            result = replay(self.source, settings, on_progress, remark, self.labels, cores)
        if out:
            from streamdrift.report.page import write_report

            result.write(out)
            write_report(result, out)
        return result


def _gate(result: Result, fail_on: str) -> None:
    """A pipeline must not pass because nothing could be judged."""
    if any(window.verdict.value in FAIL_ON[FAIL_ON.index(fail_on) :] for window in result.windows):
        sys.exit(1)
    if result.doubts:
        raise UserError(f"--fail-on {fail_on} can neither pass nor fail. {' '.join(result.doubts)}")
