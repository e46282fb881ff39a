"""What a report's terms mean, and how its figures are written."""

from streamdrift.outputs import Verdict
from streamdrift.signals import SIGNALS, SignalSpec

VERDICTS = {
    Verdict.REFERENCE: "still learning what is normal",
    Verdict.INSUFFICIENT: "too few events to tell",
    Verdict.STABLE: "within normal variation",
    Verdict.VIRTUAL: "something moved, with no sign of harm",
    Verdict.SUSPECTED: "alarm: the model's behaviour changed",
    Verdict.CONFIRMED: "alarm: labels show that it got worse",
}
FIGURES = {"auc": "AUC", "precision": "Precision", "recall": "Recall"}


def signal(name: str) -> SignalSpec:
    return SIGNALS.get(name, SignalSpec(name, ""))


def signal_order(name: str) -> int:
    return [*SIGNALS, name].index(name)


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}" if number == 1 else f"{number:,} {thing}s"


def figure(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.3g}"
