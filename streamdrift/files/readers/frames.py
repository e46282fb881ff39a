"""Tables as polars frames: how they are tidied, read as `Rows`, and written as JSON."""

import io
import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, partial
from itertools import zip_longest
from typing import Any

import msgspec
import numpy as np
import polars as pl

from streamdrift.config import FieldSettings, limits
from streamdrift.config.paths import splits, within
from streamdrift.errors import UserError
from streamdrift.ingest.aligned import Aligned
from streamdrift.ingest.columns import Column, Names, number, numbers
from streamdrift.ingest.fields.exclusion import shown_paths
from streamdrift.ingest.fields.selection import named_paths, opened_paths
from streamdrift.ingest.formats import envelopes
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.features import feature_table
from streamdrift.ingest.records.objects import VECTOR, Event, each_at_path, flattened, has_path
from streamdrift.ingest.records.payloads import SEEN, Payloads, scalars
from streamdrift.ingest.table import Table

UNREADABLE = "\0unreadable"  # a column that holds the text of each row that could not be split into cells
NESTED = "\0nested"  # one that holds each row's lists, maps and vectors as a JSON object, to be read as JSON is
_encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=str)
_Feature = Callable[[np.ndarray], np.ndarray | Names]  # gives some rows of a column


class Frame:
    """A frame that `tidy` has made, as `Rows`."""

    def __init__(self, frame: pl.DataFrame, fields: FieldSettings) -> None:
        self._frame, self.fields = frame, fields
        self._columns = {name: own for name, own in columns_of(frame).items() if name not in (UNREADABLE, NESTED)}
        self._features: dict[str, _Feature] = {}  # each column is converted once, however many models ask for it
        self.faults = np.zeros(len(frame), np.uint8)
        if UNREADABLE in frame.columns:
            self.faults[frame[UNREADABLE].is_not_null().to_numpy()] = Reason.BAD_ROW

    def take(self, rows: np.ndarray, fields: FieldSettings) -> "Frame":
        return Frame(pl.DataFrame({name: own.gather(rows) for name, own in columns_of(self._frame).items()}), fields)

    def column(self, path: str) -> Column | None:
        if path not in self._columns:
            return self._inner(path)
        if (series := self._columns[path]).null_count() == len(series):
            return None
        is_id = path in (self.fields.id, self.fields.label_id, self.fields.entity)
        if is_id and series.dtype.is_integer() and series.has_nulls():
            series = series.cast(pl.String)  # as floats, long ids would lose digits
        if path not in (self.fields.time, self.fields.label_time) or not isinstance(series.dtype, pl.Datetime):
            return _column(series)
        moments = series.to_numpy()
        return moments if series.dtype.time_zone else moments - np.datetime64(0, "ms")

    def numbers(self, path: str) -> np.ndarray | None:
        if path in self._columns and (parsed := as_numbers(self._columns[path])) is not None:
            return parsed.to_numpy()
        return None if (values := self.column(path)) is None else numbers(values)

    def mention(self, path: str, rows: np.ndarray) -> np.ndarray:
        if any(within(column, path) for column in self._columns):
            return np.ones(len(rows), bool)
        found = [has_path(parts, path) for parts in self._parts(rows, self.fields)]
        return np.array(found, bool) if found else np.zeros(len(rows), bool)

    def features(self, rows: np.ndarray, fields: FieldSettings) -> Table:
        inner = dict(flattened(self._parts(rows, fields), opened_paths(fields)))

        def column(path: str) -> Column | Names:
            if path in inner:
                return inner[path]
            if path not in self._features:
                self._features[path] = _feature(self._columns[path])
            return self._features[path](rows)

        return feature_table(self._columns | inner, column, len(rows), fields)

    def seen(self) -> list[str]:
        inner = dict(
            flattened(self._parts(np.arange(min(SEEN, len(self.faults))), self.fields), opened_paths(self.fields))
        )
        emptied = {path for path, cells in inner.items() if all(cell is None for cell in cells)}
        return shown_paths((path for path in self._columns | inner if path not in emptied), self.fields)

    def _inner(self, path: str) -> Column | None:
        """What a path finds in a list, a map or a vector, or in a text that holds JSON."""
        for outer, rest in splits(path):
            if outer in self._columns and self._columns[outer].dtype == pl.String:
                return scalars(each_at_path(self._columns[outer].to_list(), rest))
        if self._nested is None:
            return None
        return self._nested.column(path)

    @cached_property
    def _nested(self) -> Payloads | None:
        if NESTED not in self._frame.columns:
            return None
        return Payloads(self._frame[NESTED].fill_null(b"{}").to_list(), self.fields, enveloped=False)

    def _parts(self, rows: np.ndarray, fields: FieldSettings) -> list[Event]:
        """For each of these rows, the values that may have parts of their own. Empty if the frame has none such."""
        texts = sorted(
            path for path in opened_paths(fields) & self._columns.keys() if self._columns[path].dtype == pl.String
        )
        if not texts and not self._nested:
            return []
        parts = self._nested.events(rows) if self._nested else [{} for _ in rows]
        for path in texts:
            for part, cell in zip(parts, self._columns[path].gather(rows).to_list(), strict=True):
                part[path] = cell
        return parts


def tidy(frame: pl.DataFrame, fields: FieldSettings) -> pl.DataFrame:
    """Flat, with columns named as the settings spell them, and of types that JSON can carry without loss."""
    while structs := [
        name for name, kind in frame.schema.items() if isinstance(kind, pl.Struct) and not _is_vector(kind)
    ]:
        frame = frame.unnest(structs, separator=".")
    if not envelopes.reached_into(named_paths(fields)) and (row := envelopes.row_columns(frame.columns, fields.score)):
        frame = pl.DataFrame(
            {row.get(name, name): own for name, own in columns_of(frame).items() if name in (*row, UNREADABLE)}
        )
    if frame.width > limits.FEATURES + (UNREADABLE in frame):
        raise UserError(f"The table has over {limits.FEATURES:,} columns, which is the limit. Export fewer.")
    columns = columns_of(frame.rename(respelled(frame.columns, fields)))
    nested = {name: own for name, own in columns.items() if own.dtype.is_nested() or own.dtype == pl.Object}
    plain = {name: _plain(name, series, fields) for name, series in columns.items() if name not in nested}
    if nested:
        plain[NESTED] = _as_objects(nested)
    return pl.DataFrame(plain)


def columns_of(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """The series have no names of their own, since polars would take one such as `*` or `^a$` for a pattern."""
    return {series.name: series.rename("") for series in frame.iter_columns()}


def as_numbers(series: pl.Series) -> pl.Series | None:
    """Texts as the numbers that they spell, or None unless they all plainly do."""
    if series.dtype != pl.String or number(series.first()) is None:
        return None
    parsed = series.cast(pl.Float64, strict=False)
    return parsed if parsed.null_count() == series.null_count() else None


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


@lru_cache(maxsize=4 * limits.FEATURES)  # it is asked for each column and setting in each chunk
def folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def as_json(frame: pl.DataFrame, times: dict[str, np.ndarray]) -> list[bytes | None]:
    """A JSON object for each row. `times` holds, by column, the instants to write in place of those that were read."""
    events = frame.drop(UNREADABLE, NESTED, strict=False).with_columns(pl.selectors.temporal().cast(pl.String))
    for name in times.keys() & set(events.columns):
        written = pl.Series(times[name]).dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ")
        events = events.with_columns(written.fill_null(columns_of(events)[name].cast(pl.String)).rename(name))
    events.write_ndjson(buffer := io.BytesIO())
    lines: list[bytes | None] = [*buffer.getvalue().splitlines()]
    if NESTED in frame.columns:
        pairs = zip_longest(lines, frame[NESTED].to_list())
        lines = [line[:-1] + b"," + nested[1:] if line and nested else line or nested for line, nested in pairs]
    if UNREADABLE in frame.columns:
        return [line if text is None else text.encode() for line, text in zip(lines, frame[UNREADABLE], strict=True)]
    return lines


def _as_objects(columns: dict[str, pl.Series]) -> pl.Series:
    """Each row as JSON. polars is the quicker, but writes only numbers as they must be read."""
    if all(_holds_numbers(own.dtype) for own in columns.values()):
        return pl.DataFrame(columns).to_struct().struct.json_encode().cast(pl.Binary)
    rows = zip(*(own.to_list() for own in columns.values()), strict=True)
    return pl.Series((_encoder.encode(dict(zip(columns, cells, strict=True))) for cells in rows), dtype=pl.Binary)


def _holds_numbers(kind: Any) -> bool:
    if isinstance(kind, pl.Struct):
        return all(_holds_numbers(field.dtype) for field in kind.fields)
    if isinstance(kind, pl.List | pl.Array):
        return _holds_numbers(kind.inner)
    return kind in (pl.Float64, pl.Int8, pl.Int32, pl.Int64)


def _is_vector(kind: pl.Struct) -> bool:
    return {field.name for field in kind.fields} == VECTOR


def _plain(name: str, series: pl.Series, fields: FieldSettings) -> pl.Series:
    kind = series.dtype
    if (kind.is_decimal() and name in (fields.id, fields.label_id, fields.version)) or kind in (
        pl.Categorical,
        pl.Enum,
        pl.Time,
    ):
        return series.cast(pl.String)
    if kind.is_float() or kind.is_decimal() or kind in (pl.Int128, pl.UInt128):
        return series.cast(pl.Float64)
    if kind == pl.Date:
        return series.cast(pl.Datetime("ms"))
    if kind == pl.Duration:
        return series.dt.total_seconds(fractional=True)
    if kind == pl.Binary:
        return series.bin.encode("hex")
    return series


def _feature(series: pl.Series) -> _Feature:
    if not series.dtype.is_numeric() and series.dtype != pl.Boolean:
        series = series.cast(pl.String)
        if (parsed := as_numbers(series)) is None:
            kind = pl.Categorical(pl.Categories.random())  # of its own, as the usual ones are shared by the process
            coded = series.fill_null("").cast(kind)  # the categories last only as long as this does
            codes = coded.to_physical().to_numpy()
            words = pl.int_range(int(codes.max()) + 1 if len(codes) else 0, dtype=pl.UInt32, eager=True).cat.to(kind)
            return partial(_used, codes, words.cast(pl.String))
        series = parsed
    return np.asarray(_column(series)).take


def _used(codes: np.ndarray, words: pl.Series, rows: np.ndarray) -> Names:
    """With only the words that these rows have."""
    used = np.bincount(own := codes[rows], minlength=len(words)) > 0
    return Names((np.cumsum(used) - 1)[own], words.filter(used).to_list())


def _column(series: pl.Series) -> Column:
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return series.cast(pl.Int8).to_numpy() if series.dtype == pl.Boolean else series.to_numpy()
    series = series.cast(pl.String)
    if not series.has_nulls() and (sizes := series.str.len_bytes()).min() == sizes.max():
        return Aligned.joined(series.str.join("\n").item(), len(series)) or series.to_list()
    return series.to_list()
