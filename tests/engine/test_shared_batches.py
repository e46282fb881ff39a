"""Partitions and models that share a batch are summarised as each would be on its own."""

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from msgspec import to_builtins
from msgspec.structs import replace

from streamdrift.config import load
from streamdrift.engine.messages import Source
from streamdrift.engine.state import codec
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.ingest.columns import slices
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.times import HOUR, MINUTE, NO_TIME, instant, millis

ZONE = "Europe/Berlin"
BEFORE_CLOCKS_GO_BACK = millis(datetime(2026, 10, 24, 22, tzinfo=UTC))  # by three hours
SOURCES = [Source(False, number) for number in range(3)]
SETTINGS = load(
    None,
    [f"window.timezone={ZONE}", "models.b.window.size=20m", "models.b.window.idle=5m", "models.c.fields.time=at"],
)


def records(rng, count):
    """Of one partition, at local times. A few are hours late, and a few are broken."""
    times = BEFORE_CLOCKS_GO_BACK + np.sort(rng.integers(0, 400, count)) * MINUTE - 9 * HOUR * (rng.random(count) < 0.1)
    for time in times.tolist():
        local = f"{instant(time).astimezone(ZoneInfo(ZONE)):%Y-%m-%dT%H:%M:%S}"
        model, score = str(rng.choice([*"abcd"])), rng.random() * 1.05
        event = {"id": int(rng.integers(2**60)), "model": model, "ts": local, "at": local, "score": score}
        yield json.dumps(event | {"features": {model: rng.normal()}}).encode() if rng.random() > 0.03 else b"{"


def summarised(batches):
    """Each batch has the records of some sources, by their offsets."""
    summariser, reasons = Summariser(SETTINGS, dict.fromkeys(SOURCES, ""), 0), {}
    for batch in batches:
        places = [(source, offset) for source, own in batch.items() for offset in own]
        shares = dict(zip(batch, slices(map(len, batch.values())), strict=True))
        payloads = Payloads([batch[source][offset] for source, offset in places], SETTINGS.fields)
        decoded = summariser.decode(shares, payloads, np.full(len(places), NO_TIME))
        given = summariser.add_shared(shares, decoded, 0, np.array([offset for _, offset in places]))
        reasons |= zip(places, given.tolist(), strict=True)
    *summaries, progress = summariser.flush(0, SOURCES, ())
    return reasons, summaries, to_builtins(progress)


@pytest.mark.parametrize("seed", range(4))
def test_partitions_are_summarised_together_as_they_are_apart(seed):
    rng, rounds = np.random.default_rng(seed), [{} for _ in range(12)]
    for source in SOURCES:
        cuts = np.sort(rng.integers(len(rounds), size=150))
        for offset, record in enumerate(records(rng, len(cuts))):
            rounds[cuts[offset]].setdefault(source, {})[offset] = record
    reasons, summaries, progress = summarised(rounds)
    apart = summarised([{source: own} for batch in rounds for source, own in batch.items()])
    assert {Reason.NONE, Reason.LATE, Reason.NOT_JSON, Reason.BAD_SCORE} <= set(reasons.values())
    assert (reasons, codec.encode(summaries), progress) == (apart[0], codec.encode(apart[1]), apart[2])


@pytest.mark.parametrize("seed", range(4))
def test_each_model_meets_the_watermark_that_it_would_event_by_event(seed):
    """The hour that is repeated is left out, since a record is read there by its neighbours in the batch."""
    own = [each for each in records(np.random.default_rng(seed), 200) if b"T02:" not in each]
    together = summarised([{SOURCES[0]: dict(enumerate(own))}])
    singly = summarised([{SOURCES[0]: {offset: record}} for offset, record in enumerate(own)])
    counted = [codec.encode([replace(each, offsets=()) for each in found[1]]) for found in (together, singly)]
    assert Reason.LATE in together[0].values()
    assert (together[0], counted[0], together[2]) == (singly[0], counted[1], singly[2])


def test_a_label_in_the_repeated_hour_is_not_placed_by_another_partitions():
    settings, sources = (
        load(None, [f"window.timezone={ZONE}", "topics.labels=labels"]),
        [Source(True, 0), Source(True, 1)],
    )
    labels = [
        json.dumps({"id": 1, "label": 1, "label_ts": f"2026-10-25T{at}:00"}).encode() for at in ("03:30", "02:10")
    ]
    batch = Summariser(settings, dict.fromkeys(sources, ""), 0).decode(
        dict(zip(sources, slices([1, 1]), strict=True)), Payloads(labels, settings.fields), np.full(2, NO_TIME)
    )
    assert [f"{instant(time):%H:%M}" for time in batch.label_time] == ["02:30", "00:10"]
