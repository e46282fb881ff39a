"""The file that `streamdrift record` writes: a zip of blocks of records, described in docs/outputs.md."""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import msgspec
import numpy as np
from msgspec import Struct

from streamdrift.config import Settings
from streamdrift.engine.losses import RunDecisions, SetAside
from streamdrift.errors import UserError
from streamdrift.files.chunks import Chunk
from streamdrift.ingest.formats.framing import Unframer
from streamdrift.ingest.formats.registry import Schema
from streamdrift.ingest.records.block import Block
from streamdrift.outputs.operations import Applied
from streamdrift.times import NO_TIME

FORMAT = 2
_MARK = "streamdrift-recording"  # the name of the first member, which holds the format
_MARK_AT = 30  # where a zip has that name
_CONTENTS = "contents.json"
_LEVEL = 4  # of compression


class Contents(Struct, frozen=True):
    """What a recording holds beside its blocks."""

    scored: str
    labels: str | None
    blocks: list[int]  # how many records each holds
    schemas: dict[int, Schema]  # so that a replay needs no registry
    set_aside: list[SetAside] = []  # this and the next are a `RunDecisions`, which format 1 lacks
    judged: dict[str, int] = {}
    commands: list[Applied] = []  # those that `run` applied, in each model's order


class Written(NamedTuple):
    """The size of a new recording."""

    records: dict[str, int]  # by topic
    size: int  # bytes


def is_recording(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(_MARK_AT + len(_MARK))[_MARK_AT:] == _MARK.encode()
    return False


def write(
    file: Path,
    blocks: Iterable[Block],
    settings: Settings,
    overwrite: bool = False,
    run: RunDecisions | None = None,
    commands: Sequence[Applied] = (),
) -> Written:
    """The file appears whole or not at all, and only its owner may read it."""
    topics, unframer, sizes = settings.topics, Unframer(settings.registry), list[int]()
    records = dict.fromkeys(filter(None, (topics.scored, topics.labels)), 0)
    with _whole(file, overwrite) as stream, ZipFile(stream, "w") as archive:
        archive.writestr(ZipInfo(_MARK), str(FORMAT))
        for block in blocks:
            unframer.fetch(block.values)
            archive.writestr(ZipInfo(str(len(sizes))), msgspec.msgpack.encode(block), ZIP_DEFLATED, _LEVEL)
            sizes.append(len(block))
            records[block.topic] += len(block)
        if not records[topics.scored]:
            raise UserError(
                f"{topics.scored} has no records to save. A range goes by the timestamps of Kafka's records, "
                "which may differ from the times in the events."
            )
        run = run or RunDecisions()
        contents = Contents(topics.scored, topics.labels, sizes, unframer.schemas, *run, commands=list(commands))
        archive.writestr(ZipInfo(_CONTENTS), msgspec.json.encode(contents))
    return Written(records, file.stat().st_size)


def contents(file: Path) -> Contents:
    with _opened(file) as (_, found):
        return found


def commands(files: Iterable[Path]) -> list[Applied]:
    """Of any recordings among these files, in the order in which they took effect. One that is in two counts once."""
    found = {each.command.id: each for file in filter(is_recording, files) for each in contents(file).commands}
    return sorted(found.values(), key=lambda each: each.time)


def blocks(file: Path) -> Iterator[tuple[Block, float]]:
    """Each with the share of the file that has been read."""
    with _opened(file) as (archive, found):
        for number in range(len(found.blocks)):
            yield _block(archive, number), (number + 1) / len(found.blocks)


def chunks(file: Path) -> Iterator[tuple[Chunk, float]]:
    """`blocks`, with each record's place in the file, counted from 1."""
    done = 0
    for block, share in blocks(file):
        stamps, place = np.array(block.timestamps), np.arange(len(block)) + done + 1
        origin = block.topic, block.partition, np.array(block.offsets)
        yield Chunk(block.values, place, np.where(stamps < 0, NO_TIME, stamps), origin), share
        done += len(block)


def where(file: Path, place: int) -> str:
    with _opened(file) as (archive, found):
        ends = np.cumsum(found.blocks)
        block = _block(archive, number := int(np.searchsorted(ends, place)))
        return f"partition {block.partition}, offset {block.offsets[place - ends[number] - 1]}"


def _block(archive: ZipFile, number: int) -> Block:
    return msgspec.msgpack.decode(archive.read(str(number)), type=Block)


@contextmanager
def _opened(file: Path) -> Iterator[tuple[ZipFile, Contents]]:
    try:
        with ZipFile(file) as archive:
            if not 1 <= (version := int(archive.read(_MARK))) <= FORMAT:
                raise UserError(
                    f"{file} is a recording of format {version}, and this release reads formats up to {FORMAT}. "
                    "Use the release that wrote it or a later one."
                )
            yield archive, msgspec.json.decode(archive.read(_CONTENTS), type=Contents)
    except (BadZipFile, EOFError, KeyError, ValueError, OSError, RuntimeError, zlib.error):
        raise UserError(f"The recording {file} is cut off or damaged. Copy it or record it again.") from None


@contextmanager
def _whole(file: Path, overwrite: bool) -> Iterator[IO[bytes]]:
    def check() -> None:
        if file.exists() and not file.is_file():
            raise UserError(f"{file} is not a file. Give the recording a name of its own, such as scored.rec.")
        if os.path.lexists(file) and not overwrite:
            raise UserError(f"{file} exists. Choose another name, or pass --overwrite.")

    try:
        check()
        # The leading dot keeps what a killed process leaves out of a replay of the folder.
        with NamedTemporaryFile(dir=file.parent, prefix=".recording-", suffix=".part", delete=False) as partial:
            try:
                yield partial.file
                partial.flush()
                os.fsync(partial.fileno())
                check()
                os.replace(partial.name, file)
            finally:
                Path(partial.name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}. Choose another place for it.") from None
