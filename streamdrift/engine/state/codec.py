"""How summaries and state become bytes: MessagePack, with numpy arrays as an extension type."""

from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np

from streamdrift.compressed import Compressed

T = TypeVar("T")
_ARRAY = 1


def encode(value: object) -> bytes:
    return _encoder.encode(value)


def decode(data: bytes | memoryview, kind: type[T]) -> T:
    value: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    return value


def _pack(value: object) -> object:
    if isinstance(value, Compressed):
        return value.whole()
    if isinstance(value, np.ndarray):
        return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode((value.dtype.str, value.shape, value.ravel().data)))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, int):
        return int(value)
    raise NotImplementedError(type(value))


def _unpack(_code: int, data: memoryview) -> np.ndarray:
    dtype, shape, content = _array_decoder.decode(data)
    return np.frombuffer(content, dtype).reshape(shape)


def _as_kind(kind: type, array: np.ndarray) -> np.ndarray | Compressed:
    return Compressed(array) if kind is Compressed else array


_encoder = msgspec.msgpack.Encoder(enc_hook=_pack)
_array_decoder = msgspec.msgpack.Decoder(tuple[str, list[int], bytes])


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, ext_hook=_unpack, dec_hook=_as_kind)
