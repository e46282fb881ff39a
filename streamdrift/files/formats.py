"""Which files hold events, in what format, and their records a chunk at a time."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal, cast
from urllib.parse import unquote

import numpy as np
import polars as pl

from streamdrift.config import FieldSettings, limits
from streamdrift.errors import UserError
from streamdrift.files import recordings
from streamdrift.files.chunks import Chunk
from streamdrift.files.readers import delta
from streamdrift.files.readers.delimited import read_table
from streamdrift.files.readers.frames import tidy
from streamdrift.ingest.fields.selection import named_paths
from streamdrift.ingest.records.packed import Packed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Format = Literal["JSON Lines", "CSV", "Parquet", "recording"]
Piece = tuple[Chunk, float]  # with the share of its file that has been read

OUTPUTS, SWEEP = ("windows.jsonl", "events.jsonl", "plans.jsonl"), "sweep.jsonl"  # a folder of events may hold them
TABLES = "stability.csv", "performance.csv"  # which are written beside the outputs
ROWS = 50_000  # in a chunk, unless they are wide
_CELLS = 2_000_000
_BYTES = 16_000_000
_BOM = b"\xef\xbb\xbf"
_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON Lines"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "CSV"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    ".rec": "recording",
}
_UNSUPPORTED = {
    **dict.fromkeys((".pb", ".binpb", ".proto", ".protobuf"), "Protobuf"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a workbook"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z"), "an archive"),
    ".avro": "an Avro container",
}
_COMPRESSED: dict[str, Callable[[IO[bytes]], object]] = {
    **dict.fromkeys((".gz", ".gzip"), gzip.open),
    **dict.fromkeys((".zst", ".zstd"), zstd.open),
}


def find(path: Path) -> list[Path]:
    """The file itself, or the files of events in and under a folder, by name."""
    if not path.exists():
        raise UserError(f"There is no file or folder {path}. Check the path.")
    if not path.is_dir():
        if not path.is_file():
            raise UserError(f"{path} is a pipe or a device, and events may have to be read twice. Save them to a file.")
        return [path]
    files = delta.current(path, [file for file in _visible(path) if _holds_events(file)])
    if not files:
        raise UserError(f"{path} holds no file whose name ends in one of {', '.join(_FORMATS)}. Name a file instead.")
    return files


def passed_over(path: Path) -> list[Path]:
    """The files of a folder that `find` leaves out for their names alone."""
    return [file for file in _visible(path) if not _holds_events(file)]


def format_of(file: Path) -> Format:
    if recordings.is_recording(file):
        return "recording"
    if (suffix := _suffix(file)) in _UNSUPPORTED:
        raise UserError(
            f"{file} is {_UNSUPPORTED[suffix]}, which is unsupported. Save the events as JSON Lines, CSV or Parquet."
        )
    return _FORMATS.get(suffix) or _by_content(file)


def _holds_events(file: Path) -> bool:
    """Athena, Hive and Firehose give their files no extension. Any text could pass for CSV, so that needs one."""
    return _suffix(file) in _FORMATS | _UNSUPPORTED or (not _suffix(file) and _by_content(file) != "CSV")


def _by_content(file: Path) -> Format:
    with _opened(file) as (stream, _):
        start = stream.read(100).removeprefix(_BOM).lstrip()
    return "JSON Lines" if start.startswith(b"{") else "Parquet" if start.startswith(b"PAR1") else "CSV"


def read(file: Path, root: Path, fields: FieldSettings) -> Iterator[Piece]:
    """Places count from 1. A folder under `root` such as model=fraud gives its events that field, if it is used."""
    kind = format_of(file)
    if kind == "recording":
        yield from recordings.chunks(file)
        return
    folders = (part.partition("=") for part in file.relative_to(root).parts[:-1])
    given = {key: unquote(value) for key, _, value in folders if value and key in named_paths(fields)}
    if kind == "JSON Lines":
        yield from _lines(file, given)
        return
    for frame, place, share in _parquet(file) if kind == "Parquet" else _text_table(file, fields):
        frame = frame.with_columns(pl.lit(value).alias(key) for key, value in given.items() if key not in frame)
        yield Chunk(tidy(frame, fields), place), share


def slices(frame: pl.DataFrame, fields: FieldSettings) -> Iterator[Piece]:
    """`read`, for a table that is in memory."""
    done = 0
    for part in frame.iter_slices(_rows(frame.width)):
        done += len(part)
        yield Chunk(tidy(part, fields), np.arange(done - len(part), done) + 1), done / len(frame)


def _visible(folder: Path) -> list[Path]:
    """Neither hidden files, nor markers such as _SUCCESS, nor the outputs of a replay."""
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
        and not (file.name in (*OUTPUTS, *TABLES) and all(file.with_name(name).exists() for name in OUTPUTS))
        and file.name != SWEEP
    ]


def _suffix(file: Path) -> str:
    return (file.with_suffix("") if file.suffix.lower() in _COMPRESSED else file).suffix.lower()


def _rows(width: int) -> int:
    return min(ROWS, _CELLS // max(width, 1) + 1)


@contextmanager
def _opened(file: Path) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    """A file's content, and a way to ask what share of it has been read."""
    try:
        with file.open("rb") as raw:
            size, expand = max(file.stat().st_size, 1), _COMPRESSED.get(file.suffix.lower())
            yield cast(IO[bytes], expand(raw)) if expand else raw, lambda: raw.tell() / size
    except (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError):
        raise UserError(f"{file} is cut off, damaged, or not compressed as its name says. Copy it again.") from None
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8: in Excel, as CSV UTF-8.") from None
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None


def _lines(file: Path, given: dict[str, str]) -> Iterator[Piece]:
    opening = json.dumps(given).encode()[:-1] + b","
    with _opened(file) as (stream, share):
        done, block = 0, _start(stream.read(_BYTES), file)
        while block:
            lines = Packed.lines(block)
            if last := block[block.rfind(b"\n") + 1 :]:
                while not last.endswith(b"\n") and (more := stream.readline(_BYTES)):
                    last = last[:_BYTES] + more  # enough to show that it is too large
                lines = Packed.join([lines, Packed.of([last])])
            for start in range(0, len(lines), ROWS):
                some, rows = lines[start : start + ROWS].without_blank()
                if given:  # they go first, so that an event's own value wins
                    some = Packed.of([line and line.replace(b"{", opening, 1) for line in some])
                if some:
                    yield Chunk(some, rows + done + start + 1), share()
            done, block = done + len(lines), stream.read(_BYTES)


def _start(block: bytes, file: Path) -> bytes:
    block = block.removeprefix(_BOM)
    if block.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.")
    first = block[:1000].lstrip().partition(b"\n")[0].strip()
    if first in (b"[", b"{") or first.startswith(b"[{"):
        program = "." if first == b"{" else ".[]"
        raise UserError(f"{file} must hold one event a line. Rewrite it with: jq -c '{program}' {file} > scored.jsonl")
    if b"\n" not in block.strip() and (way := _way_to_lines(block.decode(errors="replace").strip(), file)):
        raise UserError(f"{file} has all its events on one line, and must hold one event a line. {way}")
    return block


def _way_to_lines(line: str, file: Path) -> str | None:
    """How to rewrite a file whose only line holds many events. None if that line may be one event."""
    from_pandas = "From pandas, write it with to_json(orient='records', lines=True), or with to_parquet."
    try:
        first, end = json.JSONDecoder().raw_decode(line)
    except (ValueError, RecursionError):  # it may be only the start of a very long line
        return from_pandas if len(line) > limits.EVENT_BYTES else None
    if end < len(line):
        return f"Rewrite it with: jq -c . {file} > scored.jsonl" if line[end:].lstrip().startswith("{") else None
    parts = list(first.values()) if isinstance(first, dict) else []
    shapes = {tuple(part) if isinstance(part, dict) else len(part) if isinstance(part, list) else 0 for part in parts}
    if len(parts) > 1 and len(shapes) == 1 and parts[0] and 0 not in shapes:  # by column, or by row number
        return from_pandas
    for key, part in first.items() if parts else ():
        listed = isinstance(part, list) and len(part) > 1 and all(isinstance(item, dict | list) for item in part)
        if listed and (key in ("data", "records", "rows", "events") or len(parts) == 1):
            return (
                from_pandas
                if key == "data"
                else f"Rewrite it with: jq -c '.[{json.dumps(key)}][]' {file} > scored.jsonl"
            )
    return None


def _text_table(file: Path, fields: FieldSettings) -> Iterator[tuple[pl.DataFrame, np.ndarray, float]]:
    with _opened(file) as (stream, share):
        text = io.TextIOWrapper(stream, "utf-8-sig")
        for frame, place in read_table(text, str(file), fields):
            yield frame, place, share()
        text.close()


def _parquet(file: Path) -> Iterator[tuple[pl.DataFrame, np.ndarray, float]]:
    from streamdrift.files.readers import parquet  # pyarrow is slow to import

    with parquet.opened(file) as stored:
        done = 0
        for frame in parquet.frames(stored, _rows(len(stored.schema))):
            done += len(frame)
            yield frame, np.arange(done - len(frame), done) + 1, done / stored.metadata.num_rows
