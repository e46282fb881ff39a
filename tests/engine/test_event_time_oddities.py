"""Wild dates and months of releases, through both stages."""

import pytest

from streamdrift.config import load
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.state.formats import decode_note
from streamdrift.outputs import Verdict, Window
from streamdrift.times import DAY, HOUR, YEAR, millis
from tests.engine.stages import applied, judged, summarised
from tests.kafka.payments import START, payments


def windows(settings, records):
    judge = Judge(settings, BootstrapData(), {})
    return [output for output in judged(judge, records) if isinstance(output, Window)], judge


@pytest.mark.parametrize("row", [0, 500])
@pytest.mark.parametrize("wild", [20 * YEAR, 129 * YEAR], ids=["1989", "2099"])
def test_one_wild_date_closes_no_window_and_opens_few(wild, row):
    settings, events = load(None, ["reference.windows=4", "retraining.period=null"]), payments(8, models=("cards",))
    expected, calm = windows(settings, summarised(settings, events, 300)[0])
    events.insert(row, events[0] | {"id": "wild", "ts": wild // 1000})
    records, position = summarised(settings, events, 300)
    found, judge = windows(settings, records)
    assert [window for window in found if millis(window.start) >= START] == expected
    assert len(found) <= len(expected) + 2
    assert [status.standing for status in judge.status()] == [status.standing for status in calm.status()]
    assert decode_note(position).outcomes[0] == len(events) - (row > 0 or wild > START)  # a first event is never late


def test_retired_versions_give_their_memory_back():
    overrides = ["window.size=12h", "reference.windows=8", "labels.maturity=1d", "retraining.period=null"]
    settings, days = load(None, overrides), 60
    events = payments(24 * days, models=("cards",), per_hour=5, drift=lambda _: False)
    events = [event | {"model_version": f"v{(event['ts'] - START) // DAY}"} for event in events]
    judge, stored, sizes = Judge(settings, BootstrapData(), {}), {}, []
    for record in summarised(settings, events, len(events) // 12)[0]:
        if outputs := judged(judge, [record]):
            stored = applied(stored, judge.changes())
            sizes.append(sum(len(value) for key, value in stored.items() if "history/" not in key))
            latest = [output for output in outputs if isinstance(output, Window)][-1]
    assert (latest.version, latest.verdict) == (f"v{days - 1}", Verdict.STABLE)
    assert millis(latest.end) > START + days * DAY - 24 * HOUR
    assert sizes[-1] < 1.1 * sizes[len(sizes) // 2]
    assert 1 <= len({key.rsplit("/", 1)[1] for key in stored if "history/" in key}) <= 3  # those still in service
    assert any(key.endswith(f'/v{days - 1}"]') for key in stored)
    assert not any(key.endswith('/v20"]') for key in stored)
