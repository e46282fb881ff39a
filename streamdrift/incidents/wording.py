"""The one sentence in a drift event that someone on call can act on."""

from collections.abc import Sequence

from msgspec.structs import replace

from streamdrift.drift.blame.words import apart, percent, predicate, sampled_percent
from streamdrift.drift.findings import Cause
from streamdrift.incidents.verdict import Judgement
from streamdrift.ingest.batch import DEFAULT
from streamdrift.outputs import Breach, Harm, MovedFeature, Signal, Verdict, Window
from streamdrift.outputs.slices import Slice
from streamdrift.signals import RISK, SIGNALS, TAILS, TOPS, ScoreTerms, spec_of
from streamdrift.times import instant, millis, spoken
from streamdrift.words import count

_PLAINEST_FIRST = (
    "flag_rate",
    "flag_shortfall",
    "score_mean",
    *TAILS,
    *TOPS,
    "margin_density",
    "score_spread",
    "score_kl",
)
_FIGURES = {
    "auc": "AUC",
    "mae": "mean absolute error",
    "bias": "mean error (prediction less label)",
    "median_error": "median error (prediction less label)",
}
_INVERTED = 1.4  # a disagreement from which the correlation has not just gone, but turned round


def drifting(
    window: Window, judgement: Judgement, pages: bool, new: Sequence[Cause], worse: bool, terms: ScoreTerms = RISK
) -> str:
    """`new` holds the causes that have begun since the incident's last event."""
    name, start = subject(window), spoken(instant(judgement.since))
    harm = window.labels.harm if window.labels else None
    if new:
        known = "labels have confirmed harm" if harm else f"it has been suspected since {start}"
        again = spoken(instant(min(cause.since for cause in new)))
        what = _suspicion(window, new, worse, terms)
        # An alert quotes only the latest event, which must not leave out why someone was called.
        of_scores = _scores(replace(window, features=[], segments=[], slices=[]), terms)
        if any(cause.kind == "scores" for cause in judgement.causes) and of_scores not in what:
            known += f", and {of_scores}"
        return f"Something new has happened to {name} since {again}: {what}; {known}."
    if harm and worse:
        what = _scores(window, terms)
        return f"The behaviour of {name}, for which labels have confirmed harm, has changed further: {what}."
    if harm:
        gone = "" if pages or window.shadow else ", which is no longer in service,"
        return f"Labels confirm that {name}{gone} got worse: {_harm(harm)}{_blame_for(harm, window, judgement.causes)}."
    if window.verdict == Verdict.SUSPECTED:
        what = _suspicion(window, judgement.causes, pages, terms)
        if {cause.kind for cause in judgement.causes} == {"broken"}:
            return f"An input of {name} has been broken since {start}: {what}."
        if worse:
            return f"The behaviour of {name}, suspected since {start}, has changed further: {what}."
        return f"The behaviour of {name} has changed since {start}: {what}."
    if window.rests_on_labels:
        return f"The behaviour of {name} has changed since {start}, but labels show no harm{_blame(window)}."
    if window.burst and not window.features and (not window.expected or judgement.since == millis(window.start)):
        return (
            f"One entity made {window.burst:,} of the {window.events:,} events of {name} in the window from {start}; "
            "it is counted once."
        )
    if window.expected:
        return f"The behaviour of {name} has changed since {start}, in a stretch in which a change was expected."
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
    where = (f"{name} {predicate([each for each in found.where if each.feature == name])}" for name in names)
    share, usual = sampled_percent(found.share), sampled_percent(found.expected_share)
    return f"{' and '.join(where)}: {share} of events, normally {usual}"


def _suspicion(window: Window, causes: Sequence[Cause], by_flag_rate: bool, terms: ScoreTerms) -> str:
    kinds = {cause.kind for cause in causes}
    if breaches := [
        each for each in window.breaches if any(c.kind == "limit" and c.name == each.figure for c in causes)
    ]:
        return _breach(breaches[0]) + _blame(window)
    if "scores" in kinds or (by_flag_rate and _is_exceeded(window, "flag_rate")):
        return _scores(window, terms)
    if segments := [
        each for each in window.segments if any(c.kind == "segment" and c.name == each.name for c in causes)
    ]:
        top = segments[0]
        return f'in segment "{top.name}", {_statistic(top.signal, top.observed, top.expected, terms)}{_blame(window)}'
    return (window.features and _feature(window)) or _scores(window, terms)


def _breach(breach: Breach) -> str:
    side = "above" if breach.value > breach.limit else "below"
    if breach.figure == "events":
        events, limit = apart(breach.value, breach.limit, ",.{}f", 0)
        return f"it scored {events} events in 24 hours, {side} its limit of {limit}"
    if breach.figure == "flag_rate":
        rate, limit = apart(100 * breach.value, 100 * breach.limit, ".{}g", 3)
        return f"{rate}% of events were flagged in 24 hours, {side} its limit of {limit}%"
    mean, limit = apart(breach.value, breach.limit, ".{}g", 3)
    return f"its mean score over 24 hours was {mean}, {side} its limit of {limit}"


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
        expected = (
            f"{harm.expected:,.0f} were"
            if harm.expected >= 1.5
            else "about 1 was"
            if harm.expected >= 0.5
            else "none were"
        )
        return f"{when} it missed {count(round(harm.observed), 'positive')}, where {expected} to be expected{age}"
    figure = _FIGURES.get(harm.kind, harm.kind.replace("_", " ")) + (f' of "{harm.of_class}"' if harm.of_class else "")
    if harm.kind in ("precision", "accuracy", "recall"):
        return f"{when} its {figure} was {percent(harm.observed)}, against an expected {percent(harm.expected)}"
    large = min(abs(harm.observed), abs(harm.expected)) >= 1 and max(abs(harm.observed), abs(harm.expected)) >= 999
    observed, expected = apart(harm.observed, harm.expected, *((",.{}f", 0) if large else (".{}g", 3)))
    return f"{when} its {figure} was {observed}, against an expected {expected}"


def _scores(window: Window, terms: ScoreTerms) -> str:
    signals, where = window.signals, _segment(window) + _blame(window)
    if _is_exceeded(window, "score_ties"):
        return f"{percent(signals['score_ties'].value)} of events have one and the same score{_blame(window)}"
    if _is_exceeded(window, "version_disagreement") and (paired := window.paired):
        relation = "run against" if 1 - paired.agreement > _INVERTED else "have little to do with"
        return (
            f"its scores {relation} those of version {paired.other} on the same events "
            f"(rank correlation {paired.agreement:.2f})"
        )
    if _is_exceeded(window, "score_disagreement") and not window.features:
        inverted = signals["score_disagreement"].value > _INVERTED
        return f"its scores {'run against' if inverted else 'have ceased to follow'} the features"
    for name in (each.removeprefix("slow_") for each in signals if each.startswith("slow_")):
        slow = signals[f"slow_{name}"]
        if slow.observed is not None and slow.expected is not None and not _is_exceeded(window, name):
            what = _statistic(name, slow.observed, slow.expected, terms)
            return f"little by little, so that over a week {what}{where}"
    named = sorted((name for name in signals if name not in SIGNALS), key=lambda name: -_reach(signals[name]))
    shown = named + [name for name in _PLAINEST_FIRST if name in signals]
    if not shown:
        return f"its scores are unlike the reference's{_blame(window)}"
    # An alarm holds through windows in which no signal is over its threshold. The nearest one then speaks.
    nearest = max(shown, key=lambda name: (signals[name].observed is not None, _reach(signals[name])))
    name = next((name for name in shown if signals[name].exceeded), nearest)
    found = signals[name]
    if found.observed is None or found.expected is None:
        if not found.exceeded:
            return f"its scores have been unlike the reference's in recent windows{where}"
        value, threshold = apart(found.value, found.threshold, ".{}g", 2)
        if name == "score_kl":
            return (
                f"its scores are distributed unlike the usual ones (divergence {value}, threshold {threshold}){where}"
            )
        return f"the share of its scores near the cutoff has changed by {value} (threshold {threshold}){where}"
    return _statistic(name, found.observed, found.expected, terms) + where


def _reach(signal: Signal) -> float:
    return signal.value / max(signal.threshold, 1e-12)


def _is_exceeded(window: Window, name: str) -> bool:
    return name in window.signals and window.signals[name].exceeded


def _statistic(name: str, observed: float, expected: float, terms: ScoreTerms) -> str:
    if name == "score_mean":
        way = terms.up if observed > expected else terms.down
        if terms.reversed:
            observed, expected = 1 - observed, 1 - expected
        now, usual = apart(100 * observed, 100 * expected, ".{}f", 0)
        return f"{terms.noun} are {way} than usual, at a mean percentile of {now} (normally {usual})"
    if name == "score_spread":
        now, usual = apart(50 * observed**0.5, 50 * expected**0.5, ".{}f", 0)
        way = "further from" if observed > expected else "closer to"
        return f"{terms.noun} lie {way} the usual median, typically {now} percentiles away (normally {usual})"
    if name == "flag_shortfall":
        return f"{percent(observed)} of events are flagged, where such scores normally give {percent(expected)}"
    return f"{percent(observed)} of events {spec_of(name).share_of} (normally {percent(expected)})"


def _segment(window: Window) -> str:
    return f', most of all in segment "{window.segments[0].name}"' if window.segments else ""


def _blame(window: Window) -> str:
    return f"; {feature}" if (feature := _feature(window)) else ""


def _blame_for(harm: Harm, window: Window, causes: Sequence[Cause]) -> str:
    """Late labels are about windows long past, with which a feature that has moved since has nothing to do."""
    if harm.start < window.end and window.start < harm.end:
        return _blame(window)
    earlier = {cause.name for cause in causes if cause.is_feature and cause.since < millis(harm.end)}
    top = next((feature for feature in window.features if feature.name in earlier), None)
    return f"; feature {top.name} had moved by then, and in the latest windows {top.detail}" if top else ""


def _feature(window: Window) -> str | None:
    """The feature that is most to blame, and where the change lies if a slice says more than that."""
    top, others = next(iter(window.features), None), len(window.features) - 1
    found = _telling_slice(window, top)
    if not top:
        return f"it shows most where {slice_words(found)}" if found else None
    more = f", and {others} more {'feature' if others == 1 else 'features'} moved" if others else ""
    if not found:
        return f"feature {top.name} {top.detail}{more}"
    own = [each for each in found.where if each.feature == top.name]
    if any(each.missing or each.equals is not None for each in own):  # the slice says all that the detail would
        first = replace(found, where=sorted(found.where, key=lambda each: each.feature != top.name))
        return f"feature {slice_words(first)}{more}"
    return f"feature {top.name} {top.detail}{more}; it shows most where {slice_words(found)}"


def _telling_slice(window: Window, top: MovedFeature | None) -> Slice | None:
    """The best that has the feature, if it says more than that one feature or the score has moved."""
    for found in window.slices:
        names = {condition.feature for condition in found.where}
        if not top or top.name in names:
            return found if len(names) > 1 else None
    return None
