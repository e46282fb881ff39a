"""A throwaway Apicurio Registry on loopback, run from its Maven artifact. Needs Java 17 or later, and Maven."""

import fcntl
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

from scripts.broker import CACHE, free_port

VERSION = "2.3.1.Final"
_ARTIFACT = f"io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
_START_SECONDS = 180


def jar() -> Path:
    """Maven is asked once."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = CACHE / f"apicurio-{VERSION}"
    with (CACHE / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            fetch = ["mvn", "-q", "-B", _COPY, f"-Dartifact={_ARTIFACT}", f"-DoutputDirectory={scratch}"]
            subprocess.run(fetch, cwd=scratch, check=True)
            subprocess.run(
                ["tar", "-xzf", *Path(scratch).glob("*.tar.gz"), "--one-top-level=app"], cwd=scratch, check=True
            )
            Path(scratch, "app").rename(folder)
    return folder / f"apicurio-registry-app-{VERSION}-runner.jar"


@contextmanager
def running(folder: Path) -> Iterator[str]:
    """The address of its Confluent API. It keeps schemas in memory, and its log in `folder`."""
    port, log = free_port(), folder / "registry.log"
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    java = ["java", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    options = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    with log.open("w") as written:
        process = subprocess.Popen([*java, *options, "-jar", jar()], stdout=written, stderr=written, cwd=folder)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The registry did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.2)
        yield url
    finally:
        process.kill()
        process.wait()


def _answers(url: str) -> bool:
    with suppress(OSError), urlopen(f"{url}/subjects", timeout=10):
        return True
    return False
