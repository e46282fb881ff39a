"""A file, a folder or a frame of events, which can be read any number of times."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from streamdrift.config import FieldSettings, ModelSettings, Settings
from streamdrift.engine.losses import RunDecisions
from streamdrift.errors import UserError
from streamdrift.files import formats, recordings
from streamdrift.files.chunks import PER_FILE, Chunk, Decoded, decode
from streamdrift.files.classes import classes_in
from streamdrift.files.readers import dates, kcat
from streamdrift.ingest.columns import numbers
from streamdrift.ingest.fields.selection import feature_names
from streamdrift.ingest.formats.framing import Unframer
from streamdrift.times import NO_TIME

OnProgress = Callable[
    [str, float, int], None
]  # is told a stage of the work, the share of it that is done, and its records
_STEP, _STEP_ROWS = 0.05, 1000  # progress is reported at each such share, but not for fewer records


def no_progress(stage: str, share: float, records: int) -> None:
    pass


class Input:
    """Opening one looks at its first records, to settle how all of them are read."""

    def __init__(
        self,
        source: Path | pl.DataFrame,
        settings: Settings,
        on_progress: OnProgress = no_progress,
        scored: bool = True,
    ) -> None:
        """Unless `scored`, an event needs no score."""
        self.name = "The frame" if isinstance(source, pl.DataFrame) else str(source)
        self.files = [] if isinstance(source, pl.DataFrame) else formats.find(source)
        self.settings, self.on_progress, self.scored = settings, on_progress, scored
        self.notes: list[str] = []  # what was assumed in reading it
        if isinstance(source, Path) and (others := formats.passed_over(source)):
            self.notes.append(
                f"Files passed over, as their names give no format: {len(others):,}, such as {others[0]}."
            )
        self._source, self._formats = source, [formats.format_of(file) for file in self.files]
        self._unframer = Unframer(settings.registry)
        self.schema_faults = self._unframer.faults
        self.run = RunDecisions([], {})
        self._settle_recordings()
        if (head := next(self.stored(), None)) is None:
            raise UserError(f"{self.name} is empty: it holds no events. Check the export that made it.")
        self.dump = bool(head.origin) or kcat.is_dump(head)
        if not self.dump:  # that is read only as its topic would be
            self.settings = self.settings.with_fields(partial(self._settled_times, head))
            self._settle_classes(head)
            self._settle_categories(head)
        head = max(islice(self._scored(None), 5), key=len, default=head) if self.dump else head
        self.head = next(decode([head], self.settings, scored))
        self.timed = bool((self.head.batch.time != NO_TIME).any())

    def stored(self, stage: str | None = None) -> Iterator[Chunk]:
        """The records as they are stored. With a `stage`, progress is reported under that name."""
        records, before = 0, 0.0
        for chunk, share in self._pieces():
            # A small file is one chunk, yet slow to judge if it spans years, so it is cut for progress to show.
            step = max(_STEP_ROWS, int(len(chunk) * _STEP / max(share - before, _STEP))) if stage else len(chunk)
            for start in range(0, len(chunk), step):
                yield (part := chunk[start : start + step])
                records += len(part)
                if stage:
                    self.on_progress(stage, before + (share - before) * (start + len(part)) / len(chunk), records)
            before = share

    def events(self, stage: str | None = None) -> Iterator[Decoded]:
        """The scored events in the order in which they are stored. Without times, each is 1 ms after the last."""
        return decode(self._scored(stage), self.settings, self.scored)

    def parts(self, chunk: Chunk) -> Iterator[kcat.Part]:
        """For a chunk of a dump or a recording: each partition's topic, number, records as JSON, and offsets."""
        if isinstance(chunk.records, pl.DataFrame):
            raise UserError(f"{self.name} holds both kcat dumps and tables. Give each kind a folder of its own.")
        found = [(*chunk.origin[:2], chunk, chunk.origin[2])] if chunk.origin else kcat.unpack(chunk)
        for topic, partition, part, offsets in found:
            assert isinstance(part.records, Sequence)
            yield topic, partition, Chunk(self._unframer.plain(part.records), part.place, part.received), offsets

    def where(self, place: int) -> str:
        file, line = divmod(place, PER_FILE)
        if self.files and self._formats[file] == "recording":
            inside = recordings.where(self.files[file], line)
            return f"{self.files[file]}, {inside}" if len(self.files) > 1 else inside
        unit = "line" if self.files and self._formats[file] != "Parquet" else "row"
        return f"{self.files[file]}, {unit} {line}" if len(self.files) > 1 else f"{unit} {line}"

    @property
    def uniform(self) -> bool:
        """Whether all its records are tables, or all JSON."""
        return len({kind in ("JSON Lines", "recording") for kind in self._formats}) < 2

    def _pieces(self) -> Iterator[formats.Piece]:
        if isinstance(self._source, pl.DataFrame):
            yield from formats.slices(self._source, self.settings.fields)
            return
        sizes = np.array([file.stat().st_size + 1 for file in self.files])
        for number, (file, before) in enumerate(zip(self.files, np.cumsum(sizes) - sizes, strict=True)):
            for chunk, share in formats.read(file, self._source, self.settings.fields):
                done = float((before + share * sizes[number]) / sizes.sum())
                yield replace(chunk, place=chunk.place + number * PER_FILE), done

    def _scored(self, stage: str | None) -> Iterator[Chunk]:
        count = 0
        for chunk in self.stored(stage):
            if self.dump:
                labels = self.settings.topics.labels
                yield from (part for topic, _, part, _ in self.parts(chunk) if not labels or topic != labels)
            else:
                yield chunk if self.timed else replace(chunk, received=np.arange(count, count + len(chunk)))
            count += len(chunk)

    def _settle_recordings(self) -> None:
        """A recording brings its schemas and what `run` decided, and says which of its topics is which."""
        if "recording" in self._formats and len(set(self._formats)) > 1:
            raise UserError(f"{self.name} holds both recordings and other files. Give each kind a folder of its own.")
        for file in filter(recordings.is_recording, self.files):
            found, topics = recordings.contents(file), self.settings.topics
            self._unframer.schemas |= found.schemas
            self.run.set_aside.extend(found.set_aside)
            self.run.judged.update(
                {model: max(at, self.run.judged.get(model, at)) for model, at in found.judged.items()}
            )
            topics = topics.model_copy(update={"scored": found.scored, "labels": found.labels or topics.labels})
            self.settings = self.settings.model_copy(update={"topics": topics})
            if file.name == f"kafka:{found.scored}":
                self.name = file.name

    def _settled_times(self, head: Chunk, fields: FieldSettings) -> FieldSettings:
        rows = head.rows(fields)
        for role in ("time", "label_time"):
            name, setting = getattr(fields, role), f"{role}_format"
            if not name or getattr(fields, setting) or (column := rows.column(name)) is None:
                continue
            rest = (chunk.column(name, fields) for chunk in islice(self.stored(), 1, None))
            pattern = dates.pattern_of(chain([column], rest), name, setting, fields.time_format)
            if pattern and pattern != fields.time_format:
                fields = fields.model_copy(update={setting: pattern})
                note = f"Times in `{name}` were read as {pattern}. On a topic, that needs fields.{setting}."
                self.notes += [] if note in self.notes else [note]
            elif role == "time":
                dates.refuse_implausible(column, name)
        return fields

    def _settle_classes(self, head: Chunk) -> None:
        def settled(own: ModelSettings) -> FieldSettings:
            if own.task != "multiclass" or own.fields.classes or not (classes := classes_in(head, own.fields)):
                return own.fields
            note = f"The classes were taken to be {', '.join(classes)}. On a topic, that needs fields.classes."
            self.notes += [] if note in self.notes else [note]
            return own.fields.model_copy(update={"classes": classes})

        models = {name: own.model_copy(update={"fields": settled(own)}) for name, own in self.settings.models.items()}
        self.settings = self.settings.model_copy(update={"fields": settled(self.settings), "models": models})

    def _settle_categories(self, head: Chunk) -> None:
        """A column whose type is categorical holds codes, even if they are numbers."""
        if isinstance(self._source, pl.DataFrame):
            typed = [name for name, kind in self._source.schema.items() if kind in (pl.Categorical, pl.Enum)]
        elif set(self._formats) == {"Parquet"}:
            from streamdrift.files.readers import parquet  # pyarrow is slow to import

            typed = parquet.categorical_columns(self.files[0])
        else:
            typed = []
        fields = self.settings.fields
        codes = [
            name
            for name in feature_names(typed, fields)
            if name not in (*fields.categorical, fields.amount)
            and (column := head[:_STEP_ROWS].column(name, fields)) is not None
            and np.isfinite(numbers(column)).any()
        ]
        if not codes:
            return
        found = f"These columns hold numbers, and have a categorical type: {', '.join(codes)}."
        # A reference and its stream must be read alike, and the other one may have no types.
        if any(own.reference.file or own.retraining.file for own in (self.settings, *self.settings.models.values())):
            self.notes.append(f"{found} To watch them as categories in every input, list them in fields.categorical.")
            return
        self.notes.append(f"{found} They were read as categories. On a topic, that needs fields.categorical.")
        self.settings = self.settings.with_fields(
            lambda own: own.model_copy(update={"categorical": (*own.categorical, *codes)})
        )
