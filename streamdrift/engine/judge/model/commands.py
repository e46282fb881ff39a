"""The operators' commands to one model: which have been had, which are refused, and which stretches are expected."""

from collections.abc import Collection

from msgspec.structs import replace

from streamdrift.outputs.operations import Applied, Command
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME, Span, instant, millis, spoken

_REMEMBERED = 100  # ids; a command is repeated only by a producer's retry, which follows at once
_MOST_EXPECTED = 100  # stretches that are still to end


class CommandState(Stored, frozen=True):
    """What a model keeps of the commands that it has had."""

    seen: list[str] = []
    expected: list[Span] = []

    def having(self, command: Command) -> "CommandState":
        return replace(self, seen=[*self.seen, command.id][-_REMEMBERED:])

    def expecting(self, command: Command, now: int) -> "CommandState":
        assert command.since
        assert command.until
        stretch = Span(millis(command.since), millis(command.until))
        return replace(self, expected=sorted([stretch, *(each for each in self.expected if each.end > now)]))

    def expected_since(self, window: Span) -> int | None:
        """The start of the earliest expected stretch that overlaps this window."""
        return next((each.start for each in self.expected if each.start < window.end and window.start < each.end), None)


def refusal(command: Command, state: CommandState, incidents: Collection[str], judging: bool, now: int) -> str | None:
    """Why a command cannot be applied. `judging` says that the model has a reference."""
    if now == NO_TIME:
        return f"Model {command.model} has yet to close its first window. Try again when it has."
    if command.kind == "ack":
        return None if command.incident in incidents else f"Model {command.model} has no open incident with that id."
    if command.kind == "accept":
        if not judging:
            return f"Model {command.model} is still learning its reference, so there is nothing to accept."
        if command.since and millis(command.since) >= now:
            return (
                f"Model {command.model} is judged only up to {spoken(instant(now))}, so nothing since "
                f"{spoken(command.since)} can be accepted yet. For a change that is still to come, use `expect`."
            )
        return None
    if not command.since or not command.until or command.until <= command.since:
        return "An expected change needs a start, and an end that is later."
    if millis(command.until) <= now:
        return f"Model {command.model} is already judged up to {spoken(instant(now))}, and no verdict is rewritten."
    if sum(each.end > now for each in state.expected) >= _MOST_EXPECTED:
        return f"Model {command.model} already has {_MOST_EXPECTED} expected changes that are still to end."
    return None


def answer(command: Command, now: int, refused: str | None) -> Applied:
    time = command.issued if now == NO_TIME else instant(now)
    return Applied(command, time, bool(refused), refused or _done(command))


def _done(command: Command) -> str:
    if command.kind == "ack":
        return f"Incident {command.incident} is acknowledged. It pages again only if it gets worse."
    if command.kind == "accept":
        return f"The present behaviour of model {command.model} is now its normal, and its verdicts go on."
    assert command.since
    assert command.until
    return (
        f"From {spoken(command.since)} to {spoken(command.until)}, a change in the scores of model {command.model} "
        "does not page and is not learned."
    )
