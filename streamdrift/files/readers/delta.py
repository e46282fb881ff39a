"""Which files of a table's folder are current. Table formats keep replaced files on disk, and say so in a log."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from streamdrift.errors import UserError

_LOG = "_delta_log"
_EXPORT = "Export its rows as plain Parquet, or pass them to streamdrift.replay as a frame."


def current(folder: Path, files: list[Path]) -> list[Path]:
    """These files in and under a folder, without those that a Delta table has removed."""
    folders = {parent for file in files for parent in file.resolve().parents}
    for root in sorted(folders):
        if (root / ".hoodie").is_dir() or any((root / "metadata").glob("*.metadata.json")):
            raise UserError(f"{root} is an Iceberg or Hudi table, whose folder also holds replaced files. {_EXPORT}")
        if (root / _LOG).is_dir():
            live = _live(root)
            if lost := [file for file in live if file.is_relative_to(folder.resolve()) and not file.exists()]:
                raise UserError(f"The Delta table {root} lacks its file {lost[0]}. Copy the table again.")
            files = [file for file in files if file.resolve() in live or not file.resolve().is_relative_to(root)]
    return files


def _live(root: Path) -> set[Path]:
    from pyarrow import ArrowException  # slow to import, and most folders are not Delta tables

    added: dict[str, Any] = {}
    try:
        for actions in _commits(root):
            for action in actions:
                if removed := action.get("remove"):
                    added.pop(removed["path"], None)
                settings = dict((action.get("metaData") or {}).get("configuration") or {})
                if action.get("sidecar") or settings.get("delta.columnMapping.mode", "none") != "none":
                    raise UserError(f"{root} is a Delta table with column mapping or V2 checkpoints. {_EXPORT}")
            added |= {add["path"]: add for action in actions if (add := action.get("add"))}
    except (OSError, ValueError, KeyError, TypeError, AttributeError, ArrowException):
        raise UserError(f"The log of the Delta table {root} cannot be read. {_EXPORT}") from None
    if any(add.get("deletionVector") for add in added.values()):
        raise UserError(f"{root} is a Delta table with deletion vectors, which hide rows of its files. {_EXPORT}")
    return {(root / unquote(path)).resolve() for path in added}


def _commits(root: Path) -> Iterator[list[dict[str, Any]]]:
    """The actions of the last checkpoint, which stands for all the commits up to it, and of each commit since."""
    from pyarrow.parquet import read_table

    checkpoints = sorted((root / _LOG).glob("[0-9]*.checkpoint*.parquet"))
    start = _version(checkpoints[-1]) if checkpoints else -1
    yield [row for file in checkpoints if _version(file) == start for row in read_table(file).to_pylist()]
    commits = [
        file for file in sorted((root / _LOG).glob("*.json")) if file.stem.isdecimal() and _version(file) > start
    ]
    for version, file in enumerate(commits, start + 1):
        if _version(file) != version:
            raise ValueError("a commit is missing")
        yield [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]


def _version(file: Path) -> int:
    return int(file.name.partition(".")[0])
