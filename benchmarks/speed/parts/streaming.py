"""`run` on a real broker: against the release and other consumers, on a live stream, and as two copies."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.speed.contenders import OWN, PATHWAY, QUIX, RELEASE, Contender
from benchmarks.speed.copies import Group, wait_until
from benchmarks.speed.figures import at_least, show, speeds
from benchmarks.speed.inputs.events import Stream
from benchmarks.speed.inputs.topics import filled_topic, new_topic, send
from benchmarks.speed.processes import CORES, Cost, require

_SLOW_SHARE = 5  # the two slow baselines read one in so many of the events


def backlog(address: str, stream: Stream, folder: Path, rounds: int) -> bool:
    where, few = (address, filled_topic(address, stream, folder)), stream.events // _SLOW_SHARE
    show("bare poll", poll := OWN.baseline("poll", *where, stream.events, folder=folder))
    show("json.loads and ADWIN", adwin := OWN.baseline("adwin", *where, few, folder=folder))
    show("Quix Streams", quix := QUIX.baseline("quix", *where, few, folder / "quix", folder=folder))
    release, own, pathway = [], [], []
    for _ in range(rounds):
        release.append(_run(RELEASE.name, RELEASE, address, stream, folder))
        own.append(_run(OWN.name, OWN, address, stream, folder))
        show("Pathway", peer := PATHWAY.baseline("pathway", *where, stream.events, stream.windows, folder=folder))
        pathway.append(peer)
    met = [
        at_least("speed of run / the release's", speeds(own, release), 2),
        at_least("speed of run / Pathway's", speeds(own, pathway), 2),
        at_least("speed of run / Quix Streams'", speeds(own, [quix]), 4),
        at_least("speed of run / json.loads and ADWIN's", speeds(own, [adwin]), 1),
        at_least("speed of run / a bare poll's", speeds(own, [poll]), 0.65),
    ]
    return all(met)


def live(address: str, stream: Stream, folder: Path, pace: int) -> bool:
    topic, file = new_topic(address), stream.file(folder)
    with ThreadPoolExecutor(1) as watcher, Group(OWN, address, topic, stream, folder) as group:
        wait_until((copy := group.start()).is_ready)
        finished = watcher.submit(group.finish, copy)
        closable = send(address, topic, stream, file, pace)
        show(f"run at {pace:,} events a second", finished.result())
    show("pace that was kept", f"{stream.per_window * (len(closable) - 1) / (closable[-1] - closable[0]):,.0f}")
    delays = [min(at for seen, at in group.judged.items() if seen > n) - due for n, due in enumerate(closable)]
    show("from a window's close to /metrics", f"{median(delays):.1f} s at the median, {max(delays):.1f} s at most")
    return True


def copies(address: str, stream: Stream, folder: Path) -> bool:
    require(len(CORES) > 1, "Two copies need two cores.")
    one, two = _run("one copy", OWN, address, stream, folder), _run("two copies", OWN, address, stream, folder, 2)
    show("two copies / one", f"{one.wall / two.wall:.2f} of the speed, for {two.cpu / one.cpu:.2f} of the CPU")
    return True


def _run(name: str, contender: Contender, address: str, stream: Stream, folder: Path, count: int = 1) -> Cost:
    with Group(contender, address, filled_topic(address, stream, folder), stream, folder) as group:
        show(name, cost := group.finish(*map(group.start, range(count))))
    return cost
