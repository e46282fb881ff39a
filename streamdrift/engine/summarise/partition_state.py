"""All that the summarise stage remembers of a partition. It is committed with the offset."""

import numpy as np
from msgspec import Struct, field

from streamdrift.config import limits
from streamdrift.engine.losses import Losses
from streamdrift.engine.messages import model_key
from streamdrift.ingest.reasons import Reason
from streamdrift.times import NO_TIME
from streamdrift.windows.watermark import ModelWatermark, Watermark


class PartitionState(Struct, array_like=True, forbid_unknown_fields=True):
    """A partition's watermarks and counts, stored by position to keep them small."""

    heard: int  # when it last had an event, by the wall clock; a restart does not end a silence
    watermark: Watermark = field(default_factory=Watermark)
    counted: dict[int, int] = {}  # events so far, by the key of each model with count windows
    outcomes: tuple[int, ...] = (0, 0, 0, 0)  # records so far that were summarised, skipped, late and rejected
    received: int = NO_TIME  # the timestamp of the records last read
    models: dict[int, ModelWatermark] = {}  # by key, the one longest absent first
    losses: Losses = {}

    def model_watermark(self, model: str) -> ModelWatermark:
        """That of a model that has events now."""
        key = model_key(model)
        self.models[key] = self.models.pop(key, ModelWatermark())
        if len(self.models) > 2 * limits.MODELS:
            del self.models[next(iter(self.models))]
        return self.models[key]

    def count(self, model: str, events: int) -> int:
        """Counts these events, and returns how many came before them."""
        key = model_key(model)
        before = self.counted.get(key, 0)
        self.counted[key] = before + events
        return before

    def account(self, reason: np.ndarray) -> None:
        counts = [int(np.count_nonzero(reason == each)) for each in (Reason.NONE, Reason.TOMBSTONE, Reason.LATE)]
        counts.append(len(reason) - sum(counts))
        self.outcomes = tuple(before + count for before, count in zip(self.outcomes, counts, strict=True))
