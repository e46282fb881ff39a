"""What the page is made from."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from threading import Lock

from streamdrift.report.history import History, Record


@dataclass
class Shown:
    """One thread adds to it, and others render it. Each holds `lock` meanwhile."""

    source: str  # in words
    patience: int | None = None  # for the monitor's last word, in milliseconds; None for a folder, which is not live
    options: Sequence[str] = ()  # by which a command would find the same monitor
    history: History = field(default_factory=History)
    share: float = 1  # of the topics, that has been read
    missing: Sequence[str] = ()  # topics
    lock: Lock = field(default_factory=Lock)

    @property
    def live(self) -> bool:
        return self.patience is not None

    @property
    def stale(self) -> bool:
        return self.patience is not None and self.history.status.is_stale(self.patience)

    @property
    def current(self) -> bool:
        """Whether a lack of alarms can be believed."""
        return not self.live or (self.history.status.heard is not None and not self.stale)

    def add(self, records: Iterable[Record], share: float = 1, missing: Sequence[str] = ()) -> None:
        with self.lock:
            self.share, self.missing = share, missing
            for record in records:
                self.history.add(record)

    def command(self, name: str, about: str, *options: str) -> str:
        """A line for a shell. `about` comes from events, and must be read neither as code nor as an option."""
        rest = [*options, *self.options]
        return shlex.join(["streamdrift", name, *([*rest, "--", about] if about.startswith("-") else [about, *rest])])
