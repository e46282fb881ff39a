"""Reads back the outputs that `replay --out` or `report` wrote to a folder."""

from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from streamdrift.backtest.result import DETAILS, EVENTS, PLANS, WINDOWS
from streamdrift.errors import UserError
from streamdrift.outputs import DriftEvent, Window, details
from streamdrift.outputs.details import Detail
from streamdrift.outputs.plans import Plan

Saved = Window | DriftEvent | Plan | Detail


def read_folder(folder: Path) -> Iterator[Saved]:
    if missing := [name for name in (WINDOWS, EVENTS) if not (folder / name).is_file()]:
        raise UserError(
            f"There is no {folder / missing[0]}. Name a folder that `streamdrift replay --out` or `streamdrift report` "
            "wrote, or name none to read from Kafka."
        )
    decoders: dict[str, Callable[[bytes], Saved | None]] = {
        EVENTS: msgspec.json.Decoder(DriftEvent).decode,
        WINDOWS: msgspec.json.Decoder(Window).decode,
        PLANS: msgspec.json.Decoder(Plan).decode,
        DETAILS: details.decode,  # which the first release did not write
    }
    for name, decode in decoders.items():
        if (folder / name).exists():
            yield from _lines(folder / name, decode)


def _lines(file: Path, decode: Callable[[bytes], Saved | None]) -> Iterator[Saved]:
    number = 0
    try:
        with file.open("rb") as lines:
            for line in lines:
                number += 1
                if line.strip() and (record := decode(line)):
                    yield record
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None
    except ValueError as error:
        raise UserError(f"Line {number:,} of {file} is not as it was written ({error}). Write it again.") from None
