"""Reads Parquet, with what its writers mean by their types."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from streamdrift.errors import UserError

_BUFFER = 2**16  # bytes, for each column


@contextmanager
def opened(file: Path) -> Iterator[pq.ParquetFile]:
    """polars would hold a whole row group, which can be gigabytes, where pyarrow holds a page of each column."""
    try:
        with pq.ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False, coerce_int96_timestamp_unit="us") as stored:
            yield stored
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"{file} is empty, cut off, or not Parquet ({cause}). Export or copy it again.") from None


def frames(stored: pq.ParquetFile, rows: int) -> Iterator[pl.DataFrame]:
    """INT96, in which Spark writes times, has no zone in the file and is an instant all the same."""
    instants = {column.path for column in stored.schema if column.physical_type == "INT96"}
    for batch in stored.iter_batches(rows, use_threads=False):
        yield from_arrow(batch, instants)


def categorical_columns(file: Path) -> list[str]:
    """Those that were categories in the frame that was saved. Of numbers, only pandas' own notes say so."""
    with opened(file) as stored:
        schema = stored.schema_arrow
    names = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    with suppress(ValueError, KeyError, TypeError):
        names += [
            each["field_name"] for each in schema.pandas_metadata["columns"] if each["pandas_type"] == "categorical"
        ]
    return list(dict.fromkeys(names))


def from_arrow(batch: pa.RecordBatch | pa.Table, instants: Collection[str] = ()) -> pl.DataFrame:
    """`instants` are the paths of times that are in UTC, though their type has no zone."""
    return pl.DataFrame(batch.cast(pa.schema(_portable(field, instants) for field in batch.schema)))


def _portable(field: pa.Field, instants: Collection[str], prefix: str = "") -> pa.Field:
    """polars has no zones such as +05:30 and no decimals of 256 bits, and cannot cast extension types."""
    kind = getattr(field.type, "storage_type", field.type)
    if pa.types.is_timestamp(kind) and (kind.tz or prefix + field.name in instants):
        kind = pa.timestamp(kind.unit, "UTC")
    elif pa.types.is_decimal256(kind):
        kind = pa.float64()
    elif pa.types.is_struct(kind):
        kind = pa.struct([_portable(inner, instants, f"{prefix}{field.name}.") for inner in kind])
    return pa.field(field.name, kind)
