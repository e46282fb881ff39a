"""The stored form of a judge: parts by key, tagged with their format and the settings that shaped them."""

from collections import defaultdict
from collections.abc import Mapping

import msgspec

from streamdrift import codec
from streamdrift.config import Settings
from streamdrift.errors import UserError

FORMAT = 1
Key = tuple[str, str, str]  # the model ("" for the judge itself), the owner within it, and the part
Stored = dict[str, dict[str, bytes]]  # one model's parts by owner
Shape = dict[str, str | None]


class Snapshot:
    """Knows what has been stored, and so what has changed since."""

    def __init__(self, records: Mapping[str, bytes]) -> None:
        self.stored: dict[str, Stored] = defaultdict(lambda: defaultdict(dict))
        self._written: dict[Key, object] = {}
        for key, record in records.items():
            if record[0] != FORMAT:
                raise UserError(
                    f"The stored state has format {record[0]}, and this release reads format {FORMAT}. "
                    "Run the release that wrote it or a later one, or start afresh with a new kafka.group."
                )
            model, owner, part = msgspec.json.decode(key, type=Key)
            self.stored[model][owner][part] = record[1:]
            self._written[model, owner, part] = None

    def restored(self, parts: dict[Key, object]) -> None:
        """Notes that these objects were decoded from what is stored, and lets go of the bytes."""
        self._written |= {key: part for key, part in parts.items() if key in self._written}
        self.stored.clear()

    def changes(self, parts: dict[Key, object]) -> dict[str, bytes | None]:
        changed: dict[Key, bytes | None] = dict.fromkeys(sorted(self._written.keys() - parts.keys()))
        for key, part in parts.items():
            if part is not self._written.get(key):
                changed[key] = bytes([FORMAT]) + (part if isinstance(part, bytes) else codec.encode(part))
        self._written = parts
        return {msgspec.json.encode(key).decode(): record for key, record in changed.items()}


def shape(settings: Settings, model: str) -> Shape:
    """The settings by which a model's events are cut up. State made under others cannot be used."""
    own = settings.model(model)
    period = own.retraining.period
    return {"window.size": str(own.window.size), "retraining.period": None if period is None else str(period)}


def check_shape(stored: Shape, settings: Settings, model: str) -> Shape:
    """Returns the shape to store from now on. Retraining may be turned off and on again, with its state kept."""
    current = shape(settings, model)
    for name, value in current.items():
        if value and stored[name] and value != stored[name]:
            key = f"models.{model}.{name}" if model in settings.models else name
            raise UserError(
                f"{key} is {value}, but the state of model {model!r} was built with {stored[name]}. "
                f"Set it back to {stored[name]}, or start afresh with a new kafka.group, which reads "
                f"{settings.topics.scored} again from its earliest offset. Nothing has been changed."
            )
    return {name: value or stored[name] for name, value in current.items()}
