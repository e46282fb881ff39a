"""A drift monitor for models whose scores flow through Kafka."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamdrift.backtest.api import replay
    from streamdrift.report.page import write_report
    from streamdrift.retraining.weights import sample_weight

__all__ = ["replay", "sample_weight", "write_report"]
_HOMES = {"replay": "backtest.api", "sample_weight": "retraining.weights", "write_report": "report.page"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that a program that needs one detector does not load the rest."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
