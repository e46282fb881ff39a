"""One pass of the engine over some input, gathering what it says."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from streamdrift.backtest.result import Result
from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.model_windows import Output
from streamdrift.engine.local import ONLY, Judging, Local
from streamdrift.engine.losses import RunDecisions, SetAsideIndex
from streamdrift.engine.messages import Source
from streamdrift.files.chunks import Decoded
from streamdrift.files.intake import Intake
from streamdrift.ingest.reasons import Reason
from streamdrift.outputs import DriftEvent, Evidence, Notice, Window
from streamdrift.outputs.monthly import Cohort, Stability
from streamdrift.outputs.operations import Applied
from streamdrift.outputs.plans import Plan

T = TypeVar("T")
Monthly = TypeVar("Monthly", Stability, Cohort)
_NAMED = 10  # models in a note


class Run:
    """The engine, with all that it has said so far and an account of its input."""

    def __init__(
        self,
        settings: Settings,
        bootstrap: BootstrapData,
        where: Callable[[int], str],
        sources: Sequence[Source] = (ONLY,),
        live: RunDecisions | None = None,
        judge: Judging | None = None,
    ) -> None:
        """`where` turns a record's place into words. `live` is what `run` decided about these records."""
        self.settings = settings
        self.engine = Local(settings, bootstrap, sources, judge)
        live = live or RunDecisions()
        self._set_aside, self._judged = SetAsideIndex(live.set_aside), live.judged
        self.intake = Intake([], sum(not source.labels for source in sources))
        self._where = where
        self._outputs: list[Output] = []

    def add(self, decoded: Decoded, source: Source = ONLY) -> None:
        origin = decoded.chunk.origin
        set_aside = self._set_aside.reasons(source, decoded.batch, origin[2]) if origin else None
        reasons = self.engine.add(decoded.batch, source, set_aside)
        if source.labels:
            self.intake.label_records += Counter({Reason(at): int(n) for at, n in enumerate(np.bincount(reasons))})
        else:
            self.intake.fields = self.intake.fields or decoded.rows.seen()
            self.intake.sample(decoded, reasons, self._where)
        self._outputs += self.engine.advance()

    def finish(self, name: str) -> Result:
        self._outputs += self.engine.finish(self._judged)
        self.intake.outcomes = self.engine.outcomes
        notes = self._count_labels()
        return Result(
            name,
            self.settings,
            sorted(self._all(Window), key=lambda window: (window.start, window.model, window.version)),
            sorted(self._all(DriftEvent), key=lambda event: (event.time, event.model)),
            sorted(self._all(Plan), key=lambda plan: (plan.start, plan.model)),
            {evidence.event: evidence for evidence in self._all(Evidence)},
            sorted(self._all(Notice), key=lambda notice: notice.model),
            {status.model: status.standing for status in self.engine.judge.status()},
            self.intake,
            sorted(self._all(Applied), key=lambda answer: (answer.time, answer.command.model)),
            self._latest(Stability),
            self._latest(Cohort),
        ).noting(notes)

    def _count_labels(self) -> list[str]:
        """Adds what became of them to the intake, and returns any note that the counts need."""
        by_model, totals = self.engine.judge.labels, self.intake.labels
        for (_, outcome), count in sorted(by_model.items()):
            totals[outcome] += count
        models = sorted({model for model, _ in by_model})
        if len(models) < 2 or totals.total() <= self.intake.label_records[Reason.NONE]:
            return []
        # Each model counts the others' labels as unmatched, so the sum would pass for a fault in the ids.
        del totals["unmatched"]
        joined = ", ".join(f"{model} {by_model[model, 'joined']:,}" for model in models[:_NAMED])
        more = f", and those of {len(models) - _NAMED:,} more" if len(models) > _NAMED else ""
        return [f"A label that names no model is offered to each. Those joined, by model: {joined}{more}."]

    def _latest(self, kind: type[Monthly]) -> list[Monthly]:
        months = {(each.model, each.version, each.month): each for each in self._all(kind)}
        return [months[key] for key in sorted(months)]

    def _all(self, kind: type[T]) -> list[T]:
        return [output for output in self._outputs if isinstance(output, kind)]
