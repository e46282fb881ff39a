"""When windows or periods do not suit an input: what was seen, and the options that would work."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from streamdrift.config import ModelSettings, ReferenceSettings, Settings
from streamdrift.ingest.batch import Batch
from streamdrift.outputs import Notice, Verdict, Window
from streamdrift.times import Duration, millis
from streamdrift.words import count

_SIZES = [Duration.parse(size) for size in ["1s", "10s", "1m", "5m", "15m", "1h", "6h", "1d", "7d", "28d", "84d"]]
_FEWEST = 8  # judgeable windows worth advising: half for the reference, half to be judged
_MANY_PLANS = 500
_AIM = 40  # windows, where the size is free


def advice(all_windows: list[Window], settings: Settings, partitions: int) -> Iterator[Notice]:
    models: dict[str, list[Window]] = defaultdict(list)
    for window in all_windows:
        models[window.model].append(window)
    for model in sorted(unjudged_models(all_windows)):
        windows = [window for window in models[model] if window.events]
        own = settings.model(model)
        prefix = f"models.{model}." if len(models) > 1 or model in settings.models else ""
        options = [prefix + option for option in _options(windows, own, partitions)]
        fix = f"Try: {spelled(options)}" if options else f"It takes about {_FEWEST * own.window.min_events} events."
        yield Notice(model, f"{_seen(windows, own)} {fix}")


def unjudged_models(windows: Iterable[Window]) -> set[str]:
    """The models with no window judged, or with most of their events in windows too thin to judge."""
    judged, thin, total = set(), Counter[str](), Counter[str]()
    for window in windows:
        if window.verdict.judged:
            judged.add(window.model)
        elif window.verdict == Verdict.INSUFFICIENT:
            thin[window.model] += window.events
        total[window.model] += window.events
    return {model for model, events in total.items() if model not in judged or thin[model] > events / 2}


def many_plans(first: Batch, settings: ModelSettings) -> str | None:
    """A warning, if the first events alone span so many periods that their plans take a minute or more."""
    period = settings.retraining.period
    if not period or (plans := len(np.unique(first.time[first.reason == 0] // period))) < _MANY_PLANS:
        return None
    return (
        f"This makes {plans:,} retraining plans or more, one for each {period}, and will take a while. "
        "While you choose settings, leave out --out, or add --set retraining.period=null."
    )


def count_options(events: int, min_events: int) -> list[str]:
    """Count windows of a round size for so many events."""
    size = max(events // _AIM, min_events)
    size = max(round(size, 1 - len(str(size))), min_events)
    return [f"window.size={size}", f"reference.windows={max(2, events // size // 2)}"]


def spelled(options: Iterable[str]) -> str:
    return " ".join(f"--set {shlex.quote(option)}" for option in options)


def _seen(windows: list[Window], own: ModelSettings) -> str:
    sizes, least = sorted(window.events for window in windows), own.window.min_events
    size = count(own.window.size, "event") if own.window.counted else own.window.size
    seen = f"{count(sum(sizes), 'event')} made {count(len(sizes), 'window')} of {size}"
    outcome = (
        "Most events were not judged" if any(window.verdict.judged for window in windows) else "Nothing was judged"
    )
    if sizes and (median := sizes[len(sizes) // 2]) < least:
        return f"{outcome}: {seen}, typically with {median} where a verdict needs {least} (window.min_events)."
    return f"{outcome}: {seen}, and the reference takes {own.reference.windows} (reference.windows)."


def _options(windows: list[Window], own: ModelSettings, partitions: int) -> list[str]:
    """A duration is preferred, as it also works on a topic. The counts of a longer one follow from those at hand."""
    size, least, events = int(own.window.size), own.window.min_events, sum(window.events for window in windows)
    if own.window.counted:
        enough = sum(window.events >= least for window in windows)
        if enough >= _FEWEST and enough <= own.reference.windows:
            return [_reference(enough)]
    else:
        for longer in (size, *(other for other in _SIZES if other > size and other % size == 0)):
            counts = Counter[tuple[int, str]]()
            for window in windows:
                counts[millis(window.start) // longer, window.version] += window.events
            full = {key: held for key, held in counts.items() if held >= least}
            if (enough := len({start for start, _ in full})) >= _FEWEST and sum(full.values()) >= 0.9 * events:
                resized = [] if longer == size else [f"window.size={longer}"]
                return [*resized, _reference(enough)]
    if events < _FEWEST * least:
        return []
    if partitions == 1:
        return count_options(events, least)
    # Several partitions cannot be counted off. How events spread within a window is unknown, hence the wide margins.
    fullest = max(window.events for window in windows)
    shorter = next((other for other in _SIZES if fullest * other >= 10 * least * size), None)
    return [f"window.size={shorter}", _reference(_FEWEST)] if shorter and shorter * _FEWEST <= size else []


def _reference(judgeable: int) -> str:
    return f"reference.windows={min(judgeable // 2, ReferenceSettings().windows)}"
