"""One copy of `run` with a month of events waiting for their chargebacks: memory, state, restart and a label's cost."""

import time
from pathlib import Path
from uuid import uuid4

import numpy as np
import polars as pl
from confluent_kafka import Producer
from scipy.special import expit

from benchmarks.speed.contenders import OWN
from benchmarks.speed.copies import Copy, wait_until
from benchmarks.speed.figures import show, under
from benchmarks.speed.inputs.events import START
from benchmarks.speed.inputs.topics import PARTITIONS, new_topic
from benchmarks.speed.processes import peak_memory, require
from streamdrift.config import Settings, load
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.messages import ModelLabels
from streamdrift.ingest.reading import read_labels
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.kafka.client.cluster import Cluster
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.client.topics import Layout
from streamdrift.kafka.runtime.state_store import Store
from streamdrift.kafka.tools.survey import survey
from streamdrift.times import DAY, HOUR
from streamdrift.windows.labels import Labels

HOURS = 720
END = START + HOURS * HOUR


def measure(address: str, events: int, folder: Path) -> bool:
    group, scored, labels = f"bench-{uuid4().hex[:8]}", new_topic(address), new_topic(address)
    per_window = events // (HOURS + 1)  # the last window only closes the one before
    overrides = [
        *(f"kafka.bootstrap_servers={address}", f"kafka.group={group}", "kafka.partitions=1"),
        *(f"topics.scored={scored}", f"topics.labels={labels}"),
        *("fields.entity=card", "fields.amount=amount", "labels.maturity=45d", "labels.absent=negative_unless_flagged"),
    ]
    settings, waiting = load(None, overrides), per_window * HOURS
    show("chargebacks sent, as an id and a date", f"{_send(address, scored, labels, per_window):,}")
    with Copy(OWN, overrides, folder) as copy:
        wait_until(lambda: copy.is_ready() and survey(settings).account.judged.get("default", 0) >= END, 10)
        working = peak_memory(copy.process.pid)
        show("CPU seconds to read and judge them", f"{copy.stop():.0f}")
    with Copy(OWN, overrides, folder) as copy:
        wait_until(copy.is_ready)
        restart, restored = time.monotonic() - copy.started, peak_memory(copy.process.pid)

    state = Layout.of(settings).state
    stored = Store(state, 0).restore(read_table(Cluster(settings.kafka), state, 0))
    stored.pop("offset")
    of_join = sum(len(value) for key, value in stored.items() if '"performance"' in key)
    show("waiting events", f"{waiting:,}")
    show("MB of state, once compacted", f"{sum(map(len, stored.values())) / 1e6:.0f}")
    _label_costs(settings, stored, waiting)
    met = [
        under("bytes of state for a waiting event", [of_join / waiting], 16),
        under("GB at the peak, while judging", [working / 1e9], 2),
        under("GB at the peak, while restarting", [restored / 1e9], 2),
        under("seconds to restart", [restart], 60),
    ]
    return all(met)


def _send(address: str, scored: str, labels: str, per_window: int) -> int:
    """Half a percent of events are fraud, reported after a median of a week. Returns how many were by the end."""
    options = {"linger.ms": 100, "compression.type": "lz4", "queue.buffering.max.messages": 0, "log_level": 3}
    producer, rng, chargebacks = Producer(options | {"bootstrap.servers": address}), np.random.default_rng(0), []
    for hour in range(HOURS + 1):
        risk, number = rng.normal(-6.4, 1.5, per_window), np.arange(per_window)
        events = pl.DataFrame(
            {
                "id": hour * per_window + number,
                "ts": START + hour * HOUR + number * HOUR // per_window,
                "score": expit(risk).round(6),
                "flagged": risk > -2.5,
                "amount": rng.lognormal(3, 1, per_window).round(2),
                "card": rng.integers(0, 5_000_000, per_window),
            }
        )
        for at, line in enumerate(events.write_ndjson().encode().splitlines()):
            producer.produce(scored, line, partition=at % PARTITIONS, timestamp=START + (hour + 1) * HOUR)
        producer.flush()
        fraud = events.filter((rng.random(per_window) < expit(risk)) & (risk <= -2.5))
        delay = (rng.lognormal(np.log(7), 0.6, len(fraud)) * DAY).astype(np.int64)
        chargebacks.append(fraud.select("id", label_ts=pl.col("ts") + delay))
    due = pl.concat(chargebacks).filter(pl.col("label_ts") < END).sort("label_ts")
    for at, (line, stamp) in enumerate(zip(due.write_ndjson().encode().splitlines(), due["label_ts"], strict=True)):
        producer.produce(labels, line, partition=at % PARTITIONS, timestamp=stamp)
    producer.flush()
    return len(due)


def _label_costs(settings: Settings, stored: dict[str, bytes], waiting: int) -> None:
    """What more it takes to close a window in which labels have come, from their join to the verdict."""
    judge, rng = Judge(settings, BootstrapData(), stored), np.random.default_rng(1)

    def close(hour: int, count: int) -> float:
        ids = pl.DataFrame({"id": rng.choice(waiting, count, replace=False)}).write_ndjson().encode().splitlines()
        batch = read_labels(Payloads(ids, settings.fields), settings, np.full(count, END + (hour - 1) * HOUR))
        judge.labels.clear()
        started = time.process_time()
        judge.receive(ModelLabels(None, Labels.of(batch)))
        list(judge.finish(END + hour * HOUR))
        seconds = time.process_time() - started
        found = judge.labels["default", "joined"] + judge.labels["default", "repeated"]
        require(found == count, f"Of {count} labels: {judge.labels}.")
        return seconds

    close(1, 1)  # the first counts every window
    alone = close(2, 1)
    show("ms to close a window with one label", f"{alone * 1e3:.0f}")
    for hour, count in enumerate((300, 30_000), 3):
        show(f"µs for each more, of {count:,}", f"{(close(hour, count) - alone) / count * 1e6:.0f}")
