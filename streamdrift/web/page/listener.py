"""Serves the page with waitress."""

import logging
import re
import socket
from collections.abc import Collection
from threading import Thread

from waitress.server import create_server

from streamdrift.errors import UserError
from streamdrift.web.page.app import create_app
from streamdrift.web.page.shown import Shown

log = logging.getLogger(__name__)


class Listener:
    """It takes its port at once, so that a mistake shows early. Requests wait until it is started."""

    def __init__(self, address: str, hosts: Collection[str]) -> None:
        found = re.fullmatch(r"\[?([\w.:%-]+?)\]?:(\d{1,5})", address)
        if not found or int(found[2]) > 65535:
            raise UserError(f"--listen {address} is not an address. Give host:port, such as 127.0.0.1:9734.")
        if wrong := [host for host in hosts if not re.fullmatch(r"[\w.-]+", host)]:
            raise UserError(f"--allow-host {wrong[0]} is not a host's name. Give one such as drift.example.com.")
        host, family = found[1], socket.AF_INET6 if ":" in found[1] else socket.AF_INET
        try:
            self._socket = socket.create_server((host, int(found[2])), family=family)
        except OSError as error:
            raise UserError(f"Cannot serve the page on {address}: {error.strerror}. Give --listen another.") from None
        self._hosts = [host, *hosts]
        self.url = f"http://{address.rpartition(':')[0]}:{self._socket.getsockname()[1]}/"
        self.started = False

    def start(self, shown: Shown) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of each request that has to wait
        server = create_server(create_app(shown, self._hosts), sockets=[self._socket], max_request_body_size=2**16)
        Thread(target=server.run, name="page", daemon=True).start()
        self.started = True
        log.info("The page is at %s", self.url)
