"""Reads `reference.file` and `retraining.file` for a process that would otherwise need no reader of files."""

from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData


def read_named(settings: Settings) -> BootstrapData:
    """The readers take 60 MB, so they are imported only if the settings name a file."""
    if not any(own.reference.file or own.retraining.file for own in (settings, *settings.models.values())):
        return BootstrapData()
    from streamdrift.files.bootstrap import read_bootstrap

    return read_bootstrap(settings)
