"""Reads `reference.file` and `retraining.file` into the summaries that the engine starts from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Literal
from weakref import finalize

import numpy as np
from msgspec.structs import replace as replace_fields

from streamdrift.config import ModelSettings, Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.local import ONLY
from streamdrift.engine.state import codec
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.errors import UserError
from streamdrift.files.inputs import Input
from streamdrift.files.ordering import in_time_order
from streamdrift.ingest.batch import DEFAULT, Batch
from streamdrift.ingest.columns import UNKNOWN
from streamdrift.ingest.reasons import Reason
from streamdrift.times import FOREVER, HOUR, NO_TIME, Duration
from streamdrift.windows.summary import Summary

Section = Literal["reference", "retraining"]
_FOLD_SEED = 0
_SHELVED_IN_MEMORY = 2**26  # bytes


def read_bootstrap(settings: Settings) -> BootstrapData:
    """Reads each file once now, so that a useless one stops the start, and again when a model needs it."""

    @cache
    def opened(section: Section, path: Path, own: ModelSettings) -> _BootstrapFile:
        return _BootstrapFile(section, path, settings, own)

    def file(section: Section, own: ModelSettings) -> _BootstrapFile | None:
        path = getattr(own, section).file
        if not path or (section == "retraining" and not own.retraining.period):
            return None
        return opened(section, path, ModelSettings(**{key: getattr(own, key) for key in _SECTIONS}))

    def reference(model: str) -> tuple[list[Summary], bool]:
        found = file("reference", settings.model(model))
        return (list(found.summaries(model)), found.timed) if found else ([], True)

    def history(model: str) -> Iterable[Summary]:
        found = file("retraining", settings.model(model))
        return found.summaries(model) if found else ()

    for section in ("reference", "retraining"):
        shared = file(section, settings)
        for model, own in settings.models.items():
            if (found := file(section, own)) and not (shared and shared.path == found.path):
                found.require(model)
    return BootstrapData(reference, history)


_SECTIONS = tuple(ModelSettings.model_fields)


class _BootstrapFile:
    """A reference or a history in a file, checked once and summarised on demand."""

    def __init__(self, section: Section, path: Path, settings: Settings, own: ModelSettings) -> None:
        self.path, self._section, self._own = path, section, own
        # Whatever the rows call their model, they are read and summarised with the settings of the one that they serve.
        self._settings = settings.model_copy(update={**dict(own), "models": {}})
        try:
            self._input = Input(path, self._settings, scored=section == "reference")
            self.timed = self._input.timed
            self._models = self._survey()
        except UserError as error:
            raise UserError(f"{section}.file: {error}") from None

    def require(self, model: str) -> None:
        if self._stands_for(model) is None:
            raise UserError(
                f"models.{model}.{self._section}.file: {self.path} has events of {', '.join(sorted(self._models))}, "
                f"but none of {model}. Name another file, or remove its `{self._settings.fields.model}` column."
            )

    def summaries(self, model: str) -> Iterator[Summary]:
        """In order: one for each window and version, and for a history also for each period."""
        if (named := self._stands_for(model)) is None:
            return
        parts = self._summarise() if len(self._models) == 1 else self._shelf.of(named)
        parts = (replace_fields(part, slot=part.slot._replace(model=model)) for part in parts)
        if not self.timed:
            parts = iter(sorted(parts, key=lambda part: part.slot))
        by_period = self._section == "retraining"
        for _, window in groupby(parts, lambda part: (part.slot.window, by_period and part.slot.period)):
            ordered = sorted(window, key=lambda part: part.slot.version)
            yield from (Summary.merge(list(same)) for _, same in groupby(ordered, lambda part: part.slot.version))

    def _stands_for(self, model: str) -> str | None:
        """What the file calls this model. Where either side names none, there is only one that it can be."""
        if model in self._models:
            return model
        return next(iter(self._models)) if len(self._models) == 1 and DEFAULT in (model, *self._models) else None

    @cached_property
    def _shelf(self) -> "_Shelf":
        """A file of many models is summarised once for them all, since a pass for each would take quadratic time."""
        return _Shelf(self._summarise())

    def _summarise(self) -> Iterator[Summary]:
        """Each model has a summariser of its own, so that no other can make it late or crowd it out."""
        settings, folds = self._settings, self._own.reference.folds
        if not self.timed:
            window = settings.window.model_copy(update={"size": Duration(HOUR), "lateness": Duration(folds * HOUR)})
            retraining = settings.retraining.model_copy(update={"period": None})
            settings = settings.model_copy(update={"window": window, "retraining": retraining})
        summarisers = {model: Summariser(settings, {ONLY: ""}, FOREVER) for model in self._models}
        dealers = {model: _Dealer(folds) for model in self._models}
        for *_, batch in in_time_order(self._input):
            for model, rows in batch.by_model(batch.reason == 0):
                if model not in summarisers:  # the file has been written again since the monitor started
                    continue
                summariser, own = summarisers[model], batch.take(rows)
                summariser.add(ONLY, own if self.timed else dealers[model].folded(own), FOREVER)
                yield from (each for each in summariser.flush(FOREVER, [ONLY], ()) if isinstance(each, Summary))

    def _survey(self) -> set[str]:
        """The models that the file has events of. Raises if it is of no use to any."""
        window, fields = self._own.window, self._settings.fields
        if self._section == "retraining" and not self.timed:
            raise UserError(f"{self.path} has no times in `{fields.time}`, so it has no periods. Set fields.time.")
        reasons, sizes, labelled = Counter[int](), Counter[tuple[str, int]](), False
        for *_, batch in self._input.events():
            reasons.update(dict(enumerate(np.bincount(batch.reason).tolist())))
            batch = batch.take(np.flatnonzero(batch.reason == 0))
            labelled |= bool((batch.label != UNKNOWN).any())
            starts = batch.time // window.size if self.timed and not window.counted else np.zeros(len(batch), np.int64)
            pairs, counts = np.unique(np.column_stack([batch.model.codes, starts]), axis=0, return_counts=True)
            sizes.update({(batch.model.names[code], at): n for (code, at), n in zip(pairs, counts, strict=True)})
        if reasons[Reason.NONE] <= reasons.total() / 2:
            commonest = Reason(max(reasons.keys() - {Reason.NONE}, key=reasons.__getitem__))
            seen = ", ".join(self._input.head.rows.seen()[:30])
            raise UserError(f"most of {self.path} cannot be used: {commonest.advice}. Its fields are: {seen}.")
        if self._section == "retraining" and not labelled:
            raise UserError(
                f"{self.path} has no labels in `{fields.label}`. If they have another name, set fields.label."
            )
        if self._section == "reference":
            self._check_size(sizes)
        return {model for model, _ in sizes}

    def _check_size(self, sizes: Counter[tuple[str, int]]) -> None:
        window, folds, most = self._own.window, self._own.reference.folds, max(sizes.values())
        if not self.timed:
            if most < folds * window.min_events:
                raise UserError(
                    f"{self.path} has {most} events, too few for {folds} folds of {window.min_events}. "
                    "Use a longer file, or lower reference.folds or window.min_events."
                )
            return
        judgeable = Counter(model for (model, _), events in sizes.items() if events >= window.min_events)
        if (most // window.size if window.counted else max(judgeable.values(), default=0)) < 2:
            raise UserError(
                f"the {sizes.total()} events of {self.path} fill fewer than two windows of {window.size} "
                f"with {window.min_events} or more. Use a longer file, or change window.size."
            )


class _Dealer:
    """Deals events at random into folds, each an hour that begins at the epoch."""

    def __init__(self, folds: int) -> None:
        self._folds, self._random, self._spare = folds, np.random.default_rng(_FOLD_SEED), np.empty(0, np.int64)

    def folded(self, batch: Batch) -> Batch:
        # Each run of `folds` events has one in every fold, so that folds are even however the file is batched.
        rounds = -((len(self._spare) - len(batch)) // self._folds)
        dealt = np.append(self._spare, np.argsort(self._random.random((rounds, self._folds)), axis=1))
        times, self._spare = dealt[: len(batch)] * HOUR, dealt[len(batch) :]
        return replace(batch, time=times, label_time=times, received=np.full(len(batch), NO_TIME))


class _Shelf:
    """Summaries by model, in memory while they are few and then in a temporary file that has no name."""

    def __init__(self, summaries: Iterable[Summary]) -> None:
        self._file = SpooledTemporaryFile(_SHELVED_IN_MEMORY)  # noqa: SIM115
        finalize(self, self._file.close)
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for summary in summaries:
            try:
                self._places[summary.slot.model].append((self._file.tell(), self._file.write(codec.encode(summary))))
            except OSError as error:
                raise UserError(
                    f"Cannot keep a file's summaries in a temporary folder: {error.strerror}. "
                    "Set TMPDIR to a folder with room."
                ) from None

    def of(self, model: str) -> Iterator[Summary]:
        for start, size in self._places[model]:
            self._file.seek(start)
            yield codec.decode(self._file.read(size), Summary)
