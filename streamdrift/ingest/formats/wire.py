"""Recognises Protobuf that has no schema to be read by, so that it can be refused by name."""

_FIXED = {1: 8, 5: 4}  # bytes of a value, by wire type
_FRAME = 6  # Confluent's: a zero byte, the schema's id, and a zero for its first message
_TEXT = bytes(range(32, 256)) + b"\t\r\n"


def is_protobuf(payload: bytes) -> bool:
    """Whether these bytes are binary, and divide exactly into fields of the wire format."""
    if payload[:1] == payload[_FRAME - 1 : _FRAME] == b"\0":
        payload = payload[_FRAME:]
    if not payload.translate(None, _TEXT):
        return False
    at = 0
    try:
        while at < len(payload):
            tag, at = varint(payload, at)
            if tag < 8 or (wire := tag & 7) not in (0, 2, *_FIXED):
                return False
            value, at = (0, at + _FIXED[wire]) if wire in _FIXED else varint(payload, at)
            at += value if wire == 2 else 0
    except ValueError:
        return False
    return at == len(payload)


def varint(payload: bytes, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(payload[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError
