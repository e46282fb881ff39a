"""Some of a replay's judges, in one process."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge, Status
from streamdrift.engine.judge.model_windows import Output
from streamdrift.engine.messages import Message
from streamdrift.files.seeding import read_named
from streamdrift.ingest.reasons import Reason
from streamdrift.outputs.operations import Applied

Mail = list[tuple[int | None, Message]]  # each message with the number of its judge, or None if it is for all


@dataclass(frozen=True)
class Seeds:
    """What `BootstrapData` is made from, which unlike it can be sent to a worker."""

    settings: Settings  # those with which `reference.file` and `retraining.file` are read
    commands: Sequence[Applied] = ()  # those of a recording

    def following(self, files: BootstrapData) -> BootstrapData:
        return replace(files, commands=lambda model: [each for each in self.commands if each.command.model == model])

    def on_demand(self) -> BootstrapData:
        """Reads the files again, but only if a model has a need of them."""

        @cache
        def files() -> BootstrapData:
            return read_named(self.settings)

        return self.following(
            BootstrapData(lambda model: files().reference(model), lambda model: files().history(model))
        )


class Account(NamedTuple):
    """What became of the events and labels that one judge was given."""

    events: Counter[tuple[str, Reason]]
    labels: Counter[tuple[str, str]]


class Packed(NamedTuple):
    """A judge on its way to another process."""

    records: dict[str, bytes]
    account: Account


class Ending(NamedTuple):
    """The last word of some judges."""

    outputs: list[Output]
    accounts: list[Account]
    statuses: list[Status]


class Shards:
    """Judges by number, each with models of its own."""

    def __init__(self, settings: Settings, bootstrap: BootstrapData | None = None, count: int = 0) -> None:
        self._settings = settings
        self._judges = {number: Judge(settings, bootstrap or BootstrapData(), {}) for number in range(count)}

    def pack(self) -> dict[int, Packed]:
        """Gives up every judge."""
        packed = {}
        while self._judges:
            number, judge = self._judges.popitem()
            records = {key: record for key, record in judge.changes().items() if record is not None}
            packed[number] = Packed(records, Account(judge.events, judge.labels))
        return packed

    def unpack(self, packed: Mapping[int, Packed], seeds: Seeds) -> list[Output]:
        bootstrap = seeds.on_demand()
        for number, (records, account) in packed.items():
            judge = self._judges[number] = Judge(self._settings, bootstrap, records)
            judge.events, judge.labels = account
        return []

    def advance(self, mail: Mail) -> list[Output]:
        return [output for judge in self._given(mail) for outputs in judge.advance() for output in outputs]

    def finish(self, mail: Mail, end: int, judged: Mapping[str, int]) -> Ending:
        last = [output for judge in self._given(mail) for outputs in judge.finish(end, judged) for output in outputs]
        judges = self._judges.values()
        accounts = [Account(judge.events, judge.labels) for judge in judges]
        return Ending(last, accounts, [status for judge in judges for status in judge.status()])

    def _given(self, mail: Mail) -> Iterator[Judge]:
        """Each judge, once it has had its messages."""
        for number, judge in self._judges.items():
            for addressee, message in mail:
                if addressee in (number, None):
                    judge.receive(message)
            yield judge
