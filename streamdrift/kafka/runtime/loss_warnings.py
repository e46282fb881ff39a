"""Says so in the log when a large share of a topic's records is rejected or late."""

import logging
import time
from collections import Counter
from collections.abc import Mapping

from streamdrift.ingest.reasons import Reason

log = logging.getLogger(__name__)

LARGE_SHARE = 0.05
REREAD = "A restart does not read them again; a new kafka.group does, from the earliest offset."
_QUIET_SECONDS = 60  # between warnings, and the span that a share is taken over
_FIELDS_SHOWN = 40


class LossWarnings:
    """Counts one topic's outcomes, and warns at most once a minute."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._counts: Counter[Reason] = Counter()
        self._since, self._warned = time.monotonic(), False
        self.fields: list[str] = []  # those seen lately, in a batch that had rejections

    def add(self, counts: Mapping[Reason, int]) -> None:
        self._counts.update(counts)
        total, expired = self._counts.total(), time.monotonic() > self._since + _QUIET_SECONDS
        lost = Counter({reason: n for reason, n in self._counts.items() if reason.rejected or reason is Reason.LATE})
        warn = lost.total() > LARGE_SHARE * total and (expired or not self._warned)
        if warn:
            self._warn(lost, total)
        if warn or expired:
            self._counts, self._since, self._warned = Counter(), time.monotonic(), warn

    def _warn(self, lost: Counter[Reason], total: int) -> None:
        causes = [f"{count} {reason.label} ({reason.advice})" for reason, count in lost.most_common(3)]
        shown = self.fields[:_FIELDS_SHOWN] if any(reason.rejected for reason in lost) else []
        log.warning(
            "%.0f%% of the last %d records of %s were not used: %s. %s%s",
            100 * lost.total() / total,
            total,
            self._topic,
            ", ".join(causes),
            REREAD,
            f" Fields seen: {', '.join(shown)}." if shown else "",
        )
