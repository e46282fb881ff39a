"""Figures and conditions, as they are written in a sentence."""

from collections.abc import Sequence

from streamdrift.outputs.slices import Condition

_VAST = 1e38  # events are kept in single precision, in which all larger numbers are soon one


def percent(share: float) -> str:
    """To two digits, and never 0% or 100% of what is only near that."""
    if 0.995 <= share < 1:
        return f"{min(100 * share, 99.9):.1f}%"
    if 0 < share < 1e-5:
        return "under 0.001%"
    return f"{100 * share:.0f}%" if share >= 0.0995 else f"{100 * share:.2g}%"


def sampled_percent(share: float) -> str:
    """For a share that is known from a few thousand events."""
    if 0 < share < 0.001:
        return "under 0.1%"
    return percent(share)


def number(value: float) -> str:
    """As someone would write it, with commas from five digits on."""
    if abs(value) > _VAST:
        return f"{'over ' if value > 0 else 'under -'}{_VAST:g}"
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0.0:g}"
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:g}"


def apart(first: float, second: float, form: str, digits: int) -> tuple[str, str]:
    """Two figures that a verb compares, with more digits where they would read alike. `form` has a place for those."""
    for precision in range(digits, digits + 6):
        pair = format(first, form.format(precision)), format(second, form.format(precision))
        if pair[0] != pair[1] or first == second:
            break
    return pair


def in_share(observed: str, expected: str) -> str:
    return f"in {observed} of events (normally {expected})"


def predicate(conditions: Sequence[Condition]) -> str:
    """What follows a feature's name, such as "is above 2". The conditions are all on that feature."""
    return f"is {' and '.join(map(_test, conditions))}"


def _test(condition: Condition) -> str:
    if condition.above is not None:
        return f"above {number(condition.above)}"
    if condition.below is not None:
        return f"below {number(condition.below)}"
    if condition.equals is None:
        return "missing" if condition.missing else "present"
    return condition.equals if isinstance(condition.equals, str) else number(condition.equals)
