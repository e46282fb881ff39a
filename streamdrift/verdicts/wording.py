"""The one sentence in a drift event that someone on call can act on."""

from streamdrift.ingest.batch import DEFAULT
from streamdrift.times import instant, spoken
from streamdrift.verdicts.changes import percent
from streamdrift.verdicts.records import Harm, Verdict, Window

_SHARES = {
    "flag_rate": "{} of events are flagged (normally {})",
    "tail_98": "{} of events score above the reference's 98th percentile (normally {})",
    "tail_99_5": "{} of events score above the reference's 99.5th percentile (normally {})",
    "tail_99_9": "{} of events score above the reference's 99.9th percentile (normally {})",
    "margin_density": "{} of events score near the cutoff (normally {})",
}
_TELLING = "flag_rate", "score_mean", *list(_SHARES)[1:], "score_spread"  # the plainest first


def drifting(window: Window, since: int, in_service: bool = True) -> str:
    name, start = subject(window), spoken(instant(since))
    if window.labels and window.labels.harm:
        gone = "" if in_service else ", which is no longer in service,"
        return f"Labels confirm that {name}{gone} got worse: {_harm(window.labels.harm)}{_blame(window)}."
    if window.verdict == Verdict.SUSPECTED:
        return f"The behaviour of {name} has changed since {start}: {_scores(window)}."
    if window.rests_on_labels:
        return f"The scores of {name} have changed since {start}, but labels show no harm{_blame(window)}."
    moved = _feature(window) or "a classifier can tell them from the reference's"
    return f"The inputs of {name} have changed since {start}, but its scores have not: {moved}."


def recovered(window: Window, was: Verdict) -> str:
    if was == Verdict.CONFIRMED:
        return f"Labels no longer show harm to {subject(window)}, and its scores are within their normal range."
    return f"The inputs and scores of {subject(window)} are back within their normal range."


def retired(window: Window) -> str:
    return f"The incident is closed, as {subject(window)} is no longer in service."


def relearning(window: Window) -> str:
    return f"The incident is closed, as {subject(window)} has been given a new reference."


def subject(window: Window) -> str:
    model = "the model" if window.model == DEFAULT else f"model {window.model}"
    return model if window.version == DEFAULT else f"version {window.version} of {model}"


def _harm(harm: Harm) -> str:
    when = f"from {spoken(harm.start)} to {spoken(harm.end)}"
    if harm.kind == "missed":
        age = "" if harm.mature else " by now"
        return f"{when} it missed {harm.observed:.0f} positives, where {harm.expected:.0f} were to be expected{age}"
    if harm.kind == "precision":
        return f"{when} its precision was {percent(harm.observed)}, against an expected {percent(harm.expected)}"
    figure = "AUC" if harm.kind == "auc" else "log loss"
    return f"{when} its {figure} was {harm.observed:.3g}, against an expected {harm.expected:.3g}"


def _scores(window: Window) -> str:
    exceeded = {name: signal for name, signal in window.signals.items() if signal.exceeded}
    for name in _TELLING:
        if (signal := exceeded.get(name)) and signal.observed is not None and signal.expected is not None:
            return _statistic(name, signal.observed, signal.expected) + _segment(window) + _blame(window)
    if "score_ties" in exceeded:
        return f"{percent(exceeded['score_ties'].value)} of events have one and the same score{_blame(window)}"
    if window.segments and not exceeded.keys() - {"domain_auc"}:
        top = window.segments[0]
        return f'in segment "{top.name}", {_statistic(top.signal, top.observed, top.expected)}{_blame(window)}'
    for name, title in (("score_kl", "the divergence of its scores"), ("margin_density", "the change in its margin")):
        if signal := exceeded.get(name):
            return f"{title} is {signal.value:.2g} (threshold {signal.threshold:.2g}){_segment(window)}{_blame(window)}"
    return _feature(window) or "its scores are unlike the reference's"


def _statistic(name: str, observed: float, expected: float) -> str:
    if name == "score_mean":
        way = "up" if observed > expected else "down"
        return f"scores moved {way}, to a mean percentile of {100 * observed:.0f} (normally {100 * expected:.0f})"
    if name == "score_spread":
        change = (observed / expected) ** 0.5 - 1
        return f"the ranks of scores are spread {abs(change):.0%} {'more' if change > 0 else 'less'} widely"
    return _SHARES[name].format(percent(observed), percent(expected))


def _segment(window: Window) -> str:
    return f', most of all in segment "{window.segments[0].name}"' if window.segments else ""


def _blame(window: Window) -> str:
    return f"; {feature}" if (feature := _feature(window)) else ""


def _feature(window: Window) -> str | None:
    if not window.features:
        return None
    top, others = window.features[0], len(window.features) - 1
    more = f", and {others} more {'feature' if others == 1 else 'features'} moved" if others else ""
    return f"feature {top.name} {top.detail}{more}"
