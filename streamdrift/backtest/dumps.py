"""Replays a recording or a `kcat -J` dump as the topic that it came from."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from streamdrift.backtest.parallel.judges import Backtest
from streamdrift.backtest.partitions import chunk_rows, feed, reader
from streamdrift.backtest.result import Result
from streamdrift.config import Settings
from streamdrift.engine.messages import Source
from streamdrift.errors import UserError
from streamdrift.files import recordings
from streamdrift.files.chunks import Chunk
from streamdrift.files.inputs import Input
from streamdrift.files.sorting import Sorter
from streamdrift.words import count


def replay_dump(source: Input, backtest: Backtest, label_file: Path | pl.DataFrame | None) -> Result:
    """Partitions come in long runs, so they are first set apart on disk."""
    commands = recordings.commands(source.files)
    backtest = backtest._replace(seeds=replace(backtest.seeds, commands=commands))
    with ExitStack() as stack:
        sorters: dict[tuple[str, int], Sorter] = defaultdict(lambda: stack.enter_context(closing(Sorter())))
        records, broken = Counter[str](), []
        for chunk in source.stored("Splitting partitions"):
            for topic, partition, part, offsets in source.parts(chunk):
                if topic is None:
                    broken.append((len(part), source.where(int(part.place[0]))))
                else:
                    sorters[topic, partition].add(part, offsets)
                    records[topic] += len(part)
        roles, repeats = _roles(records, source.settings, source.name), Counter[str]()
        rows = chunk_rows(len(sorters))
        partitions = {
            Source(roles[topic], partition): _once_each(sorter.drain(rows), repeats, topic, partition)
            for (topic, partition), sorter in sorters.items()
            if topic in roles
        }
        readers = {where: reader(where, chunks, source.settings) for where, chunks in partitions.items()}
        total = sum(records[topic] for topic in roles)

        def on_records(done: int) -> None:
            source.on_progress("Replaying", min(1, done / total), done)

        result = feed(source, source.settings, backtest, readers, label_file, on_records)
    notes = [
        f"Passed over {count(records[topic], 'record')} of the topic {topic}."
        for topic in sorted(records.keys() - roles)
    ]
    notes += [f"The dump has {count(n, 'record')} of {topic} twice. Each counts once." for topic, n in repeats.items()]
    if (labels := source.settings.topics.labels) and labels not in roles:
        notes.append(f"There is no record of {labels}, the labels topic, so the verdicts rest on none of its labels.")
    if aside := sum(events.events for events in set(source.run.set_aside)):
        notes.append(f"`run` set {count(aside, 'record')} aside by its own clock or limits, so this replay does too.")
    if commands:
        notes.append(f"Commands that `run` applied, and that this replay follows: {len(commands):,}.")
    if broken:
        lines, first = sum(n for n, _ in broken), broken[0][1]
        notes.append(f"Lines that are cut off or not from kcat were passed over: {lines:,}, the first at {first}.")
    return result.noting(notes)


def _roles(topics: Collection[str], settings: Settings, name: str) -> dict[str, bool]:
    """The topics to replay, and whether each holds labels."""
    labels, scored = settings.topics.labels, settings.topics.scored
    others = sorted(topic for topic in topics if topic != labels)
    if scored not in others and len(others) != 1:
        raise UserError(
            f"{name} holds the topics {', '.join(sorted(topics))}. Say which has the scored events with "
            "--set topics.scored=NAME, and which has labels, if any, with --set topics.labels=NAME."
        )
    return {scored if scored in others else others[0]: False} | ({labels: True} if labels and labels in topics else {})


def _once_each(
    chunks: Iterator[tuple[Chunk, np.ndarray]], repeats: Counter[str], topic: str, partition: int
) -> Iterator[Chunk]:
    """Dumps that overlap repeat some offsets."""
    last = -1
    for chunk, offsets in chunks:
        new, last = np.diff(offsets, prepend=last) > 0, int(offsets[-1])
        if not new.all():
            repeats[topic] += int((~new).sum())
            chunk = Chunk.unframed(chunk.framed().filter(new))
        if len(chunk):
            yield replace(chunk, origin=(topic, partition, offsets[new]))
