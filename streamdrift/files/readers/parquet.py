"""Reads Parquet, with what its writers mean by their types."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from streamdrift.errors import UserError
from streamdrift.files.readers.frames import from_arrow

MAGIC = b"PAR1"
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
