"""`streamdrift check`."""

from pathlib import Path

from streamdrift.cli.commands.record import recorded
from streamdrift.cli.logs import quiet_client
from streamdrift.cli.options import kafka_settings
from streamdrift.cli.terminal import say
from streamdrift.errors import UserError

_SAMPLE = 20_000  # records of each topic
_SAMPLE_BYTES = 2**27


def check(config: Path | None, overrides: list[str]) -> None:
    settings = kafka_settings(config, overrides)
    from streamdrift.advice import fields
    from streamdrift.advice.preview import preview
    from streamdrift.cli.findings import say_account, say_preview
    from streamdrift.files.bootstrap import read_bootstrap
    from streamdrift.files.inputs import Input
    from streamdrift.kafka.client.topics import inputs
    from streamdrift.kafka.tools.reading import reading
    from streamdrift.kafka.tools.survey import survey

    quiet_client()
    read_bootstrap(settings)
    (counts, account, guess, warnings), scored = survey(settings), settings.topics.scored
    say(f"The settings are valid, and Kafka at {settings.kafka.bootstrap_servers} answers.")
    say()
    for topic, count in counts.items():
        missing = "missing" if topic in inputs(settings) else "to be created by `run`"
        state = {0: missing, 1: "1 partition"}.get(count, f"{count} partitions")
        say(f"  {topic.ljust(max(map(len, counts)))}  {state}")
    say()
    for warning in warnings:
        say(warning, "yellow")
    problems = say_account(account, settings)
    with reading(settings.kafka, inputs(settings)) as reader:
        blocks, backlog = list(reader.latest(_SAMPLE, _SAMPLE_BYTES)), reader.size(scored)
    if not any(block.topic == scored for block in blocks):
        say(f"{scored} has no records yet. {guess or 'Check again once it has, to see how they are read.'}")
        if problems:
            raise UserError(" ".join(problems))
        return
    with recorded(blocks, settings) as file:
        source = Input(file, settings)
        fields.check(source)
        problems += say_preview(preview(source), settings, backlog)
        for notice in fields.notices(source):
            say(notice.text, "yellow")
    say()
    if problems:
        raise UserError(" ".join(problems))
    say("Ready to run.")
