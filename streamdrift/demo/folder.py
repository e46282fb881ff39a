"""Saves the demo's input, so that it is monitored exactly as `streamdrift replay` would monitor it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from streamdrift.config import Settings, load
from streamdrift.config.loading import merged
from streamdrift.demo.payments import REPORTED
from streamdrift.errors import UserError

EVENTS, SETTINGS = "events.parquet", "settings.yaml"
_NEEDED = {
    "labels": {"maturity": f"{REPORTED[1].days}d", "absent": "negative"},  # only frauds are ever reported
    "retraining": {"horizon": "1d"},  # the model would be retrained every night
}
_SECRET = "kafka", "registry"  # they may hold passwords, and a replay of the demo has no use for them
_MARK = "Written by `streamdrift demo`, which replaces this file each time it runs."


def save(folder: Path, events: pl.DataFrame, given: dict[str, Any]) -> Settings:
    """Gives the settings that it saved: those that the story needs, under any that the user chose."""
    for name in (EVENTS, SETTINGS):
        if (folder / name).exists() and not _is_ours(folder / name):
            raise UserError(f"The demo would overwrite {folder / name}, which it did not write. Choose another --out.")
    settings = merged(_NEEDED, {key: value for key, value in given.items() if key not in _SECRET})
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SETTINGS).write_text(f"# {_MARK}\n{yaml.safe_dump(settings)}", "utf-8")
        partial = folder / f".{EVENTS}"  # a file that was cut off would have no mark, and block the next run
        events.write_parquet(partial, metadata={"origin": _MARK})
        partial.replace(folder / EVENTS)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror or error}. Choose another --out.") from None
    return load(folder / SETTINGS)


def _is_ours(file: Path) -> bool:
    with suppress(OSError, pl.exceptions.PolarsError):
        if file.name == EVENTS:
            return pl.read_parquet_metadata(file).get("origin") == _MARK
        return _MARK.encode() in file.read_bytes()
    return False
