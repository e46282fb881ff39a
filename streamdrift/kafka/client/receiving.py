"""Receives responses with less work than kafka-python, which reads 4 kB at a time and copies each byte six times.

This reaches into its internals, which is why its minor version is pinned.
"""

import ssl
from typing import Any

import numpy as np
from kafka.errors import KafkaConnectionError
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.protocol import parser
from kafka.protocol.consumer import FetchResponse

_READ = 2**20  # bytes; more than a record of TLS, so none is left half read where the selector cannot see it


def receive_quickly() -> None:
    """It holds for every client of this process."""
    KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive
    parser.KafkaBytes = _Frame
    # The client generates its decoders, and this one's only field of bytes is the records.
    for version in range(FetchResponse.min_version, FetchResponse.max_version + 1):
        flexible = FetchResponse.flexible_version_q(version)
        decode = FetchResponse._struct.compiled_decode_from(version, flexible, flexible, FetchResponse[None])
        decode.__globals__["bytes"] = _large_in_place


def _large_in_place(data: memoryview) -> bytes | memoryview:
    """A paused partition's records would keep their whole response in memory, so a small part of one is copied."""
    return data if len(data) > max(_READ, len(memoryview(data.obj)) // 5) else bytes(data)


def _receive(transport: Any) -> tuple[memoryview, Exception | None]:
    pieces, size, failure = [], 0, None
    try:
        while size < _READ // 2 and not failure:
            pieces.append(piece := transport._sock.recv(_READ))
            size += len(piece)
            failure = None if piece else KafkaConnectionError("socket disconnected")
    except (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        pass
    except (OSError, ValueError) as error:
        failure = KafkaConnectionError(error)
    return memoryview(b"".join(pieces)), failure


class _Frame:
    """One response, which is filled and then decoded in place. Unlike the client's, it is not cleared first."""

    def __init__(self, size: int) -> None:
        self._data, self._at = np.empty(size, np.uint8).data, 0

    def __len__(self) -> int:
        return len(self._data)

    def tell(self) -> int:
        return self._at

    def seek(self, at: int) -> None:
        self._at = at

    def write(self, data: memoryview) -> None:
        start, self._at = self._at, self._at + len(data)
        self._data[start : self._at] = data

    def read(self, nbytes: int | None = None) -> bytes | memoryview:
        """The rest is not copied."""
        start, self._at = self._at, len(self) if nbytes is None else min(len(self), self._at + nbytes)
        return self._data[start:].toreadonly() if nbytes is None else bytes(self._data[start : self._at])
