"""`streamdrift.replay`: a replay from Python."""

import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from streamdrift.backtest import replaying
from streamdrift.backtest.result import Result
from streamdrift.config.loading import load_mapping
from streamdrift.errors import UserError
from streamdrift.files.readers.parquet import from_arrow


def replay(
    source: Any,
    settings: Mapping[str, Any] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    labels: Any = None,
) -> Result:
    """Runs the monitor over a path, or over a pandas or polars frame, and returns its windows, events and plans.

    `settings`, such as `{"window.size": "1d"}`, are laid over those of the YAML file `config`.
    `labels` is a path or a frame of labels that came apart from their events, such as chargebacks.
    A mistake in either, or input that cannot be used, raises `streamdrift.errors.UserError`.
    Whatever puts the result in doubt is a `UserWarning`.
    Several models are judged on all the cores that this process may use, with the same result as on one.
    """
    given = load_mapping(Path(config) if config else None, settings or {})
    result = replaying.replay(_events(source), given, labels=None if labels is None else _events(labels))
    if result.doubts:
        advice = [*result.intake.explained(), *(notice.text for notice in result.notices if notice.warning)]
        warnings.warn(" ".join(result.doubts + advice), stacklevel=2)
    return result


def _events(source: Any) -> Path | pl.DataFrame:
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if not hasattr(source, "iloc") or not hasattr(source, "columns"):
        raise UserError(f"Cannot replay a {type(source).__name__}. Pass a path, or a pandas or polars DataFrame.")
    named = [name for name in source.index.names if name is not None and name not in source.columns]
    frame = source.reset_index(named) if named else source
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise UserError(f"The frame has two columns named {twice[0]!r}. Rename one of them.")
    return from_arrow(pa.table({str(name): _from_pandas(column) for name, column in frame.items()}))


def _from_pandas(column: Any) -> pa.Array:
    """Arrow refuses a column of mixed types, and its categories may be of any type, so those become text."""
    with suppress(pa.ArrowException, OverflowError):
        if column.dtype != "category":
            return pa.array(column, from_pandas=True)
    if set(map(type, column.dropna())) == {dict}:
        cells = [cell if isinstance(cell, dict) else {} for cell in column]
        return pl.DataFrame(cells, infer_schema_length=None, strict=False).to_struct().to_arrow()
    texts = pa.array(column.astype("string"))
    return texts.dictionary_encode() if column.dtype == "category" else texts
