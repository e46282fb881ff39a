"""`run` on a real broker: against other consumers, on a live stream, as two copies, and with many models."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import median

from benchmarks.speed.copies import Copies
from benchmarks.speed.events import Stream
from benchmarks.speed.figures import at_least, show
from benchmarks.speed.processes import CORES, Cost, baseline, require
from benchmarks.speed.topics import new_topic, send

QUIX = Path(".venv/quix/bin/python")
_SLOW_SHARE = 5  # the two slow baselines read one in so many of the events


class Streaming:
    def __init__(self, address: str, stream: Stream, folder: Path) -> None:
        self._address, self._stream, self._folder = address, stream, folder
        self._topics: dict[Stream, str] = {}

    def backlog(self, rounds: int) -> bool:
        require(QUIX.exists(), f"There is no {QUIX}. `make bench` installs it.")
        events, where, folder = self._stream.events, (self._address, self._topic(self._stream)), self._folder
        show("json.loads and ADWIN", adwin := baseline("adwin", *where, events // _SLOW_SHARE, folder=folder))
        quix = baseline("quix", *where, events // _SLOW_SHARE, folder / "quix", folder=folder, python=QUIX)
        show("Quix Streams", quix)
        polls, runs = [], []
        for _ in range(rounds):
            show("bare poll", bare := baseline("poll", *where, events, folder=folder))
            polls.append(bare.rate)
            runs.append(self._run("run", self._stream))
        self._usual = sorted(runs, key=lambda cost: cost.cpu)[rounds // 2]
        met = [
            at_least("run / bare poll", [own.rate / bare for own, bare in zip(runs, polls, strict=True)], 0.65),
            at_least("run / json.loads and ADWIN", [own.rate / adwin.rate for own in runs], 1),
            at_least("run / Quix Streams", [own.rate / quix.rate for own in runs], 4),
        ]
        return all(met)

    def live(self, pace: int) -> None:
        stream, usual, topic = self._stream, self._usual, new_topic(self._address)
        with ThreadPoolExecutor(1) as watcher, Copies(self._address, topic, stream, self._folder) as copies:
            copies.wait_until_ready()
            finished = watcher.submit(copies.finish)
            closable = send(self._address, topic, stream, stream.file(self._folder), pace)
            show(f"run at {pace:,} events a second", cost := finished.result())
        show("CPU an event, live / backlog", f"{usual.rate / cost.rate:.2f}")
        show("pace that was kept", f"{stream.per_window * (len(closable) - 1) / (closable[-1] - closable[0]):,.0f}")
        delays = [min(at for seen, at in copies.judged.items() if seen > n) - due for n, due in enumerate(closable)]
        show("from a window's close to /metrics", f"{median(delays):.1f} s at the median, {max(delays):.1f} s at most")

    def copies(self) -> None:
        require(len(CORES) > 1, "Two copies need two cores.")
        one, two = self._usual, self._run("run, two copies", self._stream, 2)
        show("two copies / one", f"{one.wall / two.wall:.2f} of the speed, for {two.cpu / one.cpu:.2f} of the CPU")

    def models(self, models: int) -> None:
        """The same events in each window, of one model and then shared among many."""
        calm = replace(self._stream, windows=max(9, self._stream.windows // 2), drifts=False)
        one, many = self._run("run, one model", calm), self._run(f"run, {models} models", replace(calm, models=models))
        each = (many.cpu - one.cpu) / (models - 1)
        show(f"{models} models / one", f"{many.cpu / one.cpu:.2f} of the CPU: {each:.2f} s for each further model")

    @cached_property
    def _usual(self) -> Cost:
        return self._run("run", self._stream)

    def _run(self, name: str, stream: Stream, count: int = 1) -> Cost:
        with Copies(self._address, self._topic(stream), stream, self._folder, count) as copies:
            cost = copies.finish()
        show(name, f"{cost}, peak {copies.peak / 1e6:.0f} MB")
        return cost

    def _topic(self, stream: Stream) -> str:
        if stream not in self._topics:
            self._topics[stream] = new_topic(self._address)
            send(self._address, self._topics[stream], stream, stream.file(self._folder))
        return self._topics[stream]
