"""A replay of several models, and a sweep, in worker processes."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from streamdrift.backtest.parallel import judges, workers
from streamdrift.backtest.parallel.trials import side_by_side
from streamdrift.backtest.parallel.workers import Worker
from streamdrift.backtest.replaying import replay
from streamdrift.config import load
from streamdrift.errors import UserError
from streamdrift.report.page import write_report
from streamdrift.times import HOUR
from tests.kafka.payments import LABELLED, START, payments
from tests.kafka.rig import until
from tests.kafka.test_commands_on_topics import Operated


@pytest.fixture
def started(monkeypatch):
    """The workers that replays start. Each is waited for, so that judges move at a known place."""
    started = []

    def start(*arguments):
        started.append(worker := Worker(*arguments))
        worker.ready.result()
        return worker

    monkeypatch.setattr(judges, "Worker", start)
    return started


def move_at(share, monkeypatch):
    monkeypatch.setattr(judges, "worth_moving", lambda _, done: done >= share)


def files(result, folder):
    result.write(folder)
    write_report(result, folder)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def alive(pid):
    """One that has ended, but has yet to be reaped by whoever adopted it, is not."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("share", [0.1, 0.7], ids=["while learning", "during incidents"])
def test_judges_that_move_say_what_they_would_have_said(share, started, monkeypatch, tmp_path):
    events = pl.DataFrame(payments(hours=56, per_hour=60, drift=lambda hour: hour >= 30))
    late = pl.DataFrame(payments(hours=56, models=["loans"], per_hour=60, seed=1)).filter(
        pl.col("ts") > START + 42 * HOUR
    )
    pl.DataFrame(payments(hours=24, models=["loans"], per_hour=60, seed=2)).write_parquet(
        file := tmp_path / "a.parquet"
    )
    events = events.vstack(late).sort("ts")
    labels = events.select("id", "label", label_ts=pl.col("ts") + 2 * HOUR)  # they name no model
    settings = load(None, [*LABELLED, f"models.loans.reference.file={file}"])
    move_at(share, monkeypatch)
    alone = replay(events.drop("label"), settings, labels=labels, cores=1)
    assert (started, bool(alone.events), bool(alone.plans)) == ([], True, True)
    assert alone.standings["loans"].reference_progress == 1
    spread = replay(events.drop("label"), settings, labels=labels, cores=2)
    assert len(started) == 2
    assert (spread.intake, spread.notices) == (alone.intake, alone.notices)
    assert files(spread, tmp_path / "spread") == files(alone, tmp_path / "alone")
    assert not any(alive(worker._process.pid) for worker in started)


def test_a_recorded_command_is_followed_once_on_either_side_of_a_move(started, monkeypatch, tmp_path):
    sim = Operated(partitions=2)
    sim._unsent = payments(hours=40, models=["cards", "loans"], drift=lambda hour: hour >= 26)
    sim.until(10).give("expect", since=sim.status().heard, until=sim.status().heard.replace(year=2030), model="loans")
    sim.until(36).give("accept")
    sim.until(39.5)
    monkeypatch.setattr("streamdrift.backtest.dumps.chunk_rows", lambda _: 500)
    move_at(0.5, monkeypatch)
    results = []
    for cores in (1, 2):
        monkeypatch.setattr(workers, "cores", lambda cores=cores: cores)
        results.append(sim.replayed(tmp_path))
    assert (len(started), [each.command.kind for each in results[1].commands]) == (2, ["expect", "accept"])
    assert files(results[0], tmp_path / "alone") == files(results[1], tmp_path / "spread")


def test_one_model_and_little_work_start_no_worker(started, monkeypatch):
    assert judges.worth_moving(spent=1, done=0.01)
    assert not judges.worth_moving(spent=0.2, done=0.01)
    assert not judges.worth_moving(spent=10, done=0.9)
    move_at(0, monkeypatch)
    replay(pl.DataFrame(payments(hours=20, models=["cards"])), load(), cores=8)
    assert started == []


@pytest.mark.parametrize(
    ("written", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "9900000 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
    ],
)
def test_a_container_has_only_the_cores_of_its_quota(written, cores, monkeypatch, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in written.items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(workers, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    assert workers.cores() == cores


def test_a_worker_that_is_killed_ends_the_replay_and_the_other_workers(started, monkeypatch):
    def kill(*_):
        if started:
            started[0]._process.kill()

    move_at(0.1, monkeypatch)
    with pytest.raises(UserError, match="A worker process ended early, with status -9"):
        replay(pl.DataFrame(payments(hours=20)), load(), kill, cores=2)
    assert not any(alive(worker._process.pid) for worker in started)


def test_a_replay_goes_on_alone_where_no_worker_can_start(monkeypatch):
    move_at(0, monkeypatch)
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert len(replay(pl.DataFrame(payments(hours=20)), load(), cores=2).windows) == 60


def test_a_fault_in_a_worker_comes_with_its_traceback():
    with closing(Worker(list, [7])) as worker:
        assert worker.call(list.pop).result() == 7
        with pytest.raises(RuntimeError, match=r"(?s)Traceback.*IndexError: pop from empty list"):
            worker.call(list.pop).result()


def test_trials_give_the_first_error_whoever_meets_it():
    assert side_by_side(["1", "2", "3"], int, int, cores=2) == [1, 2, 3]
    with pytest.raises((ValueError, RuntimeError), match="'first'"):
        side_by_side(["1", "first", "second"], int, int, cores=2)


def test_a_sweep_gives_the_same_on_any_number_of_cores(cli, monkeypatch):
    pl.DataFrame(payments(hours=30, models=["cards"])).write_parquet("events.parquet")
    ran, ready = {}, []
    start = Worker.__init__
    monkeypatch.setattr(
        Worker, "__init__", lambda self, *given: ready.append(start(self, *given) or self.ready.result())
    )
    for cores in (1, 3):
        monkeypatch.setattr(workers, "cores", lambda cores=cores: cores)
        said = cli("replay", "events.parquet", "--sweep", "reference.windows=8,12,24", "--out", "out")
        ran[cores] = said, {file: file.read_bytes() for file in Path("out").rglob("*.*") if file.is_file()}
        Path("out").rename(f"out-{cores}")
    assert (len(ready), ran[1][0].status, len(ran[1][1])) == (2, 0, 22)
    assert ran[1] == ran[3]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_no_worker_outlives_a_script_that_has_no_guard(number, tmp_path):
    (script := tmp_path / "script.py").write_text(
        """
import signal, time
from streamdrift.backtest.parallel.trials import side_by_side

signal.signal(signal.SIGINT, signal.default_int_handler)
busy = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(600)"
print("ran", flush=True)
side_by_side([busy, busy], lambda _: time.sleep(600), exec, cores=2)
"""
    )
    with subprocess.Popen(
        [sys.executable, script], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as parent:
        worker = int(until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
        os.kill(parent.pid, number)
        out, err = parent.communicate(timeout=60)
    until(lambda: not alive(worker))
    assert out == b"ran\n"
    assert err.count(b"Traceback") == (number == signal.SIGINT)
