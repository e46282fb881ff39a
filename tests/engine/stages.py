"""The two stages of the engine, driven by hand, with every message and part passed through its stored form."""

import numpy as np

from streamdrift.engine.messages import Progress, Source
from streamdrift.engine.state.formats import decode_message, decode_part, encode_message, encode_part
from streamdrift.engine.state.parts import Key
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.times import DAY
from tests.kafka.payments import START, encoded

ONLY = Source(False, 0)
WALL = START + 1000 * DAY  # when the records were written and read


def summarised(settings, events, batch, position="", source=ONLY, sources=(ONLY,)):
    """The records that the first stage writes, and its position after them. It is restarted after every batch."""
    records = []
    for at in range(0, len(events), batch):
        summariser, values = (
            Summariser(settings, {source: position}, WALL),
            list(map(encoded, events[at : at + batch])),
        )
        summariser.read(source, Payloads(values, settings.fields), np.full(len(values), WALL), WALL)
        records += (record for message in summariser.flush(WALL, sources, ()) for record in encode_message(message))
        position = summariser.note(source)
    return records, position


def judged(judge, records):
    outputs = []
    for message in map(decode_message, records):
        judge.receive(message)
        if isinstance(message, Progress):
            outputs += (output for step in judge.advance() for output in step)
    return outputs


def applied(stored, changes):
    return {key: value for key, value in (stored | changes).items() if value is not None}


def restored(owner, parts):
    """One owner's parts, as they come back from their stored form."""
    return {name: decode_part(Key("model", owner, name), encode_part(part))[1] for name, part in parts.items()}
