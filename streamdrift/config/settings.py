"""Every setting, with its default and its meaning."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from streamdrift.config.paths import covers, overlaps
from streamdrift.config.scale import NamedCutoffs, ScoreScale, UnitScore, scale_of
from streamdrift.config.values import (
    Address,
    Bounds,
    Classes,
    Cutoff,
    Features,
    Length,
    Moment,
    Pattern,
    ScoreRange,
    Segments,
    Servers,
    Size,
    Topic,
    Url,
    Wait,
    Words,
    Zone,
)
from streamdrift.times import DAY, HOUR, MINUTE, SECOND, Duration


class Section(BaseModel):
    """A group of settings, which refuses a key that it does not know."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, hide_input_in_errors=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _empty(cls, value: Any, info: ValidationInfo) -> Any:
        """A key with nothing after it is read as an empty section. Where none belongs, it is an empty list or null."""
        default = cls.model_fields[str(info.field_name)].default
        if value != {} or isinstance(default, Section | dict):
            return value
        return () if default == () else None


class KafkaSettings(Section):
    """How to reach Kafka, and what the monitor's group is called."""

    bootstrap_servers: Servers = "localhost:9092"
    """Brokers as host:port, separated by commas."""
    group: Topic = "streamdrift"
    """The prefix of the consumer groups and of the internal topics."""
    client: dict[str, Any] = Field(default={}, repr=False, exclude=True)
    """TLS and SASL options, as kafka-python names them. Never shown."""
    partitions: int = Field(default=4, ge=1, le=256)
    """Partitions of the internal topics, and so the most copies that can share the judging. Fixed at first start."""
    commit_interval: Wait = Duration(2 * SECOND)
    """How often summaries are committed."""


class RegistrySettings(Section):
    """How to reach the Schema Registry."""

    url: Url | None = None
    """The Schema Registry, for Avro and Protobuf in Confluent framing."""
    username: str | None = None
    """For its basic authentication."""
    password: str | None = Field(default=None, repr=False, exclude=True)
    """For its basic authentication. Never shown."""
    ca_file: Path | None = None
    """A PEM file of the authorities to trust for it, in place of the system's."""


class TopicSettings(Section):
    """The topics that are read and written."""

    scored: Topic = "scored-events"
    """The scored events, read from the earliest offset at first start."""
    labels: Topic | None = None
    """Labels that come later."""
    drift: Topic = "drift-events"
    """Where drift events go."""
    plans: Topic = "retraining-plans"
    """Where retraining plans go."""
    rejected: Topic = "rejected-events"
    """Where unreadable records go."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = [name for name in self.model_dump().values() if name]
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"{twice.pop()} is named twice: give each role a topic of its own")
        return self


class FieldSettings(Section):
    """Which of an event's fields holds what."""

    score: str = "score"
    """The score of the positive class: the only field that an event must have."""
    classes: Classes = ()
    """Under multiclass, the names of the classes, in the order of a list of probabilities."""
    time: str | None = "ts"
    """When the event happened; else the Kafka record's timestamp."""
    time_format: Pattern | None = None
    """A strptime pattern, such as %d/%m/%Y %H:%M, or a unit, such as days, for times that are not RFC 3339 or epoch."""
    id: str | None = "id"
    """What a later label names the event by."""
    label: str | None = "label"
    """The outcome: 0 or 1, or whatever `values` names."""
    label_id: str | None = None
    """The event's id in a label that comes apart from it, if not under the name in `fields.id`."""
    label_time: str | None = "label_ts"
    """When the label became known; else the event's time, or on the labels topic the record's timestamp."""
    label_time_format: Pattern | None = None
    """A strptime pattern for that time, if not the one in `fields.time_format`."""
    flagged: str | None = "flagged"
    """Whether the business acted on the score; else score >= cutoff."""
    model: str | None = "model"
    """The model's name; "default" when absent."""
    version: str | None = "model_version"
    """The model's version; "default" when absent."""
    segment: Segments = None
    """A field with few values, such as a country, each of which is watched on its own."""
    entity: str | None = None
    """The card, customer or order whose events are not independent. It is hashed, and never shown."""
    amount: str | None = None
    """The money at stake, in one currency. Harm is then also told in money."""
    features: Features = "auto"
    """A list of fields, or auto: the `features` object, else the other fields."""
    categorical: tuple[str, ...] = ()
    """Features whose numbers are codes, such as merchant categories."""
    show_values: tuple[str, ...] = ()
    """Features with many values, such as a merchant, that outputs may spell out."""
    exclude: tuple[str, ...] = ()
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

    @model_validator(mode="after")
    def _hidden_is_not_shown(self) -> Self:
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
        return self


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

    @model_validator(mode="after")
    def _unambiguous(self) -> Self:
        negative = {word.casefold() for word in self.negative or ()}
        if both := [word for word in self.positive or () if word.casefold() in negative]:
            raise ValueError(f"{both[0]} is both positive and negative: keep it in one list")
        return self


class LabelSettings(Section):
    """How long labels take, and what their absence means."""

    maturity: Wait = Duration(30 * DAY)
    """How long a window waits for labels, unless all its events have one."""
    absent: Literal["unknown", "negative", "negative_unless_flagged"] = "unknown"
    """What no label by then means."""
    budget: int = Field(default=50_000_000, ge=10_000)
    """The most events whose ids are kept for labels to be joined to. Past it, a random share is kept."""


class WindowSettings(Section):
    """How events are cut into windows, and when a window closes."""

    size: Size = Duration(HOUR)
    """A duration, or a number of events."""
    lateness: Wait = Duration(MINUTE)
    """How long a window stays open past its end, in event time."""
    idle: Length = Duration(90 * MINUTE)
    """How long windows wait for a silent partition or model: the longest stall, or gap between batches."""
    min_events: int = Field(default=30, ge=1)
    """A window with fewer events is insufficient."""
    timezone: Zone = "UTC"
    """The zone of times without an offset, and of the daily and weekly rhythm."""

    @property
    def counted(self) -> bool:
        return not isinstance(self.size, Duration)

    @model_validator(mode="after")
    def _judgeable(self) -> Self:
        if self.counted and self.size < self.min_events:
            raise ValueError(
                f"a size of {self.size} events is below min_events ({self.min_events}), so no window could be judged: "
                f"raise window.size, give it a unit ({self.size}m), or lower window.min_events"
            )
        return self


class ReferenceSettings(Section):
    """What counts as normal."""

    windows: int = Field(default=168, ge=2, le=5000)
    """How many judgeable windows make the reference."""
    since: Moment | None = None
    """Start the reference here: how a new normal is accepted."""
    file: Path | None = None
    """Take the reference from this file of scored events."""
    folds: int = Field(default=10, ge=2, le=100)
    """How many random folds stand in for windows when that file has no times."""


class AlertSettings(Section):
    """When a change becomes a verdict."""

    rule: Literal["calibrated", "classic"] = "calibrated"
    """How signals become verdicts."""
    false_alarm_rate: float = Field(default=0.001, gt=0, le=0.1)
    """The most that the share of harmless windows in alarm may be, under calibrated."""
    min_effect: float = Field(default=0.12, ge=0, le=2)
    """The smallest change that matters, in standard deviations, under calibrated."""
    limits: dict[Literal["flag_rate", "mean_score", "events"], Bounds] = {}
    """Fixed bounds on the last 24 hours, such as {flag_rate: [0.001, 0.008]}. Passing one pages."""
    examples: int = Field(default=0, ge=0, le=100)
    """How many event ids a drift event lists. Ids may be personal, so none by default."""
    margin: float = Field(default=0.5, gt=0, lt=1)
    """The width of the margin: 0.5 is the band from 0.25 to 0.75, moved to the cutoff."""
    deviations: float = Field(default=1, ge=0)
    """The N of mean + N SD, under classic."""
    exceeded: int = Field(default=3, ge=1)
    """The x of x of the last y windows, under classic."""
    of_last: int = Field(default=5, ge=1, le=100)
    """The y of x of the last y windows, under classic."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())  # pydantic cannot hash a dict

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        for figure, bounds in self.limits.items():
            given = [bound for bound in bounds if bound is not None]
            if figure != "mean_score" and given[0] < 0:
                raise ValueError(f"limits.{figure} cannot be below 0: write null for a bound that is open")
            if figure == "flag_rate" and given[-1] > 1:
                raise ValueError(f"limits.{figure} is a share, so its bounds lie from 0 to 1: write 0.8% as 0.008")
        if self.exceeded > self.of_last:
            raise ValueError(f"exceeded ({self.exceeded}) is above of_last ({self.of_last}): lower it")
        return self


class RetrainingSettings(Section):
    """When retraining plans are made, and from what."""

    period: Length | None = Duration(DAY)
    """How often a plan is made; null turns the job off."""
    history: int = Field(default=30, ge=2, le=365)
    """How many periods' worth of labels a plan draws on."""
    horizon: Length = Duration(7 * DAY)
    """How long the retrained model will serve."""
    file: Path | None = None
    """Labelled history to start from."""


class MetricsSettings(Section):
    """Where the metrics are served."""

    listen: Address | None = "127.0.0.1:9733"
    """Where /metrics and the health checks are served; null turns them off."""


class ModelSettings(Section):
    """The settings that can differ by model."""

    task: Literal["binary", "multiclass", "regression"] = "binary"
    """What the model predicts: a risk, one of several classes, or a number."""
    fields: FieldSettings = FieldSettings()
    values: ValueSettings = ValueSettings()
    cutoff: Cutoff = "auto"  # once read, it is on the scale from 0 to 1
    """The score at which the business acts; auto takes it from `flagged`, else from the reference."""
    shadow: tuple[str, ...] = ()
    """Versions that score events and decide nothing. They get verdicts, and never page."""
    labels: LabelSettings = LabelSettings()
    window: WindowSettings = WindowSettings()
    reference: ReferenceSettings = ReferenceSettings()
    alerts: AlertSettings = AlertSettings()
    retraining: RetrainingSettings = RetrainingSettings()

    @property
    def scale(self) -> ScoreScale:
        return scale_of(self.task, self.values.score_range)

    @property
    def fixed_cutoff(self) -> float | None:
        """From 0 to 1. None for auto."""
        return self.cutoff if isinstance(self.cutoff, float) else None

    @property
    def named_cutoffs(self) -> dict[str, float]:
        return self.cutoff.named if isinstance(self.cutoff, NamedCutoffs) else {}

    @field_validator("cutoff")
    @classmethod
    def _on_the_scale(cls, cutoff: Any, info: ValidationInfo) -> Any:
        if cutoff == "auto" or "values" not in info.data:
            return cutoff
        scale = scale_of(info.data.get("task", ""), info.data["values"].score_range)
        score = NamedCutoffs.of_all(cutoff, scale) if isinstance(cutoff, dict) else UnitScore.of(cutoff, scale)
        if not all(0 < each < 1 for each in (score, *getattr(score, "named", {}).values())):
            raise ValueError("use auto, or a score between {:g} and {:g}, as values.score_range".format(*scale.bounds))
        return score

    @field_validator("alerts")
    @classmethod
    def _fit_the_fields(cls, alerts: AlertSettings, info: ValidationInfo) -> AlertSettings:
        """A section is missing from `info` if it has a mistake of its own."""
        fields, values = info.data.get("fields"), info.data.get("values")
        if alerts.examples and fields and fields.id and any(overlaps(hidden, fields.id) for hidden in fields.hidden):
            raise ValueError(
                f"alerts.examples would show {fields.id}, which is excluded or is the entity: change either"
            )
        lowest, highest = scale_of(info.data.get("task", ""), values.score_range if values else "any").bounds
        if any(bound is not None and not lowest <= bound <= highest for bound in alerts.limits.get("mean_score", ())):
            raise ValueError(f"limits.mean_score has bounds from {lowest:g} to {highest:g}, as values.score_range has")
        return alerts

    @model_validator(mode="after")
    def _fit_the_task(self) -> Self:
        values = self.values
        binary_only: dict[str, object] = {
            "cutoff": self.cutoff != "auto",
            "shadow": self.shadow,
            "fields.amount": self.fields.amount,
            "values.positive": values.positive,
            "values.negative": values.negative,
            "values.flagged": values.flagged,
            "labels.absent": self.labels.absent != "unknown",
            "alerts.rule": self.alerts.rule != "calibrated",
            "alerts.limits.flag_rate": "flag_rate" in self.alerts.limits,
        }
        unfit: dict[str, dict[str, object]] = {
            "binary": {"fields.classes": self.fields.classes},
            "multiclass": binary_only | {"values.score_range": values.score_range != (0, 1)},
            "regression": binary_only
            | {"fields.classes": self.fields.classes, "a reversed values.score_range": self.scale.is_reversed},
        }
        if given := [key for key, is_given in unfit[self.task].items() if is_given]:
            raise ValueError(
                f"{self.task} has no use for {given[0]}: leave that at its default, or set it only for other models"
            )
        return self


class Settings(ModelSettings):
    """All the settings of one monitor."""

    kafka: KafkaSettings = KafkaSettings()
    registry: RegistrySettings = RegistrySettings()
    topics: TopicSettings = TopicSettings()
    metrics: MetricsSettings = MetricsSettings()
    models: dict[str, ModelSettings] = {}
    """By model name, whatever differs from the settings above."""

    def model(self, name: str) -> ModelSettings:
        return self.models.get(name, self)

    def takes_nameless_labels(self, name: str) -> bool:
        """A label that names no model is read as the shared task's, and would mean something else to another."""
        own = self.model(name)
        return (own.task, own.fields.classes) == (self.task, self.fields.classes)

    @property
    def guarded_fields(self) -> FieldSettings:
        """`fields`, for records whose model is not yet known: it excludes whatever is hidden for any model."""
        own = (path for model in self.models.values() for path in model.fields.hidden if path not in self.fields.hidden)
        more = tuple(dict.fromkeys(own))
        return self.fields.model_copy(update={"exclude": self.fields.exclude + more}) if more else self.fields

    def with_fields(self, change: Callable[[FieldSettings], FieldSettings]) -> Self:
        """These settings with each model's fields changed. Models that have the same share one call."""
        distinct = dict.fromkeys([self.fields, *(own.fields for own in self.models.values())])
        changed = {fields: change(fields) for fields in distinct}
        models = {name: own.model_copy(update={"fields": changed[own.fields]}) for name, own in self.models.items()}
        return self.model_copy(update={"fields": changed[self.fields], "models": models})

    @field_validator("models")
    @classmethod
    def _named_in_one_field(cls, models: dict[str, ModelSettings], info: ValidationInfo) -> dict[str, ModelSettings]:
        for name, own in models.items():
            if "fields" in info.data and own.fields.model != info.data["fields"].model:
                raise ValueError(f"fields.model is how {name} is recognised, so it cannot differ by model: set it once")
        return models

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("models"), dict):
            return given
        shared = {key: value for key, value in given.items() if key in ModelSettings.model_fields}
        return given | {"models": {name: merged(_heritable(shared, own), own) for name, own in given["models"].items()}}


def _heritable(shared: dict[str, Any], own: Any) -> dict[str, Any]:
    """A score means nothing on another scale, so a model with a range of its own inherits none."""

    def at(section: Any, first: str, second: str) -> Any:
        inner = section.get(first) if isinstance(section, dict) else None
        return inner.get(second) if isinstance(inner, dict) else None

    if at(own, "values", "score_range") in (None, at(shared, "values", "score_range")):
        return shared
    kept = {key: value for key, value in shared.items() if key != "cutoff"}
    if isinstance(limits := at(shared, "alerts", "limits"), dict):
        kept["alerts"] = shared["alerts"] | {"limits": {key: limits[key] for key in limits if key != "mean_score"}}
    return kept


def merged(base: Any, change: Any) -> Any:
    """`base` with `change` laid over it, section by section."""
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {key: merged(base.get(key), value) for key, value in change.items()}
    return change
