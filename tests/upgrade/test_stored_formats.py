"""What earlier releases stored opens whole, and nothing that is stored can be renamed unnoticed."""

import json
from collections import Counter

import msgspec
import pytest

from streamdrift.config import load
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.messages import Message, Source
from streamdrift.engine.state import format1, formats
from streamdrift.engine.summarise.partition_state import PartitionState
from streamdrift.errors import UserError
from streamdrift.files.bootstrap import read_bootstrap
from streamdrift.kafka.runtime.state_store import Store
from streamdrift.outputs import DriftEvent, Verdict, Window
from streamdrift.times import HOUR, millis
from tests.engine.stages import applied, judged, summarised
from tests.upgrade import fixture, story

SCORED, LABELS = [Source(False, 0), Source(False, 1)], Source(True, 0)
END = story.START + story.HOURS * HOUR


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    story.write_reference(tmp_path)
    return load(None, [*story.SETTINGS, "topics.labels=labels"])


def records_of(table):
    records = Store("state", 0).restore(dict(table))
    del records["offset"]
    return records


def rest_of_story(settings, stored):
    """The messages that the first stage goes on to write, from the notes that it had committed."""
    notes = {Source(role == "labels", at): json.loads(value)[1] for role, at, value in stored.offsets}
    events, labels = story.between(story.STORED_AT, END)
    inputs = {LABELS: labels, SCORED[0]: events[::2], SCORED[1]: events[1::2]}
    return [
        record
        for source, own in inputs.items()
        for record in summarised(settings, own, 10**6, notes[source], source, [*SCORED, LABELS])[0]
    ]


def addressed_to(models, records):
    def wanted(message):
        return getattr(getattr(message, "slot", None), "model", None) in {None, *models}

    return [record for record in records if wanted(formats.decode_message(record))]


@pytest.mark.parametrize("number", fixture.RELEASED)
def test_every_model_goes_on_from_where_it_was(number, settings):
    stored, windows, events, labels = fixture.load(number), [], [], Counter()
    later = rest_of_story(settings, stored)
    for table, unjudged in zip(stored.state, stored.summaries, strict=True):
        judge = Judge(settings, read_bootstrap(settings), records_of(table))
        for status in judge.status():
            assert status.standing.reference_progress == (10 / 24 if status.model == "wallets" else 1)
            assert millis(status.plan.start) == story.START + 54 * HOUR
        found = judged(judge, unjudged + addressed_to({status.model for status in judge.status()}, later))
        windows += (each for each in found if isinstance(each, Window))
        events += (each for each in found if isinstance(each, DriftEvent))
        labels += judge.labels

    sent, _ = story.between(story.START + 56 * HOUR, END - HOUR)
    assert Counter({(w.model, millis(w.start) // HOUR): w.events for w in windows}) == Counter(
        (event["model"], event["ts"] // HOUR) for event in sent
    )
    learning = [(w.model, (millis(w.start) - story.START) // HOUR) for w in windows if w.verdict == Verdict.REFERENCE]
    assert learning == [("wallets", hour) for hour in range(56, story.WALLETS_BEGIN + 24)]
    assert {w.verdict for w in windows if w.model in ("loans", "wallets")} == {Verdict.STABLE, Verdict.REFERENCE}

    # Bare labels about events from before the upgrade still find them.
    _, due = story.between(story.START + 56 * HOUR, END - HOUR)
    assert labels["cards", "joined"] == sum("model" not in label for label in due)
    opened = {json.loads(event)["incident"] for event in stored.drift}
    assert sorted(event.incident for event in events if event.type == "resolved") == sorted(opened)


@pytest.mark.parametrize("number", fixture.RELEASED)
def test_a_restart_between_formats_changes_nothing(number, settings):
    """A part is written anew only when it changes, so the topic holds both formats for a while."""
    stored = fixture.load(number)
    records, bootstrap = records_of(stored.state[0]), read_bootstrap(settings)
    unbroken = Judge(settings, bootstrap, records)
    models = {status.model for status in unbroken.status()}
    later = addressed_to(models, rest_of_story(settings, stored))
    judged(unbroken, stored.summaries[0])
    mixed = applied(records, unbroken.changes())
    assert {record[0] for record in mixed.values()} == {number, formats.FORMAT}
    assert judged(Judge(settings, bootstrap, mixed), later) == judged(unbroken, later)


def structs_in(kinds):
    found, waiting = {}, list(msgspec.inspect.multi_type_info(kinds))
    while waiting:
        info = waiting.pop()
        if isinstance(info, msgspec.inspect.StructType):
            if info.cls in found:
                continue
            found[info.cls] = info
        waiting += [field.type for field in getattr(info, "fields", ())]
        waiting += [*getattr(info, "types", ()), *getattr(info, "item_types", ())]
        waiting += [getattr(info, name) for name in ("item_type", "value_type") if hasattr(info, name)]
    return found


def test_stored_structs_refuse_unknown_fields():
    """Published records are the exception: their fields are never renamed, only added."""
    structs = structs_in(
        [*(kind for kinds in formats.PARTS.values() for kind in kinds.values()), Message, PartitionState]
    )
    assert len(structs) > 30
    lenient = [kind for kind, info in structs.items() if not info.forbid_unknown_fields]
    assert {kind.__module__.split(".")[1] for kind in lenient} == {"outputs"}


def test_format_1_shares_no_struct_with_the_present_code():
    structs = structs_in([*format1.PARTS.values(), format1.Message, format1.Position])
    assert {(kind.__module__, info.forbid_unknown_fields) for kind, info in structs.items()} == {
        (format1.__name__, True)
    }


@pytest.mark.parametrize(("decode", "stored"), [(formats.decode_message, b"\x09\x80"), (formats.decode_note, "9:000")])
def test_a_later_format_is_refused_by_its_number(decode, stored):
    with pytest.raises(UserError, match="format 9"):
        decode(stored)
