"""The one sentence in a drift event that someone on call can act on."""

from collections.abc import Sequence

from streamdrift.drift.blame.changes import number, percent, sampled_percent
from streamdrift.drift.findings import Cause
from streamdrift.incidents.verdict import Judgement
from streamdrift.ingest.batch import DEFAULT
from streamdrift.outputs import Breach, Harm, Verdict, Window
from streamdrift.outputs.slices import Condition, Slice
from streamdrift.signals import SIGNALS, TAILS
from streamdrift.times import instant, spoken

_PLAINEST_FIRST = "flag_rate", "flag_shortfall", "score_mean", *TAILS, "margin_density", "score_spread", "score_kl"
_INVERTED = 1.4  # a disagreement from which the correlation has not just gone, but turned round


def drifting(window: Window, judgement: Judgement, pages: bool, new: Sequence[Cause], worse: bool) -> str:
    """`new` holds the causes that have begun since the incident's last event."""
    name, start = subject(window), spoken(instant(judgement.since))
    harm = window.labels.harm if window.labels else None
    if new:
        known = "labels have confirmed harm" if harm else f"it has been suspected since {start}"
        again = spoken(instant(min(cause.since for cause in new)))
        return f"Something new has happened to {name} since {again}: {_suspicion(window, new, worse)}; {known}."
    if harm and worse:
        return f"The behaviour of {name}, for which labels have confirmed harm, has changed further: {_scores(window)}."
    if harm:
        gone = "" if pages or window.shadow else ", which is no longer in service,"
        return f"Labels confirm that {name}{gone} got worse: {_harm(harm)}{_blame(window)}."
    if window.verdict == Verdict.SUSPECTED:
        what = _suspicion(window, judgement.causes, pages)
        if {cause.kind for cause in judgement.causes} == {"broken"}:
            return f"An input of {name} has been broken since {start}: {what}."
        return f"The behaviour of {name} has changed {'further ' if worse else ''}since {start}: {what}."
    if window.rests_on_labels:
        return f"The behaviour of {name} has changed since {start}, but labels show no harm{_blame(window)}."
    if window.expected and not window.burst:
        return f"The behaviour of {name} has changed since {start}, in a stretch in which a change was expected."
    if window.burst and not window.features:
        return (
            f"One entity made {window.burst:,} of the {window.events:,} events of {name} in the window from {start}; "
            "it is counted once."
        )
    moved = _feature(window) or "a classifier can tell them from the reference's"
    return f"The inputs of {name} have changed since {start}, but its scores are as expected: {moved}."


def recovered(window: Window, was: Verdict) -> str:
    if was == Verdict.CONFIRMED:
        return f"Labels no longer show harm to {subject(window)}, and its scores are within their normal range."
    return f"The inputs and scores of {subject(window)} are back within their normal range."


def accepted(window: Window) -> str:
    return f"The change in {subject(window)} has lasted for days with no sign of harm, and is now taken as normal."


def accepted_by(window: Window, operator: str) -> str:
    return f"The incident is closed, as {operator} has accepted the behaviour of {subject(window)} as normal."


def within_limits(window: Window) -> str:
    return f"The last 24 hours of {subject(window)} are back within their limits."


def retired(window: Window) -> str:
    return f"The incident is closed, as {subject(window)} is no longer in service."


def relearning(window: Window) -> str:
    return f"The incident is closed, as {subject(window)} has been given a new reference."


def subject(window: Window) -> str:
    model = "the model" if window.model == DEFAULT else f"model {window.model}"
    return (
        model
        if window.version == DEFAULT
        else f"{'shadow ' if window.shadow else ''}version {window.version} of {model}"
    )


def slice_words(found: Slice) -> str:
    """Such as "channel is app and amount is above 900: 21% of events, normally 0.4%"."""
    names = dict.fromkeys(condition.feature for condition in found.where)
    where = (f"{name} is {' and '.join(_test(c) for c in found.where if c.feature == name)}" for name in names)
    share, usual = sampled_percent(found.share), sampled_percent(found.expected_share)
    return f"{' and '.join(where)}: {share} of events, normally {usual}"


def _test(condition: Condition) -> str:
    if condition.above is not None:
        return f"above {number(condition.above)}"
    if condition.below is not None:
        return f"below {number(condition.below)}"
    if condition.equals is None:
        return "missing" if condition.missing else "present"
    return condition.equals if isinstance(condition.equals, str) else number(condition.equals)


def _suspicion(window: Window, causes: Sequence[Cause], by_flag_rate: bool) -> str:
    kinds = {cause.kind for cause in causes}
    if breaches := [
        each for each in window.breaches if any(c.kind == "limit" and c.name == each.figure for c in causes)
    ]:
        return _breach(breaches[0]) + _blame(window)
    if "scores" in kinds or (by_flag_rate and _is_exceeded(window, "flag_rate")):
        return _scores(window)
    if segments := [
        each for each in window.segments if any(c.kind == "segment" and c.name == each.name for c in causes)
    ]:
        top = segments[0]
        return f'in segment "{top.name}", {_statistic(top.signal, top.observed, top.expected)}{_blame(window)}'
    return _feature(window) or _scores(window)


def _breach(breach: Breach) -> str:
    side = "above" if breach.value > breach.limit else "below"
    if breach.figure == "events":
        return f"it scored {breach.value:,.0f} events in 24 hours, {side} its limit of {breach.limit:,.0f}"
    if breach.figure == "flag_rate":
        rate, limit = (f"{100 * share:.3g}%" for share in (breach.value, breach.limit))
        return f"{rate} of events were flagged in 24 hours, {side} its limit of {limit}"
    return f"its mean score over 24 hours was {breach.value:.3g}, {side} its limit of {breach.limit:.3g}"


def _harm(harm: Harm) -> str:
    if not (money := harm.money):
        return _loss(harm)
    return (
        f"{_loss(harm)}; in money it missed {money.missed:,.0f} against an expected {money.expected:,.0f}, "
        f"and blocked {money.blocked:,.0f}"
    )


def _loss(harm: Harm) -> str:
    when = f"from {spoken(harm.start)} to {spoken(harm.end)}"
    if harm.kind == "missed":
        age = "" if harm.mature else " by now"
        return f"{when} it missed {harm.observed:.0f} positives, where {harm.expected:.0f} were to be expected{age}"
    if harm.kind == "precision":
        return f"{when} its precision was {percent(harm.observed)}, against an expected {percent(harm.expected)}"
    figure = "AUC" if harm.kind == "auc" else "log loss"
    return f"{when} its {figure} was {harm.observed:.3g}, against an expected {harm.expected:.3g}"


def _scores(window: Window) -> str:
    signals, where = window.signals, _segment(window) + _blame(window)
    if _is_exceeded(window, "score_ties"):
        return f"{percent(signals['score_ties'].value)} of events have one and the same score{_blame(window)}"
    if _is_exceeded(window, "version_disagreement") and (paired := window.paired):
        return (
            f"its scores have little to do with those of version {paired.other} on the same events "
            f"(rank correlation {paired.agreement:.2f})"
        )
    if _is_exceeded(window, "score_disagreement") and not window.features:
        inverted = signals["score_disagreement"].value > _INVERTED
        return f"its scores {'run against' if inverted else 'have ceased to follow'} the features"
    for name in ("flag_rate", "score_mean"):
        slow = signals.get(f"slow_{name}")
        if slow and slow.observed is not None and slow.expected is not None and not _is_exceeded(window, name):
            return f"little by little, until in one week {_statistic(name, slow.observed, slow.expected)}{where}"
    shown = [name for name in _PLAINEST_FIRST if name in signals]
    if not shown:
        return _feature(window) or "its scores are unlike the reference's"
    # An alarm holds through windows in which no signal is over its threshold. The nearest one then speaks.
    nearest = max(shown, key=lambda name: signals[name].value / max(signals[name].threshold, 1e-12))
    name = next((name for name in shown if signals[name].exceeded), nearest)
    found = signals[name]
    if found.observed is None or found.expected is None:
        title = "the divergence of its scores" if name == "score_kl" else "the change in its margin density"
        return f"{title} is {found.value:.2g} (threshold {found.threshold:.2g}){where}"
    return _statistic(name, found.observed, found.expected) + where


def _is_exceeded(window: Window, name: str) -> bool:
    return name in window.signals and window.signals[name].exceeded


def _statistic(name: str, observed: float, expected: float) -> str:
    if name == "score_mean":
        way = "up" if observed > expected else "down"
        return f"scores moved {way}, to a mean percentile of {100 * observed:.0f} (normally {100 * expected:.0f})"
    if name == "score_spread":
        change = (observed / expected) ** 0.5 - 1
        return f"the ranks of scores are spread {abs(change):.0%} {'more' if change > 0 else 'less'} widely"
    return f"{percent(observed)} of events {SIGNALS[name].share_of} (normally {percent(expected)})"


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
