"""The one sentence in a drift event that someone on call can act on."""

from streamdrift.drift.changes import percent
from streamdrift.ingest.batch import DEFAULT
from streamdrift.outputs import Harm, Severity, Verdict, Window
from streamdrift.times import instant, spoken

_SHARES = {
    "flag_rate": "{} of events are flagged (normally {})",
    "tail_98": "{} of events score above the reference's 98th percentile (normally {})",
    "tail_99_5": "{} of events score above the reference's 99.5th percentile (normally {})",
    "tail_99_9": "{} of events score above the reference's 99.9th percentile (normally {})",
    "margin_density": "{} of events score near the cutoff (normally {})",
}
_TELLING = "flag_rate", "score_mean", *list(_SHARES)[1:], "score_spread", "score_kl"  # the plainest first


def drifting(window: Window, since: int, level: Severity) -> str:
    name, start = subject(window), spoken(instant(since))
    if window.labels and window.labels.harm:
        gone = "" if level == "page" else ", which is no longer in service,"
        return f"Labels confirm that {name}{gone} got worse: {_harm(window.labels.harm)}{_blame(window)}."
    if window.verdict == Verdict.SUSPECTED:
        return f"The behaviour of {name} has changed since {start}: {_scores(window, level)}."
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


def _scores(window: Window, level: Severity) -> str:
    signals, where = window.signals, _segment(window) + _blame(window)
    if (ties := signals.get("score_ties")) and ties.exceeded:
        return f"{percent(ties.value)} of events have one and the same score{_blame(window)}"
    if (disagreement := signals.get("score_disagreement")) and disagreement.exceeded and not window.features:
        return f"its scores {'run against' if disagreement.value > 1.4 else 'have ceased to follow'} the features"
    moved = [name for name in _TELLING if name in signals and signals[name].exceeded]
    if level == "page" and "flag_rate" in signals:  # that is why it pages
        moved = ["flag_rate"]
    if not moved and window.segments:
        top = window.segments[0]
        return f'in segment "{top.name}", {_statistic(top.signal, top.observed, top.expected)}{_blame(window)}'
    # A finding holds through windows that are under their thresholds.
    moved += [name for name in _TELLING if name in signals and signals[name].value > 0.7 * signals[name].threshold]
    if not moved:
        return _feature(window) or "its scores are unlike the reference's"
    found = signals[moved[0]]
    if found.observed is None or found.expected is None:
        title = "the divergence of its scores" if moved[0] == "score_kl" else "the change in its margin density"
        return f"{title} is {found.value:.2g} (threshold {found.threshold:.2g}){where}"
    return _statistic(moved[0], found.observed, found.expected) + where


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
