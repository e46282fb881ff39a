"""Makes the fixture of stored state: `python -m tests.engine.state_fixture`.

Once a release has written a format, its fixture is never made again: a new format gets a new file beside it.
"""

import gzip
from pathlib import Path

import msgspec

from streamdrift.config import load
from streamdrift.engine.judge import Judge
from streamdrift.engine.messages import Source
from streamdrift.engine.seeds import Seeds
from streamdrift.engine.state import FORMAT
from streamdrift.times import HOUR
from tests.engine.stages import ONLY, applied, judged, summarised
from tests.kafka.payments import START, payments

LABELS = Source(True, 0)
SETTINGS = ["topics.labels=labels", "reference.windows=12", "labels.maturity=4h", "retraining.period=4h"]
SETTINGS += ["retraining.history=4", "retraining.horizon=4h"]
EVENTS = payments(hours=48, models=("cards",), per_hour=60, drift=lambda hour: 24 <= hour < 34)
STORED_AT = START + 30 * HOUR + HOUR // 2  # in an open window, during an incident, with labels waiting


class Fixture(msgspec.Struct):
    state: dict[str, bytes]
    summaries: list[bytes]  # written, and not yet judged
    position: str
    read: int  # how many events


def path(version):
    return Path(__file__).with_name(f"state-format-{version}.msgpack.gz")


def unlabelled(events):
    return [{key: value for key, value in event.items() if key != "label"} for event in events]


def labels_of(events, settings):
    labels = [{"id": event["id"], "label": event["label"], "label_ts": event["ts"] + 2 * HOUR} for event in events]
    return summarised(settings, labels, 1000, source=LABELS, sources=[ONLY, LABELS])[0]


def make():
    settings, sources = load(None, SETTINGS), [ONLY, LABELS]
    events = [event for event in EVENTS if event["ts"] < STORED_AT]
    judge = Judge(settings, Seeds(), {})
    judged(judge, labels_of(events, settings))
    records, position = summarised(settings, unlabelled(events[:-10]), 1000, sources=sources)
    judged(judge, records)
    pending, position = summarised(settings, unlabelled(events[-10:]), 10, position, sources=sources)
    return Fixture(applied({}, judge.changes()), pending, position, len(events))


if __name__ == "__main__":
    path(FORMAT).write_bytes(gzip.compress(msgspec.msgpack.encode(make()), mtime=0))
    print(f"Wrote {path(FORMAT).name}.")
