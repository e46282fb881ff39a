"""Prints figures, each ratio beside its target."""

from statistics import median


def show(name: str, figure: object) -> None:
    print(f"  {name:<40}{figure}", flush=True)


def at_least(name: str, rounds: list[float], target: float) -> bool:
    return _against(name, rounds, f"at least {target:g}", median(rounds) >= target)


def under(name: str, rounds: list[float], target: float) -> bool:
    return _against(name, rounds, f"under {target:g}", median(rounds) < target)


def _against(name: str, rounds: list[float], target: str, met: bool) -> bool:
    spread = f" ({min(rounds):.2f} to {max(rounds):.2f})" * (len(rounds) > 1)
    show(name, f"{median(rounds):.2f}{spread}; target {target}: {'met' if met else 'MISSED'}")
    return met
