"""Logs on standard error, one line each, as text or JSON."""

import json
import logging
from datetime import UTC, datetime
from enum import StrEnum

from streamdrift.cli.terminal import printable


class LogFormat(StrEnum):
    """How log lines are written."""

    TEXT = "text"
    JSON = "json"


class OneLine(logging.Formatter):
    """Formats each entry as one line, whatever it names."""

    def __init__(self, form: LogFormat) -> None:
        super().__init__()
        self._form = form

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        message = super().format(record)
        if self._form is LogFormat.JSON:
            about = {key: getattr(record, key) for key in ("model", "incident") if hasattr(record, key)}
            return json.dumps({"time": time, "level": record.levelname.lower(), "message": message, **about})
        return f"{time} {record.levelname:<7} {printable(message)}"


def start_logging(form: LogFormat = LogFormat.TEXT) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(OneLine(form))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("streamdrift").setLevel(logging.INFO)
    quiet_client()


def quiet_client() -> None:
    """The client logs every retry as an error. What matters reaches us as an exception, and is said once."""
    logging.getLogger("kafka").propagate = False
