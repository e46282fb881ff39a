"""Reads back what a group decided by its own clock and the commands that it applied, for a recording."""

from kafka import errors

from streamdrift.config import Settings
from streamdrift.engine.losses import RunDecisions, SetAside
from streamdrift.ingest.reasons import Reason
from streamdrift.kafka.client.cluster import Cluster
from streamdrift.kafka.client.compacted import read_table, read_to_end
from streamdrift.kafka.client.topics import Layout, partition_counts
from streamdrift.kafka.runtime.records.accounts import GroupAccount
from streamdrift.kafka.runtime.records.rejections import read_set_aside
from streamdrift.outputs.details import decode_answer
from streamdrift.outputs.operations import Applied


def run_decisions(settings: Settings, since: int | None, until: int | None) -> tuple[RunDecisions, list[str]]:
    """For the records between these times; none if the group has never run. Also names the topics that are denied.

    Call it before reading those records, so that they include all that had been judged.
    """
    cluster, offsets, rejected = Cluster(settings.kafka), Layout.of(settings).offsets, settings.topics.rejected
    judged: dict[str, int] = {}
    set_aside: list[SetAside] = []
    denied = []
    with cluster.first_contact() as admin:
        counts = partition_counts(admin, [offsets, rejected])
        try:
            if offsets in counts and until is None:
                judged = GroupAccount.read(read_table(cluster, offsets, 0), settings.topics.scored).judged
        except errors.TopicAuthorizationFailedError:
            denied.append(offsets)
        try:
            for partition in range(counts.get(rejected, 0) if offsets in counts else 0):
                for record in read_to_end(cluster, rejected, partition, since=since):
                    headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
                    if (events := read_set_aside(settings, headers)) and events.reason != Reason.MODEL_FAILED.label:
                        set_aside.append(events)
        except errors.TopicAuthorizationFailedError:
            denied.append(rejected)
    return RunDecisions(set_aside, judged), denied


def applied_commands(settings: Settings, since: int | None) -> list[Applied] | None:
    """Those that bear on the records from `since` on, in each model's order. None if they may not be read."""
    cluster, topic = Cluster(settings.kafka), Layout.of(settings).windows
    applied = []
    with cluster.first_contact() as admin:
        try:
            for partition in range(partition_counts(admin, [topic]).get(topic, 0)):
                for record in read_to_end(cluster, topic, partition):
                    answer, in_range = decode_answer(record.value), since is None or record.timestamp >= since
                    if answer and not answer.refused and (in_range or answer.command.kind == "expect"):
                        applied.append(answer)
        except errors.TopicAuthorizationFailedError:
            return None
    return applied
