"""The speed benchmark's own parts: that it counts all the work, and refuses a measurement without it."""

import sys

import pytest

if sys.platform != "linux":
    pytest.skip("The speed benchmark needs Linux.", allow_module_level=True)

from benchmarks.speed import __main__ as bench
from benchmarks.speed import pending
from benchmarks.speed.contenders import OWN
from benchmarks.speed.inputs.events import Stream
from benchmarks.speed.processes import Pinned, Void, adopting_orphans
from benchmarks.speed.replays import replay

# The parent exits at once, and leaves the work to its child.
ORPHAN = """
import os, time
if not os.fork():
    while time.process_time() < 0.3:
        pass
"""


def test_the_cpu_time_of_a_worker_counts_though_nobody_waits_for_it(tmp_path):
    with adopting_orphans(), Pinned([sys.executable, "-c", ORPHAN], tmp_path / "log") as child:
        assert child.cpu_at_exit() > 0.25


def test_a_replay_that_leaves_out_events_is_void(tmp_path):
    stream = Stream(windows=6, per_window=200, drifts=False)
    with (file := stream.file(tmp_path)).open("a") as lines:
        lines.write("not an event\n")
    with pytest.raises(Void, match="1200 events were counted, and not 1201"):
        replay(OWN, file, events=stream.events + 1, overrides=stream.overrides, core=None)


def test_every_part_that_can_be_asked_for_exists(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["speed"])
    assert list(bench.parts(bench.arguments(), tmp_path, str)) == bench.USUAL + bench.EXTRA


def test_the_generated_chargebacks_are_read_as_labels():
    engine, payments = pending.new_engine(pending=1), pending.Payments(per_window=2000)
    (batch,) = payments.chargebacks(window=0, delay=167 * 3_600_000)
    assert len(batch)
    assert not engine.add(batch, pending.LABELS).any()
