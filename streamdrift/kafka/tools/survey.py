"""The checks that `run` makes of the topics at its start, with nothing created or written."""

from typing import NamedTuple

from streamdrift.config import Settings
from streamdrift.engine.summarise.summariser import refuse_count_windows
from streamdrift.kafka.client.cluster import Cluster
from streamdrift.kafka.client.topics import Layout, guess, inputs, outputs, partition_counts, verify
from streamdrift.kafka.runtime.offset_backup import outcomes
from streamdrift.kafka.runtime.windowing_guard import WindowingGuard


class Survey(NamedTuple):
    partitions: dict[str, int]  # by topic; zero if it is missing
    outcomes: tuple[int, ...]  # of the scored records that the group has read, as in `Position`; empty if none
    guess: str  # at a topic with nearly the scored topic's name


def survey(settings: Settings) -> Survey:
    """Raises `UserError` for what would stop `run`."""
    layout, scored = Layout.of(settings), settings.topics.scored
    cluster, names = Cluster(settings.kafka), [*inputs(settings), *(topic.name for topic in outputs(settings))]
    with cluster.first_contact() as admin:
        counts = dict.fromkeys(names, 0) | partition_counts(admin, names)
        verify(admin, settings)
        refuse_count_windows(settings, counts[scored])
        if counts[layout.shapes]:
            WindowingGuard(cluster, settings, lambda: None)
        read = outcomes(cluster, layout.offsets, scored) if counts[layout.offsets] else ()
        return Survey(counts, read, guess(admin, scored))
