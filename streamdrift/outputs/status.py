"""Where the models stand, in brief. `status --json` prints this, exactly as declared here."""

from datetime import UTC, datetime, timedelta

from msgspec import Struct

from streamdrift.outputs import Sensitivity, Severity, Standing, Verdict, Window


class VersionStatus(Struct, frozen=True):
    """The latest window of a version that is in service."""

    version: str
    verdict: Verdict
    until: datetime
    events: int
    shadow: bool
    expected: bool

    @classmethod
    def of(cls, window: Window) -> "VersionStatus":
        return cls(window.version, window.verdict, window.end, window.events, window.shadow, window.expected)


class OpenIncident(Struct, frozen=True):
    """An incident, as its latest drift event has it."""

    id: str
    version: str
    verdict: Verdict
    severity: Severity
    since: datetime
    summary: str
    acknowledged: bool


class ModelStatus(Struct, frozen=True):
    """A `Standing` without the figures, and so small enough to be stored again after every window."""

    model: str
    reference_progress: float  # from 0 to 1
    versions: list[VersionStatus]
    incidents: list[OpenIncident]
    sensitivity: Sensitivity | None = None

    @classmethod
    def of(cls, model: str, standing: Standing) -> "ModelStatus":
        versions = list(map(VersionStatus.of, standing.windows))
        acknowledged = standing.acknowledged
        incidents = [
            OpenIncident(e.incident, e.version, e.verdict, e.severity, e.since, e.summary, e.incident in acknowledged)
            for e in standing.incidents
        ]
        return cls(model, standing.reference_progress, versions, incidents, standing.sensitivity)


class MonitorStatus(Struct, frozen=True):
    """All the models of one `kafka.group`."""

    heard: datetime | None = None  # by the wall clock, how far its slowest judge has read; null if it has never run
    models: list[ModelStatus] = []
    failed: list[str] = []  # the models that a fault has set aside

    def is_stale(self, patience: int) -> bool:
        """Whether it has stopped, or is behind, by more than so many milliseconds."""
        return self.heard is not None and datetime.now(UTC) - self.heard > timedelta(milliseconds=patience)
