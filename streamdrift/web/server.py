"""Serves /metrics, /-/healthy and /-/ready."""

import logging
import socket
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from streamdrift.errors import UserError
from streamdrift.web.metrics.collector import Collector

log = logging.getLogger(__name__)


def listen(address: str, collector: Collector) -> ThreadingHTTPServer:
    """Starts serving in the background."""
    registry = CollectorRegistry()
    registry.register(collector)
    ProcessCollector(registry=registry)
    host, _, port = address.rpartition(":")

    def answer(path: str) -> tuple[HTTPStatus, bytes]:
        match path.partition("?")[0]:
            case "/metrics":
                return HTTPStatus.OK, generate_latest(registry)
            case "/-/healthy":
                return _check("Stuck", collector.stuck())
            case "/-/ready":
                return _check("Waiting for Kafka", collector.unready())
        return HTTPStatus.NOT_FOUND, b"Try /metrics, /-/healthy or /-/ready.\n"

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            status, body = answer(self.path)
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            log.warning("A request to %s failed.", address, exc_info=True)

    try:
        server = Server((host.strip("[]"), int(port)), Handler)
    except OSError as error:
        raise UserError(
            f"Cannot serve metrics on {address}: {error.strerror}. "
            "Each copy on a host needs a port of its own: set metrics.listen to another, or to null."
        ) from None
    Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    log.info("Metrics are at http://%s:%d/metrics", host, server.server_port)
    return server


def _check(fault: str, stages: list[str]) -> tuple[HTTPStatus, bytes]:
    if stages:
        return HTTPStatus.SERVICE_UNAVAILABLE, f"{fault}: {', '.join(stages)}.\n".encode()
    return HTTPStatus.OK, b"OK\n"
