"""Labels and decisions as they are really written, in events and in files of their own."""

import re
import shlex
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from streamdrift.config import load
from streamdrift.errors import UserError
from streamdrift.files.label_files import read_label_file
from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.ingest.reading import read_labels
from streamdrift.ingest.reasons import Reason
from streamdrift.times import DAY, NO_TIME, millis
from tests.backtest.exports import as_read, payments
from tests.ingest.test_decoding_events import GOOD, NOON, read

EVENTS = payments(days=3)
MARCH = millis(datetime(2026, 3, 1, tzinfo=UTC))


def advised(text):
    return [word for line in re.findall(r"Try: (.*)", text) for word in shlex.split(line) if word != "--set"]


def labels_in(source, *overrides):
    batches = [decoded.batch for decoded in read_label_file(source, load(None, overrides))]
    return [
        (name, int(batch.label[row]), int(batch.label_time[row]))
        for batch in batches
        for row, name in enumerate(batch.id_texts(np.arange(len(batch))))
        if not batch.reason[row]
    ]


def test_words_are_read_through_values_and_any_other_is_counted():
    records = [GOOD | {"label": word} for word in ("Fraud", "SAR_FILED", "none", "pending", 1, None)]
    batch = read(records, "values.positive=[fraud, sar_filed]", "values.negative=none")
    assert batch.label.tolist() == [YES, YES, NO, UNKNOWN, UNKNOWN, UNKNOWN]
    assert np.flatnonzero(batch.label_unreadable).tolist() == [3, 4]
    assert not batch.reason.any()


def test_a_decision_acts_only_if_it_is_listed():
    records = [GOOD | {"flagged": word} for word in ("DECLINE", "approve", "NONE", None)]
    assert read(records, "values.flagged=[decline]").flag.tolist() == [YES, NO, NO, UNKNOWN]
    assert read(records).reason[0] == Reason.BAD_FLAG
    assert "values.flagged" in Reason.BAD_FLAG.advice


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00Z", "9999-12-31", "0000-00-00 00:00:00", 0, "2099-12-31", "?"])
def test_a_placeholder_label_time_costs_only_the_label(time):
    batch = read([GOOD | {"label": label, "label_ts": time} for label in (1, None)])
    assert (batch.reason.tolist(), batch.label.tolist()) == ([0, 0], [UNKNOWN, UNKNOWN])
    assert (batch.label_unreadable.tolist(), batch.label_time.tolist()) == ([True, False], [NOON, NOON])


@pytest.mark.parametrize(
    "words", [{1: "fraud", 0: "legit"}, {1: 1, 0: -1}, {1: "SAR filed", 0: "closed: no SAR"}, {1: "B", 0: "A"}]
)
def test_the_advice_for_worded_labels_reads_them_rightly(cli, tmp_path, words):
    EVENTS.with_columns(pl.col("label").replace_strict(words)).write_csv(file := tmp_path / "events.csv")
    out = cli("replay", file).out
    assert "All were used" in out
    assert "WARNING" in out
    assert as_read(file, *advised(out)) == as_read(EVENTS)


def test_the_advice_for_worded_decisions_names_those_that_act(cli):
    decisions = pl.when(pl.col("score") > 0.6).then(pl.lit("DECLINE")).otherwise(pl.lit("APPROVE"))
    EVENTS.with_columns(flagged=decisions).write_csv("events.csv")
    assert advised(cli("replay", "events.csv").err) == ["values.flagged=[DECLINE]"]
    assert "They have: APPROVE, DECLINE" in cli("replay", "events.csv", "--set", "values.flagged=DECLINED").out


@pytest.mark.parametrize(
    ("negative", "positive", "dropped"), [("p_a", "p_b", []), ("p_a", "p_b", ["label"]), ("p_ok", "p_bad", ["label"])]
)
def test_advice_never_picks_the_negative_class(cli, negative, positive, dropped):
    both = EVENTS.with_columns((1 - pl.col("score")).alias(negative), pl.col("score").alias(positive))
    both.drop("score", *dropped).write_csv("events.csv")
    err = cli("replay", "events.csv").err
    assert advised(err) == [f"fields.score={positive}"]
    assert "could be the score" not in err


def test_a_chargeback_is_a_positive_when_only_positives_are_reported():
    records = [{"id": "cb9", "transaction_id": 7, "reported_at": "2026-03-01"}, {"transaction_id": 8, "label": None}]
    names = "fields.label_id=transaction_id", "fields.label_time=reported_at"
    batch = read(records, *names, "labels.absent=negative", reader=read_labels)
    assert batch.reason.tolist() == [0, Reason.BAD_LABEL]
    assert (batch.id[0], batch.label[0], batch.label_time[0]) == (read([GOOD | {"id": 7}]).id[0], YES, MARCH)
    assert read(records, *names, reader=read_labels).reason[0] == Reason.BAD_LABEL
    assert "set labels.absent to negative" in Reason.BAD_LABEL.advice


def test_a_chargeback_file_is_read_as_its_advice_says_and_sorted(tmp_path):
    (file := tmp_path / "cb.csv").write_text("case_id,transaction_id,reported_at\n1,a,14/03/2026\n2,b,02/03/2026\n")
    with pytest.raises(UserError, match="case_id, transaction_id, reported_at") as refusal:
        read_label_file(file, load())
    assert labels_in(file, *advised(str(refusal.value))) == [("b", YES, MARCH + DAY), ("a", YES, MARCH + 13 * DAY)]


@pytest.mark.parametrize("text", ["id\n007\np2\n", "007\np2\n"])
def test_a_plain_list_of_ids_has_no_times(tmp_path, text):
    (file := tmp_path / "ids.txt").write_text(text)
    assert labels_in(file, "labels.absent=negative") == [("007", YES, NO_TIME), ("p2", YES, NO_TIME)]


def test_an_outcome_under_another_name_is_not_taken_for_positives():
    with pytest.raises(UserError, match=r"fields\.label=is_fraud"):
        labels_in(pl.DataFrame({"id": [1, 2], "is_fraud": [0, 1]}), "labels.absent=negative")
