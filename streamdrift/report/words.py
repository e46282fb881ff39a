"""What a report's terms mean, and how its figures are written."""

from typing import NamedTuple

from streamdrift.outputs import Verdict

VERDICTS = {
    Verdict.REFERENCE: "still learning what is normal",
    Verdict.INSUFFICIENT: "too few events to tell",
    Verdict.STABLE: "within normal variation",
    Verdict.VIRTUAL: "something moved, with no sign of harm",
    Verdict.SUSPECTED: "alarm: the model's behaviour changed",
    Verdict.CONFIRMED: "alarm: labels show that it got worse",
}
FIGURES = {"auc": "AUC", "precision": "Precision", "recall": "Recall"}


class Term(NamedTuple):
    title: str
    meaning: str


_SIGNALS = {
    "score_kl": Term("Score divergence", "KL divergence from the reference's scores"),
    "margin_density": Term("Margin density", "change in the share of scores near the cutoff"),
    "flag_rate": Term("Flag rate", "change in the share of events that are flagged"),
    "score_mean": Term("Mean rank", "change in the scores' rank in the reference"),
    "score_spread": Term("Spread of ranks", "change in how widely those ranks vary"),
    "tail_98": Term("Top 2%", "change in the share above the 98th percentile"),
    "tail_99_5": Term("Top 0.5%", "change in the share above the 99.5th percentile"),
    "tail_99_9": Term("Top 0.1%", "change in the share above the 99.9th percentile"),
    "score_ties": Term("Tied scores", "share of a new version's events that have one score"),
    "score_disagreement": Term("Disagreement", "share of the correlation with the features that a new version lost"),
    "domain_auc": Term("Domain classifier", "AUC in telling features from the reference's"),
}


def signal(name: str) -> Term:
    return _SIGNALS.get(name, Term(name, ""))


def signal_order(name: str) -> int:
    return [*_SIGNALS, name].index(name)


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def figure(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.3g}"
