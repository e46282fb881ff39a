"""What a group has made of its input, as `check` reads it from the offsets topic."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from streamdrift.ingest.reasons import Reason
from streamdrift.kafka.runtime.offset_backup import partition_states
from streamdrift.kafka.runtime.records.status import judge_accounts
from streamdrift.times import MINUTE

STALLED = 50 * MINUTE  # of input with no progress, at which the alert EventTimeStalled begins to count


@dataclass(frozen=True)
class GroupAccount:
    """Both stages' accounts, over all their partitions."""

    summarised: int
    skipped: int
    late: int
    rejected: int
    losses: dict[str, Counter[str]]  # by model and reason
    judged: dict[str, int]
    stalled: dict[str, int]
    failed: list[str]

    @classmethod
    def read(cls, table: Mapping[bytes, bytes], scored: str) -> "GroupAccount":
        """`table` is the offsets topic."""
        states = partition_states(table, scored)
        judges = [account for account in judge_accounts(table) if account.scored == scored]
        losses: dict[str, Counter[str]] = defaultdict(Counter)
        for account in [*(state.losses for state in states), *(judge.losses for judge in judges)]:
            for model, counts in account.items():
                losses[model].update(counts)
        refused = Counter[str]()
        stalled: dict[str, int] = {}
        for judge in judges:
            for counts in judge.losses.values():
                refused.update(counts)
            stalled |= {model: max(length, stalled.get(model, 0)) for model, length in judge.stalled.items()}
        passed_on, skipped, late, rejected = (sum(state.outcomes[at] for state in states) for at in range(4))
        return cls(
            summarised=passed_on - refused.total(),
            skipped=skipped,
            late=late + refused[Reason.LATE.label],
            rejected=rejected + refused.total() - refused[Reason.LATE.label],
            losses=dict(losses),
            judged={model: time for judge in judges for model, time in judge.judged.items()},
            stalled=stalled,
            failed=sorted(model for judge in judges for model in judge.failed),
        )

    @property
    def records(self) -> int:
        return self.summarised + self.skipped + self.late + self.rejected
