"""The arithmetic of a sweep, on verdicts that are written out by hand."""

import pytest

from streamdrift.backtest.result import Result
from streamdrift.backtest.sweep import Known, Match, outcome, read_known
from streamdrift.config import load
from streamdrift.config.sweeps import variations
from streamdrift.files.intake import Intake
from streamdrift.outputs import DriftEvent, Verdict, Window
from streamdrift.times import DAY, HOUR, instant
from tests.backtest.exports import START

VERDICTS = {"r": "reference", "i": "insufficient", ".": "stable", "v": "virtual", "S": "suspected", "C": "confirmed"}
HOURS = "rr..SS.iv..SCC"


def window(hour, version="1"):
    start, end = instant(hour * HOUR), instant((hour + 1) * HOUR)
    return Window("cards", version, start, end, 100, Verdict(VERDICTS[HOURS[hour]]))


def event(incident, hour, severity):
    own = window(hour)
    return DriftEvent(str(hour), incident, "opened", own.verdict, severity, "cards", "1", own.start, own.end, "", own)


WINDOWS = [window(hour, version) for hour in range(len(HOURS)) for version in "12"]
EVENTS = [event("a", 4, "ticket"), event("b", 8, "info"), event("c", 11, "ticket"), event("c", 12, "page")]
RESULT = Result("", load(), WINDOWS, EVENTS, [], {}, [], {}, Intake([]))


def test_every_combination_is_tried():
    assert variations(["a=1, 2", "b=[x,y],{z: 1}"]) == [[a, b] for a in ("a=1", "a=2") for b in ("b=[x,y]", "b={z: 1}")]


def test_only_alarms_count_and_versions_share_their_time():
    found = outcome([], RESULT, None)
    assert (found.incidents, found.pages, found.alarm_seconds, found.alarm_share) == (2, 1, 5 * 3600, 5 / 11)


@pytest.mark.parametrize(
    ("known", "hits", "misses", "unjudged", "false_alarms", "delay"),
    [
        ([(3, 6, None), (11, 14, "cards")], 2, 0, 0, 0, 1.5),
        ([(10.5, 12, None)], 1, 0, 0, 1, 1.5),
        ([(2, 4, None), (8, 9, None)], 0, 2, 0, 2, None),
        ([(13, 14, None)], 1, 0, 0, 2, 1),
        ([(0, 2, None), (7, 8, None), (4, 6, "aml"), (20, 21, None)], 0, 4, 4, 2, None),
    ],
    ids=["both found", "one found", "stable or virtual", "an alarm that was already on", "never judged"],
)
def test_hits_misses_false_alarms_and_delay(known, hits, misses, unjudged, false_alarms, delay):
    incidents = [Known(int(start * HOUR), end * HOUR, model) for start, end, model in known]
    assert outcome([], RESULT, incidents).known == Match(hits, misses, unjudged, false_alarms, delay and delay * 3600)


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("start,end\n2026-03-02T09:00,2026-03-04T18:00", Known(START + 8 * HOUR, START + 2 * DAY + 17 * HOUR, None)),
        ("start,end,model\n2026-03-02,2026-03-03,aml", Known(START - HOUR, START + 2 * DAY - HOUR, "aml")),
        ("Start;End;Note\n02.03.2026;02.03.2026;skimming", Known(START - HOUR, START + DAY - HOUR, None)),
    ],
)
def test_known_incidents_are_in_local_time_and_a_last_day_counts_whole(tmp_path, text, known):
    (file := tmp_path / "known.csv").write_text(text)
    assert read_known(file, load(None, ["window.timezone=Europe/Paris"])) == [known]
