"""A drift monitor for models whose scores flow through Kafka."""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` for it would take a sixth of the time of `streamdrift --help`
if TYPE_CHECKING:
    from typing import Any

    from streamdrift.backtest.api import replay
    from streamdrift.report.page import write_report
    from streamdrift.retraining.weights import sample_weight

__version__ = "0.2.0"
__all__ = ["replay", "sample_weight", "write_report"]
_HOMES = {"replay": "backtest.api", "sample_weight": "retraining.weights", "write_report": "report.page"}


def __getattr__(name: str) -> "Any":
    """Imports on first use, so that a program that needs one detector does not load the rest."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
