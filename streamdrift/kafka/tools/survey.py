"""The checks that `run` makes of the topics at its start, with nothing created or written."""

from typing import NamedTuple

from streamdrift.config import Settings
from streamdrift.engine.summarise.summariser import refuse_count_windows, refuse_unnamed_classes
from streamdrift.kafka.client.cluster import Cluster
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.client.topics import Layout, guess, inputs, outputs, partition_counts, verify
from streamdrift.kafka.runtime.records.accounts import GroupAccount
from streamdrift.kafka.runtime.windowing_guard import WindowingGuard


class Survey(NamedTuple):
    """What the cluster holds for one group."""

    partitions: dict[str, int]  # by topic; zero if it is missing
    account: GroupAccount
    guess: str  # at a topic with nearly the scored topic's name
    warnings: list[str]  # about the topics' settings


def survey(settings: Settings) -> Survey:
    """Raises `UserError` for what would stop `run`."""
    layout, scored = Layout.of(settings), settings.topics.scored
    cluster, names = Cluster(settings.kafka), [*inputs(settings), *(topic.name for topic in outputs(settings))]
    with cluster.first_contact() as admin:
        counts = dict.fromkeys(names, 0) | partition_counts(admin, names)
        warnings = verify(admin, settings).warnings
        refuse_unnamed_classes(settings)
        refuse_count_windows(settings, counts[scored])
        if counts[layout.shapes]:
            WindowingGuard(read_table(cluster, layout.shapes, 0), settings)
        offsets = read_table(cluster, layout.offsets, 0) if counts[layout.offsets] else {}
        return Survey(counts, GroupAccount.read(offsets, scored), guess(admin, scored), warnings)
