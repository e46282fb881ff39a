"""Says what can and cannot be seen of a model's scores."""

from streamdrift.drift.blame.words import percent
from streamdrift.outputs import Detectable, Sensitivity

_TIMES = {1: "an hour", 24: "a day", 72: "three days"}


def heading(sensitivity: Sensitivity, at_best: bool = False) -> str:
    stands_out = "could stand out, if nothing else ever moved" if at_best else "stands out"
    return f"At a flag rate of {percent(sensitivity.flag_rate)}, this is the smallest change in it that {stands_out}:"


def lines(sensitivity: Sensitivity) -> list[str]:
    """One for each length of time, and then what to bear in mind."""
    said = [f"In {_TIMES[each.hours]}: {_change(each)}." for each in sensitivity.detectable]
    said.append("A change must also last for three windows to raise an alarm, or for two if it is vast.")
    return [*said, blind] if (blind := blindness(sensitivity)) else said


def blindness(sensitivity: Sensitivity) -> str | None:
    said = []
    if sensitivity.detectable and sensitivity.detectable[-1].fall is None:
        said.append("Even a stop of all flagging would not be seen, as flags are too rare or too erratic.")
    if names := sensitivity.blind:
        signals = f"Signal {names[0]} is" if len(names) == 1 else f"Signals {', '.join(names)} are"
        said.append(f"{signals} blind: a shift of all scores by half a standard deviation would not show there.")
    return " ".join(said) or None


def _change(each: Detectable) -> str:
    rise = "no rise" if each.rise is None else f"a rise to {each.rise:,.1f} times as many"
    if each.fall is None:
        return f"{rise}, but no fall" if each.rise else "none"
    return f"{rise}, or a fall by {1 - each.fall:.0%}"
