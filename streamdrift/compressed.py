"""Keeps a matrix that is seldom read in a fraction of the memory."""

from functools import lru_cache

import numpy as np
from pcodec import ChunkConfig, standalone

_LEVEL = 4  # leaves a quarter to two fifths of typical features; the default, 8, is slower and leaves about as much
_READ_LATELY = 4  # matrices that are also kept whole, since a model in alarm reads its own in every window


class Compressed:
    """Each row is compressed by itself, with no loss. It is stored as a plain array, so state does not need pco."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._shape, self._dtype = matrix.shape, matrix.dtype
        config = ChunkConfig(compression_level=_LEVEL)
        self._rows = tuple(standalone.simple_compress(row, config) for row in np.ascontiguousarray(matrix))

    def __len__(self) -> int:
        return len(self._rows)

    def whole(self) -> np.ndarray:
        """The matrix, which must not be written to."""
        return _decompressed(self._rows, self._shape, self._dtype)


@lru_cache(_READ_LATELY)
def _decompressed(rows: tuple[bytes, ...], shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    matrix = np.empty(shape, dtype)
    for packed, row in zip(rows, matrix, strict=True):
        standalone.simple_decompress_into(packed, row)
    matrix.flags.writeable = False
    return matrix
