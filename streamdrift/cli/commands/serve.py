"""`streamdrift serve`."""

import logging
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from streamdrift.cli.logs import start_logging
from streamdrift.cli.options import kafka_settings
from streamdrift.config import Settings

if TYPE_CHECKING:
    from streamdrift.web.page.listener import Listener

log = logging.getLogger(__name__)

_HEAD_START = 3  # seconds of reading, after which a long history is shown while it loads
_FINDING = "kafka.bootstrap_servers", "kafka.group"  # the only overrides that are shown, as others may be secret


def serve(folder: Path | None, listen: str, allow_host: list[str], config: Path | None, overrides: list[str]) -> None:
    settings = None if folder else kafka_settings(config, overrides)
    start_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        from streamdrift.web.page.listener import Listener

        listener = Listener(listen, allow_host)
        if folder:
            _from_folder(listener, folder)
        elif settings:
            _from_topics(listener, settings, config, overrides)
    log.info("Stopped.")


def _from_folder(listener: "Listener", folder: Path) -> None:
    from streamdrift.backtest.saved import read_folder
    from streamdrift.web.page.shown import Shown

    shown = Shown(f"saved in {folder}".encode(errors="replace").decode())
    shown.add(read_folder(folder))
    listener.start(shown)
    while True:
        time.sleep(1)  # a signal that went to another thread is handled only when this one wakes


def _from_topics(listener: "Listener", settings: Settings, config: Path | None, overrides: list[str]) -> None:
    from streamdrift.kafka.runtime.records.status import patience
    from streamdrift.kafka.tools.following import Follower
    from streamdrift.web.page.shown import Shown

    options = ["--config", str(config)] if config else []
    options += [word for each in overrides if each.partition("=")[0] in _FINDING for word in ("--set", each)]
    shown, follower = Shown(f"live, group {settings.kafka.group}", patience(settings), options), Follower(settings)
    start = time.monotonic() + _HEAD_START
    for news in follower.forever():
        shown.add(*news)
        if not listener.started and (news.share == 1 or time.monotonic() > start):
            listener.start(shown)
