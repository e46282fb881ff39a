"""The settings of a model and of a monitor, with the rules that span their sections."""

from collections.abc import Callable
from dataclasses import field, replace
from typing import Literal, Self

from streamdrift.config.kinds import Names
from streamdrift.config.paths import overlaps
from streamdrift.config.scale import NamedCutoffs, ScoreScale, UnitScore, scale_of
from streamdrift.config.section import Mistake, Section
from streamdrift.config.sections.connections import KafkaSettings, MetricsSettings, RegistrySettings, TopicSettings
from streamdrift.config.sections.events import FieldSettings, ValueSettings
from streamdrift.config.sections.judging import (
    AlertSettings,
    LabelSettings,
    ReferenceSettings,
    RetrainingSettings,
    WindowSettings,
)
from streamdrift.config.values import Cutoff


class ModelSettings(Section):
    """The settings that can differ by model."""

    task: Literal["binary", "multiclass", "regression"] = "binary"
    """What the model predicts: a risk, one of several classes, or a number."""
    fields: FieldSettings = FieldSettings()
    values: ValueSettings = ValueSettings()
    cutoff: Cutoff = "auto"  # once read, it is on the scale from 0 to 1
    """The score at which the business acts; auto takes it from `flagged`, else from the reference."""
    shadow: Names = ()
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

    def check(self) -> None:
        lowest, highest = self.scale.bounds
        scores = self.cutoff.values() if isinstance(self.cutoff, dict) else [self.cutoff]
        if not all(lowest < score < highest for score in scores if score != "auto"):
            raise self._off_the_scale()
        self._check_alerts()
        self._check_task()

    def with_unit_cutoff(self) -> Self:
        """With the cutoff mapped onto 0 to 1. It is the last step of reading, as it takes numpy."""
        if (cutoff := self.cutoff) == "auto":
            return self
        scale = self.scale
        score = NamedCutoffs.of_all(cutoff, scale) if isinstance(cutoff, dict) else UnitScore.of(cutoff, scale)
        if not all(0 < each < 1 for each in (score, *getattr(score, "named", {}).values())):
            raise self._off_the_scale()
        return replace(self, cutoff=score)

    def _off_the_scale(self) -> Mistake:
        advice = "use auto, or a score between {:g} and {:g}, as values.score_range".format(*self.scale.bounds)
        return Mistake(["cutoff"], self.cutoff, advice)

    def _check_alerts(self) -> None:
        fields, alerts = self.fields, self.alerts
        if alerts.examples and fields.id and any(overlaps(hidden, fields.id) for hidden in fields.hidden):
            advice = f"alerts.examples would show {fields.id}, which is excluded or is the entity: change either"
            raise Mistake(["alerts"], alerts, advice)
        lowest, highest = self.scale.bounds
        if any(bound is not None and not lowest <= bound <= highest for bound in alerts.limits.get("mean_score", ())):
            advice = f"limits.mean_score has bounds from {lowest:g} to {highest:g}, as values.score_range has"
            raise Mistake(["alerts"], alerts, advice)

    def _check_task(self) -> None:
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
            advice = "leave that at its default, or set it only for other models"
            raise Mistake(["task"], self.task, f"{self.task} has no use for {given[0]}: {advice}")


class Settings(ModelSettings):
    """All the settings of one monitor."""

    kafka: KafkaSettings = KafkaSettings()
    registry: RegistrySettings = RegistrySettings()
    topics: TopicSettings = TopicSettings()
    metrics: MetricsSettings = MetricsSettings()
    models: dict[str, ModelSettings] = field(default_factory=dict)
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
