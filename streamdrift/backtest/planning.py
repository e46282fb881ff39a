"""The plan for a file of labelled history, and a weight for each of its rows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from streamdrift.advice.fields import other_label, other_time
from streamdrift.backtest.tables import FORMULA
from streamdrift.errors import UserError
from streamdrift.files.chunks import Decoded
from streamdrift.files.inputs import Input
from streamdrift.files.ordering import OutOfOrder, as_stored, sorted_by_time
from streamdrift.ingest import columns
from streamdrift.ingest.batch import Batch
from streamdrift.ingest.reasons import Reason
from streamdrift.outputs.plans import Plan
from streamdrift.retraining.planner import FEW_EVENTS, Planner
from streamdrift.retraining.weights import weights_at
from streamdrift.times import NO_TIME, instant, millis, spoken
from streamdrift.windows import grid
from streamdrift.windows.summary import Slot, Summary
from streamdrift.windows.tumbling import Draft, Keys


@dataclass(frozen=True)
class Extent:
    """One model's events in a file. Strays, dated a year or more from the rest, lie outside it."""

    model: str
    first: int
    last: int

    def holds(self, batch: Batch) -> np.ndarray:
        own = (np.array(batch.model.names, object) == self.model)[batch.model.codes]
        return own & (batch.reason == 0) & (batch.time >= self.first) & (batch.time <= self.last)


def survey(source: Input, model: str | None) -> tuple[Extent, Counter[Reason]]:
    """The events of `model`, or of the only one, and the number of rows left out for each reason."""
    fields = source.settings.fields
    if not source.timed:
        advice = other_time(source) or "Set fields.time."
        raise UserError(f"{source.name} has no times in `{fields.time}`, so it has no periods. {advice}")
    try:
        extents, labelled, skipped = _scan(as_stored(source))
    except OutOfOrder:
        extents, labelled, skipped = _scan(sorted_by_time(source))
    if not extents:
        raise UserError(f"No row of {source.name} can be used: {skipped.most_common(1)[0][0].advice}.")
    if model is None and len(extents) == 1:
        (model,) = extents
    if model not in extents:
        raise UserError(f"Choose a model with --model. {source.name} has {', '.join(map(repr, sorted(extents)[:20]))}.")
    if model not in labelled:
        advice = other_label(source) or "If they are elsewhere, set fields.label."
        raise UserError(f"{source.name} has no labels in `{fields.label}`. {advice}")
    return extents[model], skipped


def next_plan(source: Input, extent: Extent, time: int) -> Plan:
    """The plan for the first period that starts at `time` or later, from what is known by its start."""
    settings = source.settings.model(extent.model)
    if not (period := settings.retraining.period):
        raise UserError("retraining.period is null, which turns plans off. Set it to a duration such as 1d.")
    start = -(-time // period) * period
    planner = Planner(extent.model, settings, settings.fields.features != "auto", {})
    cutoff = grid.BINS if settings.fixed_cutoff is None else int(grid.bins(settings.fixed_cutoff))
    # The planner joins the summaries of a period, so the file may be in any order.
    flags = False
    for _, run in groupby(_drafts(source, extent, start, period), lambda drafted: drafted[0].slot):
        planner.add(summary := _summary(run), cutoff)
        flags |= bool(summary.scores.keys[0] // grid.BINS != columns.UNKNOWN)
    if settings.labels.absent == "negative_unless_flagged" and settings.cutoff == "auto" and not flags:
        raise UserError(
            f"labels.absent is negative_unless_flagged, but {source.name} does not say which events were flagged. "
            "Set fields.flagged or cutoff, or set labels.absent to negative."
        )
    if not (plan := planner.plan(start)):
        raise UserError(
            f"A plan needs {FEW_EVENTS} events in the {settings.retraining.history} periods before "
            f"{spoken(instant(start))}. Give a longer history, or raise retraining.period."
        )
    return plan


def write_weights(source: Input, extent: Extent, plan: Plan, out: Path) -> int:
    """Writes id, time and weight as CSV, a line for each row in the file's order. An unused row gets zero.

    Gives the number of weighted positives that were reported too late for the plan, and so are weighted as negatives.
    """
    if out.resolve() in [file.resolve() for file in source.files]:
        raise UserError(f"--weights would overwrite {out}, which holds the events. Name another file.")
    late = 0
    try:
        with out.open("wb") as file:
            for at, decoded in enumerate(source.events()):
                batch, time = decoded.batch, decoded.batch.time
                positive, known = batch.label == columns.YES, batch.label_time < millis(plan.start)
                weight = weights_at(plan.periods, time, positive & known) * extent.holds(batch)
                late += int((positive & ~known & (weight > 0)).sum())
                rows = {
                    "id": _ids(decoded, source.settings.model(extent.model).fields.id),
                    "ts": pl.Series(time).set(pl.Series(time <= NO_TIME), None).cast(pl.Datetime("ms")),
                    "weight": weight,
                }
                file.write(pl.DataFrame(rows).write_csv(include_header=not at, datetime_format="%FT%T%.3fZ").encode())
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}. Give --weights a file in a writable folder.") from None
    return late


def _scan(ordered: Iterable[Decoded]) -> tuple[dict[str, Extent], set[str], Counter[Reason]]:
    """Each model's extent, the models that have labels, and the rows left out."""
    extents, labelled, skipped = dict[str, Extent](), set[str](), Counter[Reason]()
    for *_, batch in ordered:
        skipped.update({reason: n for reason in Reason if reason and (n := int((batch.reason == reason).sum()))})
        for code in np.unique(batch.model.codes[batch.reason == 0]):
            model, own = batch.model.names[code], (batch.model.codes == code) & (batch.reason == 0)
            first, last = batch.time[own][[0, -1]].tolist()
            extents[model] = Extent(model, extents[model].first if model in extents else first, last)
            if (batch.label[own] != columns.UNKNOWN).any():
                labelled.add(model)
    return extents, labelled, skipped


def _drafts(source: Input, extent: Extent, start: int, period: int) -> Iterator[tuple[Draft, Batch]]:
    """One for each period and version of each batch, with its events."""
    seen, settings = 0, source.settings.model(extent.model)
    for *_, batch in source.events():
        # No label is joined by id, and row numbers spare decoding every row's features to tell rows apart.
        ids = np.where(batch.id == 0, np.arange(seen + 1, seen + len(batch) + 1, dtype=np.uint64), batch.id)
        batch, seen = replace(batch, id=ids), seen + len(batch)
        usable, starts = extent.holds(batch) & (batch.time < start), batch.time // period * period
        for past in np.unique(starts[usable]).tolist():
            rows = np.flatnonzero(usable & (starts == past))
            versions = batch.version.codes[rows]
            for code in np.unique(versions):
                own, slot = (
                    batch.take(rows[versions == code]),
                    Slot(extent.model, past, past, batch.version.names[code]),
                )
                yield Draft(slot, own, 0, settings, Keys.of(own, settings, first_plan=start)), own


def _summary(drafts: Iterable[tuple[Draft, Batch]]) -> Summary:
    hashes, strata, parts = np.empty(0, np.uint64), np.empty(0, np.uint8), []
    for draft, batch in drafts:
        rows, hashes, strata = draft.entrants(hashes, strata)
        parts.append(draft.summary(rows, batch.features(rows)))
    return Summary.merge(parts)


def _ids(decoded: Decoded, path: str | None) -> pl.Series:
    """As text that a spreadsheet will not run."""
    column = decoded.rows.column(path) if path else None
    cells = [None] * len(decoded.batch) if column is None else column
    return pl.Series([columns.spelled(cell) or None for cell in cells], dtype=pl.String).str.replace(FORMULA, "'$1")
