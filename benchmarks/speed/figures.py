"""Prints figures, each ratio beside its target."""

from collections.abc import Sequence
from statistics import median

from benchmarks.speed.processes import Cost


def show(name: str, figure: object) -> None:
    print(f"  {name:<48}{figure}", flush=True)


def speeds(own: Sequence[Cost], others: Sequence[Cost]) -> list[float]:
    """How many times as fast `own` was in each round. One who ran only once stands for every round."""
    return [mine.rate / others[at % len(others)].rate for at, mine in enumerate(own)]


def at_least(name: str, rounds: list[float], target: float) -> bool:
    return _against(name, rounds, f"at least {target:.3g}", median(rounds) >= target)


def at_most(name: str, rounds: list[float], target: float) -> bool:
    return _against(name, rounds, f"at most {target:.3g}", median(rounds) <= target)


def under(name: str, rounds: list[float], target: float) -> bool:
    return _against(name, rounds, f"under {target:.3g}", median(rounds) < target)


def _against(name: str, rounds: list[float], target: str, met: bool) -> bool:
    spread = f" ({min(rounds):.2f} to {max(rounds):.2f})" * (len(rounds) > 1)
    show(name, f"{median(rounds):.2f}{spread}; target {target}: {'met' if met else 'MISSED'}")
    return met
