"""What a report's terms mean, and how its figures are written."""

from datetime import timedelta

from streamdrift.outputs import Harm, Verdict
from streamdrift.signals import SIGNALS, SignalSpec, spec_of
from streamdrift.words import count

VERDICTS = {
    Verdict.REFERENCE: "still learning what is normal",
    Verdict.INSUFFICIENT: "too few events to tell",
    Verdict.STABLE: "within normal variation",
    Verdict.VIRTUAL: "something moved, with no sign of harm",
    Verdict.SUSPECTED: "alarm: the model's behaviour changed",
    Verdict.CONFIRMED: "alarm: labels show that it got worse",
}
FIGURES = {"auc": "AUC", "precision": "Precision", "recall": "Recall"}
HARMS = {
    "missed": "Positives missed",
    "precision": "Precision",
    "auc": "AUC",
    "log_loss": "Log loss",
    "accuracy": "Accuracy",
    "recall": "Recall",
    "bias": "Mean error",
    "median_error": "Median error",
    "mae": "Mean absolute error",
    "median_absolute_error": "Median absolute error",
    "rmse": "Root mean squared error",
}
LIMITS = {"flag_rate": "Flag rate", "mean_score": "Mean score", "events": "Events"}
OMISSIONS = {
    "broken_feature": "a feature was broken",
    "expected": "a change was expected",
    "label_outage": "labels had stopped",
    "awaiting_labels": "too few of its labels are in",
}
_MEASURES = {
    "score_mean": "the scores' mean rank in the reference, from 0 to 1",
    "slow_score_mean": "a week's mean rank, against the fixed reference",
    "slow_flag_rate": "a week's flag rate, against the fixed reference",
    "score_spread": "how widely those ranks vary",
    "flag_shortfall": "the flag rate, against what the mean rank implies",
}


def signal(name: str) -> SignalSpec:
    return spec_of(name)


def error(name: str) -> str:
    """The title of a figure of `Errors`."""
    return f"Recall of {name.removeprefix('recall_')}" if name.startswith("recall_") else HARMS.get(name, name)


def harm(found: Harm) -> str:
    return error(f"{found.kind}_{found.of_class}" if found.of_class else found.kind)


def signal_order(name: str) -> tuple[int, str]:
    return [*SIGNALS, name].index(name), name


def figure(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.3g}"


def share(value: float | None) -> str:
    return figure(value) if value is None else f"{100 * value:.3g}%"


def whole(value: float | None) -> str:
    """For a figure that may be large, such as a sum of money."""
    return figure(value) if value is None or abs(value) < 100 else f"{value:,.0f}"


def lasting(length: timedelta) -> str:
    minutes = max(0, length // timedelta(minutes=1))
    if minutes < 120:
        return count(minutes, "minute")
    return count(minutes // 60, "hour") if minutes < 48 * 60 else count(minutes // (24 * 60), "day")


def measure(name: str) -> str:
    """What a signal's chart shows, in its own units."""
    spec = signal(name)
    return _MEASURES.get(name) or (f"share of events that {spec.share_of}" if spec.share_of else spec.meaning)
