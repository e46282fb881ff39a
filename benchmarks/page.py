"""How `streamdrift serve` bears a long history: its start, its memory, and the time of each page.

The history is the demo's five weeks, repeated over a year for each model.

Usage: python -m benchmarks.page DEMO_FOLDER [--models 100] [--broker localhost:9092] [--keep FOLDER]
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from scripts.broker import free_port
from streamdrift.backtest.result import write_folder
from streamdrift.backtest.saved import read_folder
from streamdrift.config import load
from streamdrift.kafka.client.cluster import Cluster
from streamdrift.kafka.client.topics import Layout, create, outputs
from streamdrift.kafka.runtime.records.publishing import drift_record, plan_record, windows_record
from streamdrift.outputs import DriftEvent, Evidence, Window
from streamdrift.outputs.monthly import Cohort, Stability
from streamdrift.outputs.plans import Plan
from streamdrift.outputs.status import ModelStatus

WINDOWS = 8760  # of each model


def later(value, by: timedelta):
    """With every time in it moved."""
    if isinstance(value, msgspec.Struct):
        return replace(value, **{name: later(getattr(value, name), by) for name in value.__struct_fields__})
    if isinstance(value, list):
        return [later(each, by) for each in value]
    return value + by if isinstance(value, datetime) else value


def year(demo: Path) -> list:
    """One model's records. Only the last repeat leaves an incident open."""
    records = [record for record in read_folder(demo) if not isinstance(record, ModelStatus)]
    windows = [record for record in records if isinstance(record, Window)]
    length, repeats, found = windows[-1].end - windows[0].start, -(-WINDOWS // len(windows)), []
    for turn in range(repeats):
        moved = later(records, turn * length)
        last = {event.incident: event for event in moved if isinstance(event, DriftEvent)}
        end = windows[-1].end + turn * length
        moved += (
            replace(event, id=event.incident, type="resolved", time=end)
            for event in last.values()
            if event.type != "resolved" and turn < repeats - 1
        )
        found += (renamed(record, str(turn)) for record in moved if not isinstance(record, Stability | Cohort))
    surplus = {id(record) for record in windows_in(found)[WINDOWS:]}
    months = [record for record in records if isinstance(record, Stability | Cohort)]
    months = [
        replace(each, month=f"2026-{n:02}") for n in range(1, 13) for each in months if each.month == months[0].month
    ]
    return [record for record in found if id(record) not in surplus] + months


def windows_in(records: list) -> list[Window]:
    """The latest first."""
    return [record for record in reversed(records) if isinstance(record, Window)]


def renamed(record, prefix: str, model: str | None = None):
    fields = ("event",) if isinstance(record, Evidence) else ("id", "incident")
    record = replace(record, **{name: prefix + getattr(record, name) for name in fields if hasattr(record, name)})
    return replace(record, model=model) if model and hasattr(record, "model") else record


def history(one: list, models: int, kinds) -> Iterator:
    own = [record for record in one if isinstance(record, kinds)]
    return (renamed(record, f"{n}m", f"model-{n}") for record in own for n in range(models))


@contextmanager
def published(one: list, models: int, broker: str) -> Iterator[list[str]]:
    """Yields the options that find it."""
    group = f"bench-{uuid4().hex[:8]}"
    given = [f"kafka.bootstrap_servers={broker}", f"kafka.group={group}"]
    given += [f"topics.{role}={group}-{role}" for role in ("drift", "plans", "rejected")]
    settings = load(None, given)
    cluster, layout = Cluster(settings.kafka), Layout.of(settings)
    with closing(cluster.admin()) as admin, closing(cluster.producer()) as producer:
        create(admin, outputs(settings), broker)
        try:
            for number, output in enumerate(history(one, models, object)):
                make = {DriftEvent: drift_record, Plan: plan_record}.get(type(output))
                topic, value, key, _, headers = make(settings, output) if make else windows_record(layout, output)
                producer.send(topic, value, key, [(name, text.encode()) for name, text in headers.items()])
                if number % 20_000 == 0:
                    producer.flush()
            producer.flush()
            yield [word for each in given for word in ("--set", each)]
        finally:
            admin.delete_topics([topic.name for topic in outputs(settings)])


def measure(arguments: list[str]) -> None:
    address, began = f"127.0.0.1:{free_port()}", time.monotonic()
    command = [sys.executable, "-m", "streamdrift", "serve", "--listen", address, *arguments]

    def get(path: str) -> str:
        with build_opener(ProxyHandler({})).open(f"http://{address}{path}") as response:
            return response.read().decode()

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "The page is at" in (said := server.stderr.readline()), said
            print(f"first page after {time.monotonic() - began:.1f} s")
            while "Reading the history" in get("/incidents?skip=1000000"):
                time.sleep(0.5)
            ticks = sum(map(int, Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]))
            print(f"whole history after {time.monotonic() - began:.1f} s, and {ticks / 100:.1f} s of CPU")
            incident = re.search(r"/incidents/\w+", get("/"))[0]
            for path in (
                "/",
                incident,
                "/model?name=model-0",
                "/model?name=model-0&days=all",
                "/months?name=model-0",
                "/incidents",
            ):
                seconds = []
                for _ in range(5):
                    start, size = time.monotonic(), len(get(path))
                    seconds.append(time.monotonic() - start)
                print(f"{path:45} {1000 * median(seconds):5.0f} ms {size / 1000:5.0f} kB")
            peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
            print(f"peak memory {int(peak) / 1000:.0f} MB")
        finally:
            server.terminate()


def measure_report(arguments: list[str]) -> None:
    with TemporaryDirectory() as out:
        began = time.monotonic()
        command = subprocess.Popen([sys.executable, "-m", "streamdrift", "report", "--out", out, *arguments])
        _, status, used = os.wait4(command.pid, 0)
        assert status == 0
        print(f"report after {time.monotonic() - began:.0f} s, and {used.ru_utime + used.ru_stime:.0f} s of CPU")
        size = Path(out, "report.html").stat().st_size
        print(f"peak memory {used.ru_maxrss / 1000:.0f} MB; report.html has {size / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path, help="the folder that `streamdrift demo` wrote")
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--broker", help="publish the history there; else it is served from a folder")
    parser.add_argument("--keep", type=Path, help="write that folder here")
    options = parser.parse_args()
    one = year(options.demo)
    print(f"{options.models * len(windows_in(one)):,} windows")
    if options.broker:
        with published(one, options.models, options.broker) as arguments:
            measure(arguments)
            return measure_report(arguments)
    with TemporaryDirectory() as passing:
        windows, events, plans, rest = (
            history(one, options.models, kind) for kind in (Window, DriftEvent, Plan, Evidence | Stability | Cohort)
        )
        write_folder(folder := options.keep or Path(passing), windows, events, plans, list(rest))
        measure([str(folder)])


if __name__ == "__main__":
    main()
