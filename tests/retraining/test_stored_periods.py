import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from streamdrift.engine.state import codec
from streamdrift.retraining.periods import history as store
from streamdrift.retraining.periods.history import MAX_ROWS, History
from streamdrift.retraining.periods.period_sample import RowBudget
from streamdrift.times import DAY, HOUR
from streamdrift.windows import grid
from tests.engine.stages import restored
from tests.retraining.histories import FIRST, fed, history, labels, settings, summary

CONFIG = settings()
FOUR = pl.DataFrame({"id": list("abcd"), "ts": FIRST, "score": [0.1, 0.2, 0.8, 0.9], "row": range(4)})


def outcomes(events, on, *reports, absent="unknown"):
    """The labels in use on a day, by row, or None while some are awaited. A report is (id, label, day)."""
    kept, config = History({}, 10), settings("labels.maturity=5d", f"labels.absent={absent}")
    kept.add(summary(events, config), int(grid.bins(0.5)))
    kept.add(summary(FOUR.with_columns(id=pl.lit("next"), ts=FIRST + (on - 1) * DAY), config), 0)
    for name, label, known in (*reports, ("next", 0, on - 0.01)):  # so that the feed is alive
        kept.label(
            labels(pl.DataFrame({"id": [name], "label": [label], "label_ts": [FIRST + int(known * DAY)]}), config)
        )
    kept.close()
    period = kept.outcomes(DAY, FIRST + on * DAY, config.labels).usable.get(FIRST)
    return period and dict(zip(period.rows.features.values[period.used, 0], period.positive, strict=True))


@pytest.mark.parametrize(
    ("absent", "expected"),
    [
        ("unknown", {0: 1, 3: 1}),
        ("negative", {0: 1, 1: 0, 2: 0, 3: 1}),
        ("negative_unless_flagged", {0: 1, 1: 0, 3: 1}),
    ],
)
def test_absent_labels_are_awaited_until_maturity(absent, expected):
    reports = ("a", 1, 1), ("d", 1, 2), ("stranger", 1, 2)
    assert outcomes(FOUR, 5, *reports, absent=absent) is None
    assert outcomes(FOUR, 6, *reports, absent=absent) == expected


def test_an_events_own_flag_outranks_the_cutoff():
    events = FOUR.with_columns(flagged=pl.Series([1, 0, 0, None]))
    assert outcomes(events, 6, absent="negative_unless_flagged") == {1: 0, 2: 0}


def test_the_last_label_wins():
    events = FOUR.with_columns(label=0, label_ts=FIRST + DAY * pl.Series([0, 0, 3, 9]))
    reports = ("a", 1, 1), ("b", 1, 1), ("c", 1, 1), ("d", 1, 1), ("b", 0, 2)
    assert outcomes(events, 4, *reports) == {0: 1, 1: 0, 2: 0, 3: 1}


def test_sample_stands_for_busy_and_quiet_windows_alike():
    busy, quiet = history(1, events=60_000, bias=-9), history(1, events=1500, seed=1).with_columns(a=pl.col("a") + 50)
    kept = History({}, 10)
    for window in (busy, quiet):
        kept.add(summary(window, CONFIG), 0)
    kept.close()
    assert kept.samples(FIRST + DAY)[FIRST].weights().sum() == pytest.approx(61_500, rel=0.05)
    period = kept.outcomes(DAY, FIRST + DAY, CONFIG.labels).usable[FIRST]
    from_quiet = period.rows.features.values[:, 0] > 25
    assert len(period.rows) == MAX_ROWS
    assert period.weight[from_quiet].sum() == pytest.approx(1500, rel=0.2)
    assert period.weight[period.positive & ~from_quiet].sum() == pytest.approx(busy["label"].sum(), rel=0.1)
    assert (period.positive & ~from_quiet).sum() > 0.8 * busy["label"].sum()


def test_hourly_windows_and_labels_write_and_hold_little():
    events, kept, last, written = history(1, events=48_000), History({}, 10), {}, 0
    for _, window in events.group_by(pl.col("ts") // HOUR, maintain_order=True):
        kept.add(summary(window.drop("label"), CONFIG), 0)
        kept.label(labels(window.select("id", "label", label_ts="ts"), CONFIG))
        written += sum(len(codec.encode(part)) for key, part in kept.parts().items() if part is not last.get(key))
        last = kept.parts()
        assert sum(len(part) for key, part in last.items() if key.startswith("rows/")) < 1.5 * MAX_ROWS
    kept.close()
    closed = kept.parts()
    assert kept.outcomes(DAY, FIRST + DAY, CONFIG.labels).usable[FIRST]
    assert written < 5 * sum(len(codec.encode(part)) for part in closed.values())
    kept.close()
    assert all(part is closed[key] for key, part in kept.parts().items())


@pytest.mark.parametrize("restart", [3, 9, 20])
def test_pieces_that_shrank_after_they_were_stored_give_the_same_period_after_a_restart(restart):
    events, kept, written, last = history(1, events=48_000), History({}, 10), {}, {}
    for hour, (_, window) in enumerate(events.group_by(pl.col("ts") // HOUR, maintain_order=True)):
        if hour == restart:
            restarted = History({key: codec.decode(*each) for key, each in written.items()}, 10)
            assert len(restarted.parts()[f"rows/{FIRST}/00"]) > len(last[f"rows/{FIRST}/00"])
        for own in [kept] if hour < restart else [kept, restarted]:
            own.add(summary(window.drop("label"), CONFIG), 0)
        parts = kept.parts()
        written |= {key: (codec.encode(part), type(part)) for key, part in parts.items() if part is not last.get(key)}
        last = parts
    for own in (kept, restarted):  # the labels of all events come, and then some are scored again
        own.label(labels(events.select("id", "label", label_ts="ts"), CONFIG))
        own.add(summary(events.head(2000).drop("label").with_columns(pl.col("ts") + 1), CONFIG), 0)
        own.close()
    assert codec.encode(restarted.parts()) == codec.encode(kept.parts())


def test_periods_share_a_fixed_budget(monkeypatch):
    monkeypatch.setattr(store, "BUDGET", RowBudget(96 * MAX_ROWS, 200_000))
    kept = History({}, 1000)
    for _, own in history(200, events=60).group_by(pl.col("ts") // DAY, maintain_order=True):
        kept.add(summary(own, CONFIG), 0)
    kept.close()
    assert np.mean([rows.weights().sum() for rows in kept.parts().values()]) == pytest.approx(60, rel=0.1)
    size = sum(len(rows) * (48 + 4 * 2) for rows in kept.parts().values())
    assert 150_000 < size <= 200_000


def test_a_growing_history_is_cut_down_a_few_periods_at_a_time_and_alike_after_a_restart(monkeypatch):
    monkeypatch.setattr(store, "MAX_ROWS", 50)
    monkeypatch.setattr(store, "BUDGET", RowBudget(96 * 50, 10**9))
    kept, restarted, last = History({}, 160), History({}, 160), {}
    for _, own in history(180, events=60).group_by(pl.col("ts") // DAY, maintain_order=True):
        for each in (kept, restarted):
            each.add(summary(own, CONFIG), 0)
            each.close()
        assert sum(part is not last.get(key) for key, part in kept.parts().items()) <= store.STEP + 1
        last, stored = kept.parts(), {key: codec.encode(part) for key, part in restarted.parts().items()}
        assert stored == {key: codec.encode(part) for key, part in last.items()}
        restarted = History(restored("retraining", restarted.parts()), 160)
    assert [len(rows) for rows in last.values()] == [96 * 50 // 160] * 160


def test_periods_that_no_plan_needs_are_dropped():
    planner = fed(history(40, events=10).drop("label"), settings("labels.maturity=20d"))
    planner.plan(FIRST + 40 * DAY)
    assert sum(key.startswith("rows/") for key in planner.parts()) == 20


def test_a_label_goes_to_the_version_that_it_names_or_to_both():
    kept = History({}, 10)
    for version in ("1", "2"):
        own = summary(FOUR.with_columns(row=pl.col("row") + 10 * int(version)), CONFIG)
        kept.add(replace(own, slot=own.slot._replace(version=version)), 0)
    late = {"id": list("aabcd"), "model_version": ["1", "2", None, None, None], "label": [1, 0, 1, 0, 0]}
    kept.label(labels(pl.DataFrame(late).with_columns(label_ts=FIRST), CONFIG))
    kept.close()
    period = kept.outcomes(DAY, FIRST + DAY, CONFIG.labels).usable[FIRST]
    assert sorted(period.rows.features.values[period.used[period.positive], 0]) == [10, 11, 21]


def test_hundreds_of_features_with_a_text_among_them_get_a_plan():
    events = history(3, events=200).with_columns(
        *((pl.col("a") * n).sin().alias(f"f{n}") for n in range(300)),
        shop=pl.when(pl.col("b") > 0).then(pl.lit("web")).otherwise(pl.lit("store")),
    )
    planner = fed(events.gather_every(2), CONFIG)
    planner.add(summary(events.head(200).gather_every(2, offset=1), CONFIG), 0)
    assert len(planner.plan(FIRST + 3 * DAY).periods) == 3
