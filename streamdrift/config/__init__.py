"""Settings: what they are, and how they are read."""

from streamdrift.config.loading import load
from streamdrift.config.settings import (
    AlertSettings,
    FieldSettings,
    KafkaSettings,
    LabelSettings,
    ModelSettings,
    ReferenceSettings,
    RetrainingSettings,
    Settings,
    ValueSettings,
    WindowSettings,
)

__all__ = [
    "AlertSettings",
    "FieldSettings",
    "KafkaSettings",
    "LabelSettings",
    "ModelSettings",
    "ReferenceSettings",
    "RetrainingSettings",
    "Settings",
    "ValueSettings",
    "WindowSettings",
    "load",
]
