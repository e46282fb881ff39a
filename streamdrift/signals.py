"""The catalogue of signals: the name that each is published under, and the words that describe it."""

from typing import NamedTuple


class SignalSpec(NamedTuple):
    """One signal of a window, as sentences and reports speak of it."""

    title: str
    meaning: str
    share_of: str | None = None  # for a share of the events, what those events do
    quantile: float | None = None  # for a tail, the quantile of the reference at which it begins
    at_rest: float = 0.0  # its value when nothing has moved


class ScoreTerms(NamedTuple):
    """How a sentence speaks of a model's scores. `up` and `down` are moves on the scale from 0 to 1."""

    noun: str = "scores"
    up: str = "riskier"
    down: str = "safer"
    reversed: bool = False  # whether a percentile on that scale is counted from the top in the user's units


RISK = ScoreTerms()


def _tail(quantile: float) -> SignalSpec:
    top = f"{100 - 100 * quantile:.2g}%"
    return SignalSpec(
        f"Top {top}",
        f"change in the share that scores like the reference's riskiest {top}",
        f"score like the reference's riskiest {top}",
        quantile,
    )


# In the order in which a report shows them.
SIGNALS = {
    "score_kl": SignalSpec("Score divergence", "KL divergence from the expected scores"),
    "margin_density": SignalSpec(
        "Margin density", "change in the share of scores near the cutoff", "score near the cutoff"
    ),
    "flag_rate": SignalSpec("Flag rate", "change in the share of events that are flagged", "are flagged"),
    "flag_shortfall": SignalSpec(
        "Flags for these scores", "change in that share from what the window's mean rank implies", "are flagged"
    ),
    "score_mean": SignalSpec("Mean rank", "change in the scores' rank in the reference"),
    "score_spread": SignalSpec("Spread of ranks", "change in how widely those ranks vary"),
    "tail_98": _tail(0.98),
    "tail_99_5": _tail(0.995),
    "tail_99_9": _tail(0.999),
    "slow_flag_rate": SignalSpec("Flag rate, slowly", "a week's change from the fixed reference", "are flagged"),
    "slow_score_mean": SignalSpec("Mean rank, slowly", "a week's change from the fixed reference"),
    "score_ties": SignalSpec("Tied scores", "share of a new version's events that have one score"),
    "score_disagreement": SignalSpec(
        "Disagreement", "share of the correlation with the features that a new version lost"
    ),
    "version_disagreement": SignalSpec(
        "Unlike the serving version", "one minus a shadow's rank correlation with it on the same events"
    ),
    "domain_auc": SignalSpec("Domain classifier", "AUC in telling features from the reference's", at_rest=0.5),
}
TAILS = {name: spec.quantile for name, spec in SIGNALS.items() if spec.quantile}

RATE, SHARE = "rate_", "share_"  # with the name of a cutoff, or of a class, after it
PREDICTED = "\0predicted"  # the field by which predicted classes are counted among segments; no event has such a one
_TOPS = {"highest": "are predicted as high as", "least_sure": "are as unsure as"}
SIGNALS |= {
    f"{slow}{top}_{percent.replace('.', '_')}": SignalSpec(
        f"{top.replace('_', ' ').capitalize()} {percent}%{', slowly' if slow else ''}",
        f"change in the share of events that {share}",
        share,
    )
    for top, are in _TOPS.items()
    for slow, percent in (("", "10"), ("", "2"), ("", "0.5"), ("", "0.1"), ("slow_", "10"))
    for share in [f"{are} the reference's {top.replace('_', ' ')} {percent}%"]
}
TOPS = [name for name in SIGNALS if name.startswith(tuple(_TOPS))]  # the tails of other tasks than binary


def spec_of(name: str) -> SignalSpec:
    """That of any signal, also of one that is named after a setting."""
    if name.startswith(RATE):
        reach = f"reach the cutoff {name.removeprefix(RATE)}"
        return SignalSpec(f"Rate at {name.removeprefix(RATE)}", f"change in the share of events that {reach}", reach)
    if name.startswith(SHARE):
        given = f'are predicted to be "{name.removeprefix(SHARE)}"'
        return SignalSpec(f"Share of {name.removeprefix(SHARE)}", f"change in the share of events that {given}", given)
    return SIGNALS.get(name, SignalSpec(name, ""))


# The signals that are a mean over events of something from 0 to 1. Stored arrays have an entry for each, in this order.
SCORE_MEANS = ("score_mean", "score_spread", "flag_rate", *TAILS, "margin_density")
