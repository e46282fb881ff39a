"""`run` with many models: against the release, and then while a second copy joins and leaves."""

import re
import time
from pathlib import Path

from benchmarks.speed.contenders import OWN, RELEASE
from benchmarks.speed.copies import Copy, Group, wait_until
from benchmarks.speed.figures import at_least, at_most, show, speeds
from benchmarks.speed.inputs.events import Stream
from benchmarks.speed.inputs.topics import filled_topic
from benchmarks.speed.processes import Cost, require

_RESTORED = re.compile(r"restored (\d+) models? of summaries partition", re.IGNORECASE)


def measure(address: str, stream: Stream, folder: Path, rounds: int) -> bool:
    topic, name = filled_topic(address, stream, folder), f"{stream.models} models"
    own, release = list[Cost](), list[Cost]()
    for _ in range(rounds):
        for contender, costs in ((RELEASE, release), (OWN, own)):
            with Group(contender, address, topic, stream, folder) as group:
                costs.append(group.finish(group.start()))
            show(contender.name, costs[-1])
    with group:  # the last, which is our own
        restores_little = _rebalance(group, stream.models)
    shares = [mine.peak / other.peak for mine, other in zip(own, release, strict=True)]
    fast = at_least(f"speed with {name} / the release's", speeds(own, release), 3)
    return at_most(f"memory with {name} / the release's", shares, 0.5) and fast and restores_little


def _rebalance(group: Group, models: int) -> bool:
    """The group has judged its stream and stopped, so all of its state is committed."""
    first = group.start()
    _wait_until_shared(models, first)
    show("restart with all models", f"{time.monotonic() - first.started:.1f} s")
    require(_restored(first) == models, f"The log tells of {_restored(first)} restored models, and not {models}.")

    second = group.start(core=-1)
    _wait_until_shared(models, first, second)
    moved = _held(second)
    second.stop()
    _wait_until_shared(models, first)
    first.stop()
    restored = _restored(first) - models + _restored(second)
    show("a second copy joins and leaves", f"{moved} models moved there and back, and {restored} were restored")
    return at_most("models restored / models that moved", [restored / (2 * moved)], 1)


def _wait_until_shared(models: int, *copies: Copy) -> None:
    def shared() -> bool:
        held = list(map(_held, copies))
        return all(held) and sum(held) == models and all(copy.is_ready() for copy in copies)

    wait_until(shared, 0.5)


def _held(copy: Copy) -> int:
    return len(copy.metrics()["last_verdict_timestamp_seconds"])


def _restored(copy: Copy) -> int:
    return sum(map(int, _RESTORED.findall(copy.log.read_text())))
