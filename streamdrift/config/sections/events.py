"""How a model's events are read."""

from streamdrift.config.kinds import Names, Text
from streamdrift.config.paths import covers, overlaps
from streamdrift.config.section import Section
from streamdrift.config.values import Classes, Features, Pattern, ScoreRange, Segments, Words


class FieldSettings(Section):
    """Which of an event's fields holds what."""

    score: Text = "score"
    """The score of the positive class: the only field that an event must have."""
    classes: Classes = ()
    """Under multiclass, the names of the classes, in the order of a list of probabilities."""
    time: Text | None = "ts"
    """When the event happened; else the Kafka record's timestamp."""
    time_format: Pattern | None = None
    """A strptime pattern, such as %d/%m/%Y %H:%M, or a unit, such as days, for times that are not RFC 3339 or epoch."""
    id: Text | None = "id"
    """What a later label names the event by."""
    label: Text | None = "label"
    """The outcome: 0 or 1, or whatever `values` names."""
    label_id: Text | None = None
    """The event's id in a label that comes apart from it, if not under the name in `fields.id`."""
    label_time: Text | None = "label_ts"
    """When the label became known; else the event's time, or on the labels topic the record's timestamp."""
    label_time_format: Pattern | None = None
    """A strptime pattern for that time, if not the one in `fields.time_format`."""
    flagged: Text | None = "flagged"
    """Whether the business acted on the score; else score >= cutoff."""
    model: Text | None = "model"
    """The model's name; "default" when absent."""
    version: Text | None = "model_version"
    """The model's version; "default" when absent."""
    segment: Segments = None
    """A field with few values, such as a country, each of which is watched on its own."""
    entity: Text | None = None
    """The card, customer or order whose events are not independent. It is hashed, and never shown."""
    amount: Text | None = None
    """The money at stake, in one currency. Harm is then also told in money."""
    features: Features = "auto"
    """A list of fields, or auto: the `features` object, else the other fields."""
    categorical: Names = ()
    """Features whose numbers are codes, such as merchant categories."""
    show_values: Names = ()
    """Features with many values, such as a merchant, that outputs may spell out."""
    exclude: Names = ()
    """Fields that are never summarised or shown."""

    @property
    def label_pattern(self) -> str | None:
        return self.label_time_format or self.time_format

    @property
    def segments(self) -> tuple[str, ...]:
        return self.paths("segment")

    @property
    def class_paths(self) -> list[list[str]]:
        """Where the probabilities of the classes may be: in a list, in an object, or in fields of their own."""
        ways = (".", range(len(self.classes))), (".", self.classes), ("_", self.classes)
        return [[f"{self.score}{mark}{key}" for key in keys] for mark, keys in ways]

    def paths(self, role: str) -> tuple[str, ...]:
        """The fields that are named for a role, such as `score`."""
        named = getattr(self, role)
        return named if isinstance(named, tuple) else (named,) if named else ()

    @property
    def hidden(self) -> tuple[str, ...]:
        """The fields whose values are never shown."""
        return (*self.exclude, self.entity) if self.entity else self.exclude

    def check(self) -> None:
        shown = [(role, path) for role in ("segment", "model", "version", "amount") for path in self.paths(role)]
        for role, path in shown:
            if self.entity and overlaps(self.entity, path):
                raise ValueError(
                    f"{self.entity} is the entity, which is never shown, "
                    "so it cannot also be the segment, model, version or amount"
                )
            if any(overlaps(excluded, path) for excluded in self.exclude):
                raise ValueError(f"{path} is the {role}, which is shown, but fields.exclude hides it: change either")
        for name in () if self.features == "auto" else self.features:
            if any(covers(excluded, name) for excluded in self.exclude):
                raise ValueError(f"{name} is listed as a feature, but fields.exclude hides it: change either")
        for name in self.show_values:
            if any(covers(hidden, name) for hidden in self.hidden):
                raise ValueError(f"{name} is in fields.show_values, but is excluded or is the entity: change either")


class ValueSettings(Section):
    """What the values in those fields mean."""

    score_range: ScoreRange = (0, 1)
    """The safest score and the riskiest, such as [0, 999] or [850, 300]; or any, or any_reversed, for logits."""
    positive: Words | None = None
    """The labels that mean yes, such as [fraud, SAR_FILED]; by default 1, true and yes."""
    negative: Words | None = None
    """The labels that mean no; by default 0, false and no. Any other label is unknown, and is counted."""
    flagged: Words | None = None
    """The decisions that count as acting, such as [DECLINE]; any other then does not. By default 1, true and yes."""

    def check(self) -> None:
        negative = {word.casefold() for word in self.negative or ()}
        if both := [word for word in self.positive or () if word.casefold() in negative]:
            raise ValueError(f"{both[0]} is both positive and negative: keep it in one list")
