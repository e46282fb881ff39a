"""Installs streamdrift as its users do, with none of the development packages, and runs it away from the checkout."""

import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.deploy.stack import DOCKERFILE, ENVIRONMENT, ROOT


def call(folder, *words):
    environment = {name: value for name, value in ENVIRONMENT.items() if name != "PYTHONPATH"}
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    """Built from just the files that the Dockerfile copies."""
    allowed = (ROOT / ".dockerignore").read_text().split()
    (source := folder / "source").mkdir()
    for name in " ".join(re.findall(r"^COPY (.+) \S+$", DOCKERFILE, re.MULTILINE)).split():
        assert f"!{name}" in allowed
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    call(source, "uv", "build", "--python", sys.executable, "--out-dir", folder)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))


def repository(_):
    """What has been committed."""
    return f"git+{ROOT.as_uri()}"


def run_demo(folder, package):
    folder.mkdir()
    call(folder, "uv", "venv", "--python", sys.executable, "env")
    call(folder, "uv", "pip", "install", "--python", "env", "--constraint", ROOT / "requirements.txt", package(folder))
    assert re.fullmatch(r"streamdrift \d+\.\d+\.\d+\n", call(folder, "env/bin/streamdrift", "--version"))
    assert "Labels confirm" in call(folder, "env/bin/streamdrift", "demo")
    for name in ("events.parquet", "windows.jsonl", "events.jsonl", "plans.jsonl", "report.html"):
        assert (folder / "streamdrift-demo" / name).stat().st_size, name


def test_a_wheel_and_an_install_from_git_each_run_the_demo(tmp_path):
    with ThreadPoolExecutor() as pool:
        for run in [pool.submit(run_demo, tmp_path / package.__name__, package) for package in (wheel, repository)]:
            run.result()
