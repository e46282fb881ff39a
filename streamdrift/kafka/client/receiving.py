"""Receives responses with less work than kafka-python, which reads 4 kB at a time and copies each byte six times.

This reaches into its internals, which is why its minor version is pinned.
"""

import ssl
from typing import Any

from kafka.errors import KafkaConnectionError
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.protocol import parser
from kafka.protocol.frame import KafkaBytes

_READ = 2**20  # bytes; more than a record of TLS, so none is left half read where the selector cannot see it


def receive_quickly() -> None:
    """It holds for every client of this process."""
    KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive
    parser.KafkaBytes = _Frame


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


class _Frame(KafkaBytes):  # type: ignore[misc]
    """One response, which is filled and then decoded in place."""

    def write(self, data: memoryview) -> None:
        start = self.tell()
        self.seek(start + len(data))
        memoryview(self)[start : self.tell()] = data

    def read(self, nbytes: int | None = None) -> Any:
        if nbytes is not None:
            return super().read(nbytes)
        start = self.tell()
        self.seek(len(self))
        return memoryview(self)[start:].toreadonly()
