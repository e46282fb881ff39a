"""Runs the replays of a sweep side by side."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from typing import Generic, TypeVar

from streamdrift.backtest.parallel.workers import Worker

Trial = TypeVar("Trial")
Outcome = TypeVar("Outcome")


class _Runner(Generic[Trial, Outcome]):
    """What a worker holds."""

    def __init__(self, function: Callable[[Trial], Outcome]) -> None:
        self._function = function

    def run(self, trial: Trial) -> Outcome:
        return self._function(trial)


def side_by_side(
    trials: Sequence[Trial], here: Callable[[Trial], Outcome], elsewhere: Callable[[Trial], Outcome], cores: int
) -> list[Outcome]:
    """The outcome of each trial, or the error of the first that fails, as if they had been run in turn.

    This process takes trials too, with `here`, and so never waits for a worker to start.
    """
    outcomes = [Future[Outcome]() for _ in trials]
    waiting = deque(zip(trials, outcomes, strict=True))

    def take_turns(run: Callable[[Trial], Outcome]) -> None:
        with suppress(IndexError):
            while True:
                trial, outcome = waiting.popleft()
                try:
                    outcome.set_result(run(trial))
                except Exception as error:
                    waiting.clear()
                    outcome.set_exception(error)

    def employ(worker: Worker) -> None:
        worker.ready.result()  # one that cannot start leaves its turns to the others
        take_turns(lambda trial: worker.call(_Runner.run, trial).result())

    with ThreadPoolExecutor(cores) as threads, ExitStack() as workers:
        for _ in range(min(cores, len(trials)) - 1):
            with suppress(OSError):
                threads.submit(employ, workers.enter_context(closing(Worker(_Runner, elsewhere))))
        take_turns(here)
        return [outcome.result() for outcome in outcomes]
