from contextlib import ExitStack, closing

import pytest

from streamdrift.times import HOUR
from tests.kafka.payments import LABELLED, MODELS, SMALL, START, payments, replayed
from tests.kafka.registry import MockRegistry
from tests.kafka.rig import Rig


@pytest.fixture
def rig_with(request, tmp_path):
    """Makes a `Rig` with these settings, on the shared broker unless given another's address."""
    with ExitStack() as rigs:

        def make(*overrides, address=None):
            return rigs.enter_context(Rig(address or request.getfixturevalue("broker"), tmp_path, *overrides))

        yield make


@pytest.fixture
def rig(rig_with):
    return rig_with("reference.windows=24", "retraining.period=null")


@pytest.fixture
def registry():
    with closing(MockRegistry()) as server:
        yield server


@pytest.fixture(scope="session")
def drifting(tmp_path_factory):
    """Events, and the drift events and plans that a replay of them gives under `SMALL`."""
    events = payments(hours=72, models=MODELS[:2])
    drift, plans = replayed(events, SMALL, tmp_path_factory.mktemp("replay"))
    assert {event["model"] for event in drift} == {plan["model"] for plan in plans} == set(MODELS[:2])
    assert {event["type"] for event in drift} >= {"opened", "resolved"}
    return events, [drift, plans]


@pytest.fixture(scope="session")
def late_labels(tmp_path_factory):
    """The same under `LABELLED`. Labels come three hours late, and from the third day low scores turn out bad."""
    events = [
        event | {"label": int(event["label"] or (event["ts"] > START + 48 * HOUR and event["features"]["age"] < 0))}
        for event in payments(hours=72, models=MODELS[:1], per_hour=200, drift=lambda _: False)
    ]
    events = [event | {"id": row, "label_ts": event["ts"] + 3 * HOUR} for row, event in enumerate(events)]
    drift, plans = replayed(events, LABELLED, tmp_path_factory.mktemp("replay"))
    assert "confirmed" in {event["verdict"] for event in drift}
    assert plans
    return events, [drift, plans]
