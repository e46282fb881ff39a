"""Restores a judge's parts from its stored records, and says which records to write when the parts change."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any
from weakref import ref

import msgspec

from streamdrift.engine.state.formats import decode_part, encode_part
from streamdrift.engine.state.parts import Key


class Snapshot:
    """Parts are immutable, so one has changed exactly when another object has taken its place."""

    def __init__(self) -> None:
        self._written: dict[Key, ref[object]] = {}  # weakly, so that one which is replaced is let go at once
        self._old_keys: dict[Key, Key] = {}  # where a part of an older format is stored, until it is written again

    def restore(self, records: Mapping[str, bytes]) -> dict[str, dict[str, dict[str, Any]]]:
        """The parts by model, owner and name."""
        parts: dict[str, dict[str, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
        by_key = {msgspec.json.decode(text, type=Key): record for text, record in records.items()}
        for stored_key, record in by_key.items():
            key, part = decode_part(stored_key, record, by_key)
            parts[key.model][key.owner][key.name], self._written[key] = part, ref(part)
            if key != stored_key:
                self._old_keys[key] = stored_key
        return parts

    def changes(self, parts: dict[Key, object]) -> Iterator[tuple[str, bytes | None]]:
        """The records that differ since the last call, each encoded as it is asked for; None deletes one."""
        gone = sorted(self._written.keys() - parts.keys())
        changed = [key for key, part in parts.items() if key not in self._written or part is not self._written[key]()]
        written: dict[Key, object] = dict.fromkeys(self._old_keys.pop(key, key) for key in gone)
        for key in changed:
            if key in self._old_keys:
                written[self._old_keys.pop(key)] = None
            written[key] = parts[key]
        self._written = {key: ref(part) for key, part in parts.items()}
        return (
            (msgspec.json.encode(key).decode(), None if part is None else encode_part(part))
            for key, part in written.items()
        )
