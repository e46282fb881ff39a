"""A throwaway Apache Kafka on loopback, run from its Maven artifacts. Needs Java 17 or later, and Maven.

Usage: python3 scripts/broker.py [PORT]
"""

import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

POM = Path(__file__).with_name("broker.pom.xml")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamdrift"
_RESOLVE = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
_CLUSTER_ID = "c3RyZWFtZHJpZnQtdGVzdA"
_START_SECONDS = 180


class BrokerError(Exception):
    """Kafka could not be fetched or started."""


def missing_tools() -> list[str]:
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def classpath() -> str:
    """Maven is asked once for each version of the POM."""
    CACHE.mkdir(parents=True, exist_ok=True)
    cached = CACHE / f"classpath-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not cached.exists() or not all(map(os.path.exists, cached.read_text().split(os.pathsep))):
            print("Fetching Apache Kafka with Maven.", file=sys.stderr)
            _call(["mvn", "-q", "-B", "-f", str(POM), _RESOLVE, f"-Dmdep.outputFile={cached}"])
        return cached.read_text()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Broker:
    """One node that is both broker and controller. It keeps its data and its port when stopped and started."""

    def __init__(
        self,
        folder: Path,
        port: int,
        secure: Mapping[str, int] = {},
        properties: Mapping[str, object] = {},
        format_options: Sequence[str] = (),
        java_options: Sequence[str] = (),
        node: int = 1,
        controllers: Sequence[int] = (),
    ) -> None:
        """`secure` holds the port of each further listener, by its security protocol.

        In a cluster, `controllers` holds the controller port of every node, and `node` counts from 1.
        """
        self.port, self.address = port, f"127.0.0.1:{port}"
        self._file, self._log = folder / "server.properties", folder / "broker.log"
        self._java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-Dlog4j2.level=WARN", *java_options, "-cp", classpath()]
        controllers = controllers or [free_port()]
        controller, replicas = f"127.0.0.1:{controllers[node - 1]}", len(controllers)
        listeners = ",".join(f"{name}://127.0.0.1:{own}" for name, own in {"PLAINTEXT": port, **secure}.items())
        settings = {
            "process.roles": "broker,controller",
            "node.id": node,
            "log.dirs": folder / "data",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": f"{listeners},CONTROLLER://{controller}",
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ("PLAINTEXT", *secure))]
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{own}" for n, own in enumerate(controllers, 1)),
            "offsets.topic.replication.factor": replicas,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": replicas // 2 + 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "broker.session.timeout.ms": 5000,  # a restart after a kill waits this long
            "broker.heartbeat.interval.ms": 500,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.backoff.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 2**24,
            **properties,
        }
        self._file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        storage = ["kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", str(self._file)]
        _call([*self._java, "-XX:TieredStopAtLevel=1", *storage, *format_options])

    def start(self) -> None:
        self.launch()
        self.wait()

    def launch(self) -> None:
        if self._listening():
            raise BrokerError(f"Port {self.port} is in use. Choose another, as in `make broker PORT=19092`.")
        with self._log.open("a") as log:
            self.process = subprocess.Popen([*self._java, "kafka.Kafka", str(self._file)], stdout=log, stderr=log)

    def wait(self) -> None:
        """Until the port is open, which in a cluster takes a majority of its nodes."""
        deadline = time.monotonic() + _START_SECONDS
        try:
            while not self._listening():
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise BrokerError(f"Kafka did not start:\n{self._log.read_text()[-4000:]}")
                time.sleep(0.1)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Shuts down in good order."""
        self.process.terminate()
        self.process.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def cluster(folder: Path, size: int, **options: Any) -> list[Broker]:
    """Starts so many nodes as one cluster."""
    controllers, brokers = [free_port() for _ in range(size)], []
    for node in range(1, size + 1):
        (own := folder / f"node-{node}").mkdir()
        brokers.append(Broker(own, free_port(), node=node, controllers=controllers, **options))
    with ExitStack() as started:
        for broker in brokers:
            broker.launch()
            started.callback(broker.kill)
        for broker in brokers:
            broker.wait()
        started.pop_all()
    return brokers


def _call(command: Sequence[str]) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise BrokerError(f"{command[0]} failed:\n{done.stdout[-4000:]}")


def main(port: str = "9092") -> None:
    if tools := missing_tools():
        raise BrokerError(f"Cannot find {' or '.join(tools)}. Install Java 17 or later, and Maven.")
    if not port.isdecimal() or not 0 < int(port) < 65536:
        raise BrokerError(f"{port} is not a port. Give a number, as in `make broker PORT=19092`.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="streamdrift-broker-") as folder:
        broker = Broker(Path(folder), int(port))
        broker.start()
        try:
            print(f"Kafka is listening on localhost:{port}. Ctrl-C stops it and deletes its data.", flush=True)
            raise BrokerError(f"Kafka stopped with status {broker.process.wait()}.")
        finally:
            broker.kill()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except BrokerError as error:
        sys.exit(str(error))
