"""`streamdrift run`."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import NoReturn

from streamdrift.cli.heap import share_one_heap
from streamdrift.cli.importing import importing_quickly
from streamdrift.cli.logs import LogFormat, start_logging
from streamdrift.cli.options import kafka_settings
from streamdrift.errors import UserError

log = logging.getLogger(__name__)


def run(log_format: str, config: Path | None, overrides: list[str]) -> None:
    start_logging(LogFormat(log_format))
    # Without one of its threads, such as a client's network loop, the process would live on and do nothing.
    threading.excepthook = lambda crash: _die(crash.exc_value)
    try:
        _monitor(config, overrides)
    except UserError as error:
        if log_format == LogFormat.TEXT:
            raise
        log.error("%s", error)
        sys.exit(2)
    except BaseException as error:
        _die(error)


def _die(error: BaseException | None) -> NoReturn:
    """Ends the process at once, from any thread. An orderly exit may hang where memory has run out."""
    try:
        log.error("Stopped by a fault in streamdrift. Nothing that was committed is lost.", exc_info=error)
    finally:
        os._exit(1)


def _monitor(config: Path | None, overrides: list[str]) -> None:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    settings = kafka_settings(config, overrides)
    share_one_heap()
    # After the handlers, so that a stop during these slow imports is a clean one too.
    with importing_quickly():
        from streamdrift.files.seeding import read_named
        from streamdrift.kafka.runtime.service import Service
        from streamdrift.web.metrics.collector import Collector
        from streamdrift.web.server import listen

    service = Service(settings, read_named(settings))
    if settings.metrics.listen:
        listen(settings.metrics.listen, Collector(settings, service.summarise, service.judge))
    service.run(stop)
    log.info("Stopped.")
