"""Keeps one stage at work through rebalances and outages."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from threading import Event
from typing import Protocol, TypeVar
from uuid import uuid4

from kafka import errors

from streamdrift.engine.stage_stats import StageStats
from streamdrift.kafka.client.cluster import Cluster, refusals
from streamdrift.kafka.runtime.client import Client, Rebalanced, TopicReplaced
from streamdrift.kafka.runtime.transaction import TransactionalConsumer

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class Work(Protocol):
    """What a stage does with one assignment of partitions. It is built from what was committed."""

    def step(self) -> None:
        """Polls once, and commits if that is due."""

    def commit(self) -> None: ...


W = TypeVar("W", bound=Work)


def serve(
    cluster: Cluster,
    group: str,
    topics: Sequence[str],
    options: Mapping[str, object],
    begin: Callable[[Client, W | None], W],
    stats: StageStats,
    stop: Event,
) -> None:
    """`begin` is also given the work that a rebalance cut short, if any, from which it may take what still holds."""
    identity = uuid4().hex
    while not stop.is_set():
        stats.beat()
        try:
            with (
                refusals(),
                closing(TransactionalConsumer(cluster, group, identity, topics, options, stats)) as client,
            ):
                try:
                    _follow_rebalances(client, group, begin, stop)
                finally:
                    stats.ready = False
        except TopicReplaced as topic:
            log.warning("%s: the topic %s was made anew, and will be read from its start.", group, topic)
        except errors.InconsistentGroupProtocolError:
            text = "%s: waiting for an older release or another program to leave this group. Stop it if it runs."
            log.warning(text, group)
            stop.wait(_RETRY_SECONDS)
        except errors.KafkaError as error:
            stats.failures += 1
            log.warning("%s: Kafka at %s failed (%s). Resuming from the last commit.", group, cluster.address, error)
            stop.wait(_RETRY_SECONDS)


def _follow_rebalances(
    client: TransactionalConsumer, group: str, begin: Callable[[Client, W | None], W], stop: Event
) -> None:
    work = None
    while client.join(stop):
        log.info("%s: reading %s.", group, _spoken(client) or "nothing, as a spare")
        with suppress(Rebalanced):
            work = begin(client, work)
            while not stop.is_set():
                work.step()
            work.commit()


def _spoken(client: Client) -> str:
    topics = sorted({topic for topic, _ in client.partitions})
    return " and ".join(f"{topic} {[n for own, n in client.partitions if own == topic]}" for topic in topics)
