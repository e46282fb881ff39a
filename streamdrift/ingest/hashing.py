"""The hash that decides which events are sampled. Stored state depends on it, so it never changes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from streamdrift.config.limits import NAME_LENGTH
from streamdrift.ingest.aligned import Aligned


def mix(values: np.ndarray) -> np.ndarray:
    """Scatters 64-bit integers, one to one, with the finaliser of SplitMix64. Zero stays zero."""
    mixed = values.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> shift
        mixed *= factor
    mixed ^= mixed >> 31
    return mixed


_FACTORS = mix(np.arange(1, NAME_LENGTH + 1)) | np.uint64(1)
_POWERS_OF_TEN = np.array([10**power for power in range(1, 20)], np.uint64)


def hash_texts(texts: Sequence[str]) -> np.ndarray:
    """64 bits from the first `NAME_LENGTH` characters of each text. The empty text gives zero."""
    if aligned := Aligned.of(texts):
        points = aligned.grid
    else:
        width = min(NAME_LENGTH, max(map(len, texts), default=0)) or 1
        points = np.array(texts, dtype=f"U{width}").view(np.uint32).reshape(len(texts), width)
    return mix(np.einsum("ij,j->i", points[:, :NAME_LENGTH], _FACTORS[: points.shape[1]]))


def hash_integers(values: np.ndarray) -> np.ndarray:
    """`hash_texts` of whole numbers from zero up, as they are spelled."""
    rest, sums = values.astype(np.uint64), np.zeros(len(values), np.uint64)
    digits = np.searchsorted(_POWERS_OF_TEN, rest, side="right") + 1
    for from_last in range(1, digits.max(initial=0) + 1):
        higher = rest // np.uint64(10)
        point = rest - higher * np.uint64(10) + np.uint64(ord("0"))
        sums += point * _FACTORS[digits - from_last] * (digits >= from_last)
        rest = higher
    return mix(sums)


@lru_cache(maxsize=1024)  # every window asks for those of its model and version
def hash_text(text: str) -> int:
    return int(hash_texts([text])[0])


def hash_events(ids: np.ndarray, time: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Scores count to six decimals, so that a format with less precision samples the same events."""
    return mix(mix(ids ^ mix(time)) + np.rint(score * 1e6).astype(np.uint64))
