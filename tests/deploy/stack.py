"""The services of docker-compose.yml as local processes, with its commands and files. Only addresses are changed."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import yaml

from scripts.broker import free_port
from tests.kafka.rig import until

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
DASHBOARD = json.loads((ROOT / "config/grafana/dashboards/streamdrift.json").read_text())
QUERIES = [(panel["title"], target["expr"]) for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "OPENBLAS_NUM_THREADS": "1"}
_DEBIAN_NAMES = {"alertmanager": "prometheus-alertmanager"}


def program(name, unavailable):
    return shutil.which(name) or shutil.which(_DEBIAN_NAMES.get(name, name)) or unavailable(f"{name} is not installed")


class Webhook(HTTPServer):
    """Keeps each firing alert that it is told of, with its receiver, and the labels of each group that resolves."""

    def __init__(self):
        alerts, resolved = self.alerts, self.resolved = [], []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                told = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                firing = [alert for alert in told["alerts"] if alert["status"] == "firing"]
                alerts.extend(alert | {"receiver": told["receiver"]} for alert in firing)
                if not firing:
                    resolved.append(told["groupLabels"])
                self.send_response(200)
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)
        Thread(target=self.serve_forever, daemon=True).start()

    def told(self, **labels):
        return [alert for alert in self.alerts if labels.items() <= alert["labels"].items()]


class Stack(ExitStack):
    def __init__(self, folder, unavailable):
        super().__init__()
        self.folder, self._unavailable = folder, unavailable
        self.webhook = self.enter_context(Webhook())
        self.callback(self.webhook.shutdown)
        listening = "streamdrift", "page", "prometheus", "alertmanager"
        self.address = {name: f"127.0.0.1:{free_port()}" for name in listening}
        shutil.copytree(ROOT / "config", folder / "config")
        self.edit("compose/settings.yaml", "0.0.0.0:9733", self.address["streamdrift"])
        self.edit("prometheus/prometheus.yml", "streamdrift:9733", self.address["streamdrift"])
        self.edit("prometheus/prometheus.yml", "alertmanager:9093", self.address["alertmanager"])
        self.edit("prometheus/prometheus.yml", "localhost:9734", self.address["page"])
        self.edit("alertmanager/alertmanager.yml", "# webhook_configs", "webhook_configs")
        self.edit(
            "alertmanager/alertmanager.yml", "https://hooks.example.com", f"http://127.0.0.1:{self.webhook.server_port}"
        )

    def edit(self, name, old, new):
        text = (file := self.folder / "config" / name).read_text()
        assert old in text
        file.write_text(text.replace(old, new))

    def start(self, name):
        """Returns its process, once it passes its health check."""
        service, home = SERVICES[name], self.folder / name
        outside, inside, _ = service["volumes"][0].split(":")
        words = [word.replace(inside, str(self.folder / outside)) for word in service["command"]]
        if "build" in service:
            words = [word.replace("0.0.0.0:9734", self.address["page"]) for word in words]
            words = [*service.get("entrypoint", instruction("ENTRYPOINT")), *words]
        else:
            words = [program(name, self._unavailable), *words, f"--web.listen-address={self.address[name]}"]
        home.mkdir(exist_ok=True)
        process = subprocess.Popen(words, cwd=home, env=ENVIRONMENT, start_new_session=True)
        self.callback(_end, process)
        if name in self.address:
            until(lambda: process.poll() is not None or self._healthy(name))
            assert process.poll() is None
        return process

    def ask(self, name, path, body=None):
        request = Request(f"http://{self.address[name]}{path}", body, {"Content-Type": "application/json"})
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return response.read()

    def query(self, endpoint, **parameters):
        return json.loads(self.ask("prometheus", f"/api/v1/{endpoint}?{urlencode(parameters)}"))["data"]

    def _healthy(self, name):
        check = SERVICES[name].get("healthcheck", {}).get("test") or instruction("HEALTHCHECK")
        with suppress(OSError):
            return self.ask(name, re.search(r"http://127\.0\.0\.1:\d+([\w/-]+)", check[-1])[1])


def instruction(name):
    """The list of words in one of the Dockerfile's."""
    return json.loads(re.search(rf"^{name} [^[]*(\[.*\])", DOCKERFILE, re.MULTILINE)[1])


def _end(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)  # the feed is a shell, with a child
    process.wait()
