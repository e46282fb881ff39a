"""One reference file may hold the events of many models."""

from unittest.mock import patch

import polars as pl
import pytest

from streamdrift.config import load
from streamdrift.engine.state.codec import encode
from streamdrift.files import bootstrap, formats
from tests.backtest.exports import payments


def reference(events, file):
    events.write_parquet(file)
    return bootstrap.read_bootstrap(load(None, [f"reference.file={file}", "window.size=1d"])).reference


@pytest.mark.parametrize("timed", [True, False], ids=["timed", "folds"])
def test_each_model_gets_what_a_file_of_its_own_would_give_from_one_pass(tmp_path, monkeypatch, timed):
    monkeypatch.setattr(bootstrap, "_SHELVED_IN_MEMORY", 1000)
    events = payments().with_columns(model=pl.format("m{}", pl.int_range(pl.len()) % 3))
    events = events if timed else events.drop("ts", "label_ts", strict=False)
    shared = reference(events, tmp_path / "all.parquet")
    shared("m0")
    for model in ("m0", "m1", "m2"):
        with patch.object(formats, "read", side_effect=AssertionError("the file was read again")):
            summaries, _ = shared(model)
        own, _ = reference(events.filter(model=model), tmp_path / f"{model}.parquet")(model)
        assert sum(summary.events for summary in summaries) == len(events.filter(model=model))
        assert list(map(encode, summaries)) == list(map(encode, own))


@pytest.mark.parametrize("models", [1, 2])
def test_a_model_that_is_added_to_the_file_after_the_start_disturbs_no_other(tmp_path, models):
    events = payments().with_columns(model=pl.format("m{}", pl.int_range(pl.len()) % (models + 1)))
    started = reference(events.filter(pl.col("model") != f"m{models}"), file := tmp_path / "all.parquet")
    events.write_parquet(file)
    summaries, _ = started("m0")
    assert sum(summary.events for summary in summaries) == len(events.filter(model="m0"))
