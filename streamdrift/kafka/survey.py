"""The checks that `run` makes of the topics at its start, with nothing created or written."""

from streamdrift.config import Settings
from streamdrift.engine.summariser import refuse_count_windows
from streamdrift.kafka.cluster import Cluster
from streamdrift.kafka.shapes import Shapes
from streamdrift.kafka.topics import Layout, inputs, outputs, partition_counts, verify


def survey(settings: Settings) -> dict[str, int]:
    """How many partitions each topic has, zero if it is missing. Raises `UserError` for what would stop `run`."""
    cluster, names = Cluster(settings.kafka), [*inputs(settings), *(topic.name for topic in outputs(settings))]
    with cluster.first_contact() as admin:
        counts = dict.fromkeys(names, 0) | partition_counts(admin, names)
        verify(admin, settings)
        refuse_count_windows(settings, counts[settings.topics.scored])
        if counts[Layout.of(settings).shapes]:
            Shapes(cluster, settings, lambda: None)
    return counts
