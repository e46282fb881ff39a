"""The records that go with windows, on the windows topic and in a replay's folder.

A window is plain JSON, which begins with its model. Any other record is an object whose one key says what it holds.
"""

import msgspec

from streamdrift.outputs import Evidence, Window
from streamdrift.outputs.monthly import Cohort, Stability
from streamdrift.outputs.operations import Applied
from streamdrift.outputs.status import ModelStatus

Detail = Evidence | Applied | Stability | Cohort | ModelStatus

KINDS: dict[type, str] = {
    Window: "window",
    Evidence: "evidence",
    Applied: "applied",
    Stability: "stability",
    Cohort: "cohort",
    ModelStatus: "status",
}
_DECODERS: dict[str, msgspec.json.Decoder[Window | Detail]] = {
    name: msgspec.json.Decoder(kind) for kind, name in KINDS.items()
}
ENCODER = msgspec.json.Encoder(enc_hook=lambda scalar: scalar.item())  # a figure may be one of numpy's
_WINDOW = b'{"model"'
_ANSWER = b'{"applied"'


def wrapped(record: Window | Detail) -> object:
    """What is written as JSON for this record."""
    return record if isinstance(record, Window) else {KINDS[type(record)]: record}


def decode(text: bytes) -> Window | Detail | None:
    """None for a kind that only a later release knows. Raises `msgspec.DecodeError` for what is no record."""
    if text.startswith(_WINDOW):
        return _DECODERS["window"].decode(text)
    for name, held in msgspec.json.decode(text, type=dict[str, msgspec.Raw]).items():
        if name in _DECODERS:
            return _DECODERS[name].decode(held)
    return None


def decode_answer(text: bytes | None) -> Applied | None:
    """None for any other record, which costs no decoding."""
    record = decode(text) if text and text.startswith(_ANSWER) else None
    return record if isinstance(record, Applied) else None
