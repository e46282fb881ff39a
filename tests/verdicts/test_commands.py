"""What `ack`, `accept` and `expect` do to verdicts."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.traffic import START, Traffic
from streamdrift.backtest.run import Run
from streamdrift.config.loading import load_mapping
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.judge.model_windows import Output
from streamdrift.engine.local import Local
from streamdrift.files.inputs import Input
from streamdrift.outputs import DriftEvent, Window
from streamdrift.outputs.operations import Applied, Command
from tests.engine.stages import applied
from tests.verdicts.replays import LETTERS, ONSET, REFERENCE


def at(hour):
    return START + timedelta(hours=hour)


class Operated:
    """A monitor that is given events up to some hour, and commands in between. A restart follows each command."""

    def __init__(self, events, **settings):
        given = {name.replace("__", "."): value for name, value in settings.items()}
        self.settings = load_mapping(None, {"reference.windows": REFERENCE, "retraining.period": None} | given)
        self._events, self._fed, self._stored = events, at(0), {}
        self.engine, self.outputs = Local(self.settings, BootstrapData()), list[Output]()

    def until(self, hour):
        """Judges the windows before this hour."""
        end = at(hour + 0.5)
        for decoded in Input(
            self._events.filter(pl.col("ts").is_between(self._fed, end, "left")), self.settings
        ).events():
            self.engine.add(decoded.batch)
            self.outputs += self.engine.advance()
        self._fed = end
        return self

    def command(self, kind, id=None, model="default", **fields):
        outputs = self.engine.judge.apply(Command(id or str(len(self.outputs)), kind, model, "kim", at(999), **fields))
        self.outputs += outputs
        self._stored = applied(self._stored, self.engine.judge.changes())
        self.engine.judge = Judge(self.settings, BootstrapData(), self._stored)
        return outputs

    def of(self, kind):
        return [output for output in self.outputs if isinstance(output, kind)]

    @property
    def letters(self):
        return "".join(LETTERS[window.verdict] for window in self.of(Window))

    @property
    def standing(self):
        return self.engine.judge.status()[0].standing

    def pages(self, since=0):
        events = self.of(DriftEvent)
        return [
            each for each in events if each.severity == "page" and each.type != "resolved" and each.time > at(since)
        ]


def shifted(seed, hours, until=None, by=1.0):
    traffic = Traffic(seed, hours, rate=300)
    traffic.x["amount"] += by * (traffic.after(ONSET) & ~traffic.after(until or hours))
    return traffic


def flagged(traffic, **columns):
    return traffic.frame(flagged=traffic.risk + traffic.logit > 1, **columns)


def test_an_acknowledgement_holds_until_the_incident_gets_worse():
    traffic = shifted(1, 90, by=0.8)
    traffic.logit += 2 * traffic.after(80)
    monitor = Operated(flagged(traffic)).until(70)
    (incident,) = (event.incident for event in monitor.standing.incidents)
    (answer,) = monitor.command("ack", incident=incident)
    assert (answer.refused, answer.time) == (False, at(70))
    assert monitor.until(80).standing.acknowledged == [incident]
    assert monitor.until(89).standing.acknowledged == []
    assert monitor.pages(since=80)


@pytest.mark.parametrize("after", [4, 30])
def test_verdicts_go_on_after_an_accept_and_the_next_fault_is_found(after):
    traffic = shifted(2, 190)
    traffic.x["velocity"] += traffic.after(180)
    monitor = Operated(flagged(traffic)).until(ONSET + after)
    _, resolved = monitor.command("accept")
    assert (resolved.type, "kim" in resolved.summary) == ("resolved", True)
    letters = monitor.until(189).letters
    assert letters[ONSET + after : 180] == "-" * (180 - ONSET - after)
    assert letters[184:] == "S" * 5
    assert monitor.of(Window)[-1].features[0].name == "velocity"


def test_a_fault_soon_after_an_accept_is_found_and_stays_out_of_the_new_reference():
    traffic = shifted(3, 150)
    traffic.x["velocity"] += traffic.after(80)
    monitor = Operated(flagged(traffic)).until(70)
    monitor.command("accept", since=at(62))
    assert monitor.until(149).letters[84:] == "S" * 65


def test_an_expected_change_does_not_page_and_is_not_learned():
    monitor = Operated(flagged(shifted(4, 130, until=110))).until(55)
    monitor.command("expect", since=at(ONSET), until=at(110))
    letters = monitor.until(129).letters
    assert letters[ONSET + 4 : 110] == "v" * 46
    assert letters[110:] == "-" * 19
    assert {event.severity for event in monitor.of(DriftEvent)} == {"info"}
    assert [window.expected for window in monitor.of(Window)] == [ONSET <= hour < 110 for hour in range(129)]


def test_a_change_that_outlasts_its_expect_pages():
    monitor = Operated(flagged(shifted(5, 120))).until(55)
    monitor.command("expect", since=at(ONSET), until=at(110))
    assert at(110) < monitor.until(119).pages()[0].time <= at(114)


def test_a_broken_feature_pages_during_an_expect():
    traffic = shifted(6, 90)
    traffic.x["velocity"][traffic.after(75)] = np.nan
    monitor = Operated(flagged(traffic)).until(55)
    monitor.command("expect", since=at(ONSET), until=at(110))
    (page, *_) = monitor.until(89).pages()
    assert (page.window.features[0].name, at(75) < page.time <= at(79)) == ("velocity", True)


def test_an_accept_keeps_the_windows_that_await_labels():
    traffic = shifted(7, 200)
    traffic.truth += 2 * (traffic.after(ONSET) & ~traffic.after(80))
    monitor = Operated(traffic.labelled(delay=40, flagged=traffic.risk > 1), labels__maturity="2d").until(80)
    monitor.command("accept")
    assert "C" not in monitor.letters
    assert "C" in monitor.until(115).letters
    assert monitor.until(199).letters[-20:] == "-" * 20


def test_reference_since_keeps_them_too():
    traffic = Traffic(8, 120, rate=300)
    traffic.truth += 2 * (traffic.after(ONSET) & ~traffic.after(80))
    events = traffic.labelled(delay=40, flagged=traffic.risk > 1)
    monitor = Operated(events, labels__maturity="2d", reference__since=at(80).isoformat()).until(119)
    assert monitor.letters == "." * 119  # with the setting there from the start, nothing came before it
    monitor = Operated(events, labels__maturity="2d").until(80)
    monitor.settings = Operated(events, labels__maturity="2d", reference__since=at(80).isoformat()).settings
    monitor.command("ack", incident="none")  # for its restart
    assert "confirmed" in {event.verdict for event in monitor.until(119).of(DriftEvent)}


def test_accepting_confirmed_harm_makes_it_normal():
    traffic = Traffic(9, 190, rate=300)
    traffic.truth += 1.5 * traffic.after(ONSET) + 1.5 * traffic.after(170)
    monitor = Operated(traffic.labelled(flagged=traffic.risk > 1)).until(80)
    assert monitor.letters[-1] == "C"
    monitor.command("accept")
    letters = monitor.until(189).letters
    assert (letters[80:170], letters[-1]) == ("-" * 90, "C")


@pytest.mark.parametrize(
    ("hour", "kind", "fields", "said"),
    [
        (50, "accept", {"model": "other"}, "not known"),
        (50, "ack", {"incident": "abc"}, "no open incident"),
        (0, "expect", {"since": at(60), "until": at(70)}, "its first window"),
        (10, "accept", {}, "still learning"),
        (50, "accept", {"since": at(51)}, "use `expect`"),
        (50, "expect", {"since": at(40), "until": at(50)}, "already judged"),
        (50, "expect", {"since": at(70), "until": at(60)}, "an end that is later"),
    ],
)
def test_a_command_that_cannot_be_applied_says_why(hour, kind, fields, said):
    (answer,) = Operated(Traffic(10, hour + 1, rate=60).frame()).until(hour).command(kind, **fields)
    assert answer.refused
    assert said in answer.summary


def test_a_repeated_command_is_applied_once_and_a_replay_follows_the_answers():
    events = flagged(shifted(11, 100))
    monitor = Operated(events).until(55)
    monitor.command("expect", since=at(58), until=at(66))
    assert monitor.until(75).command("accept", id="a")
    assert not monitor.command("accept", id="a")
    monitor.until(99)
    run = Run(monitor.settings, replace(BootstrapData(), commands=lambda _: monitor.of(Applied)), str)
    for decoded in Input(events, monitor.settings).events():
        run.add(decoded)
    result = run.finish("")
    assert (result.events, result.windows[:99]) == (monitor.of(DriftEvent), monitor.of(Window))
