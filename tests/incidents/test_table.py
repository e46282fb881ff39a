"""The verdict function and the incident table, row by row."""

import pytest
from msgspec.structs import replace

from streamdrift.drift.findings import Cause, Findings, FlagChange
from streamdrift.incidents.lifecycle import TRANSITIONS, Phase, advance
from streamdrift.incidents.verdict import Circumstances, Judgement, Need, judge
from streamdrift.outputs import Breach, Harm, MovedFeature, Verdict, Window
from streamdrift.times import HOUR, instant

SCORES, SEGMENT, BROKEN = Cause("scores", "", 5), Cause("segment", "FR", 6), Cause("broken", "age", 7)
LIMIT, HARM = Cause("limit", "events", 8), Harm("missed", instant(1), instant(2), 30, 10, True)


def found(**fields):
    return Findings(shift=None, **fields)


@pytest.mark.parametrize(
    ("facts", "verdict", "need", "since"),
    [
        ({"findings": found()}, "stable", Need.NOTHING, None),
        ({"findings": found(testable=False)}, "reference", Need.NOTHING, None),
        ({"findings": found(inputs_since=3)}, "virtual", Need.INFO, 3),
        ({"findings": found(burst=90)}, "virtual", Need.INFO, 9),
        ({"findings": found(causes=[SCORES], flag_change=FlagChange(0.9, 0.3))}, "suspected", Need.TICKET, 5),
        ({"findings": found(causes=[SCORES], flag_change=FlagChange(-0.9, -0.5))}, "suspected", Need.PAGE, 5),
        ({"findings": found(causes=[BROKEN], broken_share=0.1)}, "suspected", Need.TICKET, 7),
        ({"findings": found(causes=[BROKEN], broken_share=0.9)}, "suspected", Need.PAGE, 7),
        ({"findings": found(causes=[SCORES], flag_change=FlagChange(2, 1)), "cleared": True}, "virtual", Need.INFO, 5),
        ({"findings": found(causes=[SCORES, SEGMENT]), "cleared": True}, "suspected", Need.TICKET, 6),
        ({"findings": None, "limits": [LIMIT]}, "suspected", Need.PAGE, 8),
        ({"findings": found(causes=[SCORES]), "harm": HARM}, "confirmed", Need.HARM, 1),
        ({"findings": None, "harm": HARM, "decides": False}, "confirmed", Need.PAST_HARM, 1),
        ({"findings": found(causes=[BROKEN], broken_share=0.9), "decides": False}, "suspected", Need.TICKET, 7),
        ({"findings": found(causes=[SCORES], flag_change=FlagChange(2, 1)), "expected": True}, "virtual", Need.INFO, 5),
        ({"findings": found(causes=[SCORES, BROKEN], broken_share=0.9), "expected": True}, "suspected", Need.PAGE, 7),
    ],
)
def test_the_verdict(facts, verdict, need, since):
    circumstances = Circumstances(**{name: facts[name] for name in facts.keys() & Circumstances._fields})
    judgement = judge(facts["findings"], 9, facts.get("limits", []), facts.get("harm"), circumstances)
    assert (judgement.verdict, judgement.need) == (verdict, need)
    assert since is None or judgement.since == since


def test_nothing_is_said_without_a_window_or_labels_or_a_limit():
    assert judge(None, 9, [], None, Circumstances()) is None


VERDICTS = dict(zip(Need, ["stable", "virtual", "suspected", "suspected", "confirmed", "confirmed"], strict=True))
WINDOW = Window("m", "v", instant(0), instant(HOUR), 100, Verdict.STABLE)
FEATURES = [MovedFeature(name, "shifted", 1, True, "shifted up") for name in ("amount", "age")]


def step(incident, need, hour, causes=(SCORES,), change=(0, 0)):
    verdict = Verdict(VERDICTS[need])
    window = replace(WINDOW, verdict=verdict, features=FEATURES, breaches=[Breach("events", 1, 2)])
    judgement = Judgement(verdict, need, 5, False, causes if verdict.alarm else ())
    return advance(incident, judgement, window, FlagChange(*change), hour * HOUR)


# What came first in each row, and then in each column. A cell has the second event's type and severity.
TABLE = """
           NOTHING          INFO          TICKET          PAGE          HARM          PAST_HARM
NOTHING    -                opened/info   opened/ticket   opened/page   opened/page   opened/ticket
INFO       resolved/info    -             updated/ticket  updated/page  updated/page  updated/ticket
TICKET     resolved/ticket  updated/info  -               updated/page  updated/page  updated/ticket
PAGE       resolved/page    updated/info  -               -             updated/page  updated/ticket
HARM       resolved/page    updated/info  updated/ticket  updated/page  -             updated/ticket
PAST_HARM  resolved/ticket  updated/info  updated/ticket  updated/page  updated/page  -
"""
HEADER, *ROWS = (line.split() for line in TABLE.strip().splitlines())
CELLS = [(row[0], then, cell) for row in ROWS for then, cell in zip(HEADER, row[1:], strict=True)]


@pytest.mark.parametrize(("first", "then", "cell"), CELLS)
def test_every_transition(first, then, cell):
    before, opened = step(None, Need[first], 1)
    after, event = step(before, Need[then], 2)
    assert (f"{event.type}/{event.severity}" if event else "-") == cell
    assert (after is None) == (then == "NOTHING")
    if opened and event:
        assert (event.incident, event.since) == (opened.incident, opened.since)
        assert event.id != opened.id


def test_the_table_is_complete():
    assert {phase: set(row) for phase, row in TRANSITIONS.items()} == {phase: set(Need) for phase in Phase}
    assert len(CELLS) == len(Phase) * len(Need)


BLAMED = [SCORES, Cause("feature", "amount", 5)]


@pytest.mark.parametrize("need", [Need.TICKET, Need.PAGE, Need.HARM])
@pytest.mark.parametrize(
    ("added", "change", "news"),
    [
        (Cause("feature", "age", 3 * HOUR), (0, 0), True),
        (Cause("feature", "age", 3 * HOUR, slight=True), (0, 0), False),
        (Cause("feature", "age", 5), (0, 0), False),  # found late, and part of what was told
        (Cause("broken", "age", 5), (0, 0), True),
        (Cause("limit", "events", 5), (0, 0), True),
        (None, (1.5, 1.0), True),
        (None, (1.5, 0.8), False),
        (None, (-0.7, -0.5), True),
    ],
)
def test_what_is_news_inside_an_incident_and_that_it_is_told_once(need, added, change, news):
    incident, _ = step(None, need, 1, BLAMED, (0.5, 0.3))
    causes = [*BLAMED, added] if added else BLAMED
    incident, event = step(incident, need, 5, causes, change)
    assert bool(event) == news
    if event and added and added.is_feature:
        assert event.window.features[0].name == "age"
    assert step(incident, need, 6, causes, change)[1] is None


def test_the_first_feature_to_be_blamed_is_news_however_slight():
    incident, _ = step(None, Need.TICKET, 1)
    assert step(incident, Need.TICKET, 2, [SCORES, Cause("feature", "age", 5, slight=True)])[1]
