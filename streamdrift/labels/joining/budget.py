"""Keeps the indexes of a model's windows within `labels.budget`."""

from collections.abc import Sequence
from math import floor, log2

import numpy as np

from streamdrift.labels.window import LabelledWindow

_STEPS = 4  # shares that may be kept, for each halving. A window is stored again whenever its share changes
# The rows of windows that are cut down at once, as a share of the budget. All at once would be a transaction of
# hundreds of megabytes; this many still shrink the whole faster than a window adds to it.
_AT_ONCE = 0.03
_WORTH_SUMMING = 10_000  # rows; a summed index may have nearly as many


def within_budget(
    windows: Sequence[LabelledWindow], mature: np.ndarray, budget: int
) -> tuple[list[LabelledWindow], float]:
    """The same windows, oldest first, of which some may have a smaller index, and the share of ids that is kept.

    Mature windows are summed first. If those that wait are still too many, each keeps the same share of all ids.
    """
    kept, excess = list(windows), sum(len(window.events.index) for window in windows) - budget
    for at in np.flatnonzero(mature).tolist() if excess > 0 else ():
        rows = len(kept[at].events.index)
        if excess > 0 and rows > min(_WORTH_SUMMING, budget // len(kept)) and not kept[at].events.index.is_summed:
            kept[at] = kept[at].summed()
            excess -= rows - len(kept[at].events.index)

    waiting = [
        at for at in np.flatnonzero(~mature).tolist() if kept[at].indexed and not kept[at].events.index.is_summed
    ]
    events = sum(kept[at].total for at in waiting)
    if events <= budget:
        return kept, 1.0
    share = 2 ** (floor(_STEPS * log2(budget / events)) / _STEPS)
    ceiling, room = np.uint64(share * 2**64), _AT_ONCE * budget
    for at in reversed(waiting):
        keys = kept[at].events.index.keys
        if keys[-1] >= ceiling and (room > 0 or at == waiting[-1]):
            kept[at] = kept[at].thinned(int(keys.searchsorted(ceiling)))
            room -= len(kept[at].events.index)
    return kept, share
