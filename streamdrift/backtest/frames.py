"""A polars frame as `Rows`."""

import numpy as np
import polars as pl

from streamdrift.config import FieldSettings
from streamdrift.ingest.columns import Column
from streamdrift.ingest.selection import feature_names
from streamdrift.ingest.table import Table


class Frame:
    def __init__(self, frame: pl.DataFrame, fields: FieldSettings) -> None:
        while nested := [name for name, kind in frame.schema.items() if kind == pl.Struct]:
            frame = frame.unnest(nested, separator=".")
        self._frame, self._fields = frame, fields
        self.faults = np.zeros(len(frame), np.uint8)

    def column(self, path: str) -> Column | None:
        if path not in self._frame.columns:
            return None
        series = self._frame[path]
        if path == self._fields.id and series.dtype.is_integer():  # as floats, long ids would lose digits
            series = series.cast(pl.String)
        return _column(series)

    def features(self, rows: np.ndarray) -> Table:
        names = feature_names(self._frame.columns, self._fields)
        return Table.of({name: _feature(self._frame[path].gather(rows)) for path, name in names.items()}, len(rows))

    def seen(self) -> list[str]:
        return self._frame.columns


def _column(series: pl.Series) -> Column:
    kind = series.dtype
    if (isinstance(kind, pl.Datetime) and kind.time_zone) or kind.is_integer() or kind.is_float():
        return series.to_numpy()
    if kind.is_nested():
        return [None if cell is None else str(cell) for cell in series.to_list()]
    return series.to_list()


def _feature(series: pl.Series) -> Column:
    return _column(series.cast(pl.String) if series.dtype.is_temporal() else series)
