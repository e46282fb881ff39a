"""The rule of maturity: when a window or a period has all its labels, and what a missing label then means.

Time is told by the labels, not by the events. `labels_until` is how far the label feed is known to have been alive,
so nothing matures while it is down.
"""

import numpy as np

from streamdrift.config import LabelSettings

# A live feed is silent through this many expected labels with probability e⁻²⁰. That leaves room for a rate that is
# several times lower at night or at weekends.
_OUTAGE_LABELS = 20
# The feed is taken to be alive for this many of its mean gaps after a label, so that a quiet last hour does not hold
# back a whole period. If it has in fact stopped, that overlooks about as many labels.
_GAPS = 10


def is_mature(end: np.ndarray, complete: np.ndarray, labels_until: int, settings: LabelSettings) -> np.ndarray:
    """For stretches of events that ended at `end`. One is `complete` if every event that can have a label has one."""
    return complete | (end + settings.maturity <= labels_until)


def labels_until(known: np.ndarray, step: int) -> int:
    """From the times at which some labels came. It is never past the end of the `step` in which the last one did."""
    first, last = int(known.min()), int(known.max())
    end_of_step = (last // step + 1) * step
    if first == last:
        return end_of_step
    return min(end_of_step, last + _GAPS * (last - first) // (len(known) - 1))


def in_outage(mature: np.ndarray, labels: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Which of some consecutive stretches lie in a run that matured without a label, too long to be chance.

    Their labels were lost while the feed was down, or had not begun. None of their events has a known outcome.
    """
    labelled, silent = mature & (labels > 0), mature & (labels == 0)
    if not labelled.any() or not silent.any():
        return np.zeros(len(mature), bool)
    # Counts are capped at their median, so that a burst of labels cannot make ordinary silence look long.
    rate = np.minimum(labels[labelled], np.median(labels[labelled])).sum() / max(1, events[mature].sum())
    run = np.cumsum(labelled)
    expected = rate * np.bincount(run, events * silent)
    return silent & (expected[run] >= _OUTAGE_LABELS)


def awaits_label(flagged: np.ndarray, settings: LabelSettings) -> np.ndarray:
    """Which events can be expected to get a label. One that was blocked has no outcome."""
    return ~flagged if settings.absent == "negative_unless_flagged" else np.ones_like(flagged)


def absent_is_negative(flagged: np.ndarray, settings: LabelSettings) -> np.ndarray:
    """Which events are negative if they are mature and have no label. The outcome of the others is then unknown."""
    return np.zeros_like(flagged) if settings.absent == "unknown" else awaits_label(flagged, settings)
