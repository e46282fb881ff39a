"""What earlier releases stored on Kafka is still read, and the monitor goes on from it."""

import gzip

import msgspec
import pytest

from streamdrift.config import load
from streamdrift.engine.judge import Judge
from streamdrift.engine.position import Position
from streamdrift.engine.seeds import Seeds
from streamdrift.engine.state import FORMAT
from streamdrift.retraining.records import Plan
from streamdrift.times import HOUR, millis
from streamdrift.verdicts.records import DriftEvent, Window
from tests.engine.stages import ONLY, judged, summarised
from tests.engine.state_fixture import EVENTS, LABELS, SETTINGS, STORED_AT, Fixture, labels_of, path, unlabelled


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_the_monitor_goes_on_from_stored_state(version):
    stored, settings = (
        msgspec.msgpack.decode(gzip.decompress(path(version).read_bytes()), type=Fixture),
        load(None, SETTINGS),
    )
    judge = Judge(settings, Seeds(), stored.state)
    (status,) = judge.status()
    (incident,) = status.standing.incidents
    assert (status.standing.reference_progress, incident.window.features[0].name) == (1, "amount")
    assert millis(status.plan.start) == STORED_AT // (4 * HOUR) * 4 * HOUR

    later, position = summarised(
        settings, unlabelled(EVENTS[stored.read :]), 500, stored.position, sources=[ONLY, LABELS]
    )
    outputs = judged(judge, [*stored.summaries, *labels_of(EVENTS[stored.read :], settings), *later])
    assert Position.parse(position).outcomes == (len(EVENTS), 0, 0, 0)
    straddling = next(output for output in outputs if isinstance(output, Window))
    assert straddling.events == sum(event["ts"] // HOUR == STORED_AT // HOUR for event in EVENTS)
    assert judge.labels["cards", "joined"] > 100
    last = [output for output in outputs if isinstance(output, DriftEvent)][-1]
    assert (last.incident, last.type) == (incident.incident, "resolved")
    assert any(isinstance(output, Plan) for output in outputs)
