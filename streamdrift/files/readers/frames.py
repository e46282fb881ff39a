"""Tables as polars frames: how they are tidied, read as `Rows`, and written as JSON."""

import io
import re
from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa

from streamdrift.config import FieldSettings, limits
from streamdrift.errors import UserError
from streamdrift.ingest.batch import Reason
from streamdrift.ingest.columns import Column
from streamdrift.ingest.exclusion import shown_paths
from streamdrift.ingest.selection import feature_names, named_paths
from streamdrift.ingest.table import Table

UNREADABLE = "\0unreadable"  # a column that holds the text of each row that could not be split into cells


class Frame:
    """A frame that `tidy` has made, as `Rows`."""

    def __init__(self, frame: pl.DataFrame, fields: FieldSettings) -> None:
        self.faults = np.zeros(len(frame), np.uint8)
        if UNREADABLE in frame.columns:
            self.faults[frame[UNREADABLE].is_not_null().to_numpy()] = Reason.BAD_ROW
        self._columns, self._fields = columns_of(frame.drop(UNREADABLE, strict=False)), fields

    def column(self, path: str) -> Column | None:
        if path not in self._columns or (series := self._columns[path]).null_count() == len(series):
            return None
        if (
            path in (self._fields.id, self._fields.label_id, self._fields.entity) and series.dtype.is_integer()
        ):  # as floats, long ids would lose digits
            series = series.cast(pl.String)
        if path not in (self._fields.time, self._fields.label_time) or not isinstance(series.dtype, pl.Datetime):
            return _column(series)
        moments = series.to_numpy()
        return moments if series.dtype.time_zone else moments - np.datetime64(0, "ms")

    def mention(self, path: str, rows: np.ndarray) -> np.ndarray:
        return np.full(len(rows), path in self._columns)

    def features(self, rows: np.ndarray) -> Table:
        names = feature_names(self._columns, self._fields)
        return Table.of({name: _column(self._columns[path].gather(rows)) for path, name in names.items()}, len(rows))

    def seen(self) -> list[str]:
        return shown_paths(self._columns, self._fields)


def from_arrow(batch: pa.RecordBatch | pa.Table) -> pl.DataFrame:
    return pl.DataFrame(batch.cast(pa.schema(map(_portable, batch.schema))))


def tidy(frame: pl.DataFrame, fields: FieldSettings) -> pl.DataFrame:
    """Flat, with columns named as the settings spell them, and of types that JSON can carry without loss."""
    while nested := [name for name, kind in frame.schema.items() if kind == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    if frame.width > limits.FEATURES + (UNREADABLE in frame):
        raise UserError(f"The table has over {limits.FEATURES:,} columns, which is the limit. Export fewer.")
    frame = frame.rename(respelled(frame.columns, fields))
    return pl.DataFrame({name: _plain(name, series, fields) for name, series in columns_of(frame).items()})


def columns_of(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """The series have no names of their own, since polars would take one such as `*` or `^a$` for a pattern."""
    return {series.name: series.rename("") for series in frame.iter_columns()}


def respelled(columns: Iterable[str], fields: FieldSettings) -> dict[str, str]:
    """For a column that a setting names but for case and spacing, such as `Model Version`, the setting's spelling."""
    columns, spellings = list(columns), {}
    for name in named_paths(fields):
        alike = [column for column in columns if folded(column) == folded(name)]
        if name in alike or not alike:
            continue
        if len(alike) > 1:
            raise UserError(f"The columns {alike[0]!r} and {alike[1]!r} could both be `{name}`. Rename one of them.")
        spellings[alike[0]] = name
    return spellings


def folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def as_json(frame: pl.DataFrame, times: dict[str, np.ndarray]) -> list[bytes | None]:
    """A JSON object for each row. `times` holds, by column, the instants to write in place of those that were read."""
    events = frame.drop(UNREADABLE, strict=False).with_columns(pl.selectors.temporal().cast(pl.String))
    for name, moments in times.items():
        written = pl.Series(moments).dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ")
        events = events.with_columns(written.fill_null(columns_of(events)[name].cast(pl.String)).rename(name))
    events.write_ndjson(buffer := io.BytesIO())
    lines: list[bytes | None] = [*buffer.getvalue().splitlines()]
    if UNREADABLE in frame.columns:
        return [line if text is None else text.encode() for line, text in zip(lines, frame[UNREADABLE], strict=True)]
    return lines


def _portable(field: pa.Field) -> pa.Field:
    """polars has no zones such as +05:30 and no decimals of 256 bits, and cannot cast extension types."""
    kind = getattr(field.type, "storage_type", field.type)
    if pa.types.is_timestamp(kind) and kind.tz:
        kind = pa.timestamp(kind.unit, "UTC")
    elif pa.types.is_decimal256(kind):
        kind = pa.float64()
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_portable, kind))
    return pa.field(field.name, kind)


def _plain(name: str, series: pl.Series, fields: FieldSettings) -> pl.Series:
    kind = series.dtype
    if (kind.is_decimal() and name in (fields.id, fields.version)) or kind in (pl.Categorical, pl.Enum, pl.Time):
        return series.cast(pl.String)
    if kind.is_float() or kind.is_decimal() or kind in (pl.Int128, pl.UInt128):
        return series.cast(pl.Float64)
    if kind == pl.Date:
        return series.cast(pl.Datetime("ms"))
    if kind == pl.Duration:
        return series.dt.total_seconds(fractional=True)
    if kind == pl.Binary:
        return series.bin.encode("hex")
    if kind.is_nested() or kind == pl.Object:
        return pl.Series([None if cell is None else str(cell) for cell in series.to_list()], dtype=pl.String)
    return series


def _column(series: pl.Series) -> Column:
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return series.cast(pl.Int8).to_numpy() if series.dtype == pl.Boolean else series.to_numpy()
    return series.cast(pl.String).to_list()
