"""Spreads a file's events over the wall clock."""

import time
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from streamdrift.config import Settings
from streamdrift.ingest.reading import read_events
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.times import NO_TIME, SECOND
from streamdrift.windows.watermark import Watermark

Schedule = Iterator[tuple[float, bytes]]  # each event, with the seconds after the start at which it is due
_CHUNK = 5000


def at_rate(payloads: Iterable[bytes], per_second: float) -> Schedule:
    return ((number / per_second, payload) for number, payload in enumerate(payloads))


def at_speed(payloads: Iterator[bytes], speed: float, settings: Settings) -> Schedule:
    """Follows the watermark rather than each time, so that one wild date is not waited for."""
    watermark, start, due = Watermark(), NO_TIME, 0.0
    while chunk := list(islice(payloads, _CHUNK)):
        batch = read_events(Payloads(chunk, settings.fields), settings)
        met, timed = np.full(len(chunk), NO_TIME), batch.reason == 0
        met[timed] = watermark.advance(batch.time[timed])
        for reached, payload in zip(met.tolist(), chunk, strict=True):
            if reached > NO_TIME:
                start = reached if start == NO_TIME else start
                due = (reached - start) / SECOND / speed
            yield due, payload


def paced(schedule: Schedule) -> Iterator[bytes]:
    start = time.monotonic()
    for due, payload in schedule:
        if (wait := start + due - time.monotonic()) > 0:
            time.sleep(wait)
        yield payload
