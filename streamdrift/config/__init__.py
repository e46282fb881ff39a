"""Settings: what they are, and how they are read."""

from streamdrift.config.loading import load
from streamdrift.config.sections.connections import KafkaSettings, RegistrySettings, TopicSettings
from streamdrift.config.sections.events import FieldSettings, ValueSettings
from streamdrift.config.sections.judging import (
    AlertSettings,
    LabelSettings,
    ReferenceSettings,
    RetrainingSettings,
    WindowSettings,
)
from streamdrift.config.settings import ModelSettings, Settings

__all__ = [
    "AlertSettings",
    "FieldSettings",
    "KafkaSettings",
    "LabelSettings",
    "ModelSettings",
    "ReferenceSettings",
    "RegistrySettings",
    "RetrainingSettings",
    "Settings",
    "TopicSettings",
    "ValueSettings",
    "WindowSettings",
    "load",
]
