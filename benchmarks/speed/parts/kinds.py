"""Events a CPU second by format and by kind of event, beside the release where it can read them. There is no target."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.speed.contenders import OWN, RELEASE, Contender
from benchmarks.speed.copies import Group
from benchmarks.speed.figures import show
from benchmarks.speed.inputs import framed
from benchmarks.speed.inputs.events import NUMBERS, SIGNALS, Stream
from benchmarks.speed.inputs.topics import new_topic, send
from benchmarks.speed.processes import Cost, require
from benchmarks.speed.replays import coverage, replay
from tests.kafka.registry import MockRegistry

_WINDOWS = 10
_SCORE, _FEATURES = pl.col("score"), pl.col("features").struct


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.unnest("features")


def _large(frame: pl.DataFrame) -> pl.DataFrame:
    """About 2 kB, of which most is context that is not a feature."""
    context = {f"context_{copy}": pl.col("features") for copy in range(6)}
    return frame.with_columns(**context)


def _texts(frame: pl.DataFrame) -> pl.DataFrame:
    """Ten of the numbers become texts, half with about eight values and half with thousands."""
    steps = dict(zip(NUMBERS[-10:], [1, 1000] * 5, strict=True))
    texts = (pl.format("t{}", (pl.field(name) * step).cast(pl.Int64)).alias(name) for name, step in steps.items())
    return frame.with_columns(_FEATURES.with_fields(*texts))


def _labelled(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(label=_luck(frame) < _SCORE)


def _multiclass(frame: pl.DataFrame) -> pl.DataFrame:
    chance = _SCORE**0.2
    shares = chance, (1 - chance) * 0.6, (1 - chance) * 0.4
    label = pl.when(_luck(frame) < chance).then(pl.lit("a")).when(_luck(frame) < chance + shares[1]).then(pl.lit("b"))
    return frame.with_columns(
        score=pl.concat_list(each.round(5) for each in shares), label=label.otherwise(pl.lit("c"))
    )


def _regression(frame: pl.DataFrame) -> pl.DataFrame:
    price = 1000 * _SCORE**0.2
    return frame.with_columns(score=price.round(2), label=(price * (0.8 + 0.4 * _luck(frame))).round(2))


def _luck(frame: pl.DataFrame) -> pl.Expr:
    return pl.lit(pl.Series(np.random.default_rng(0).random(len(frame))))


class Kind(NamedTuple):
    name: str
    change: Callable[[pl.DataFrame], pl.DataFrame] = pl.DataFrame.clone
    suffix: str = "jsonl"
    overrides: Sequence[str] = ()
    contenders: Sequence[Contender] = (OWN, RELEASE)
    signals: set[str] = SIGNALS
    fewer: int = 1  # it has one in so many of the events


_MATURE = "labels.maturity=1h"
_TASK = {"contenders": [OWN], "signals": {"score_kl", "domain_auc"}}
_KINDS = [
    Kind("JSON Lines"),
    Kind("CSV", _flat, "csv"),
    Kind("Parquet", _flat, "parquet"),
    Kind("events of 2 kB", _large, fewer=3),
    Kind("12 text features of 20", _texts),
    Kind("a label in each event", _labelled, overrides=[_MATURE]),
    Kind(
        "multiclass, with labels",
        _multiclass,
        overrides=[_MATURE, "task=multiclass", "fields.classes=[a,b,c]"],
        **_TASK,
    ),
    Kind("regression, with labels", _regression, overrides=[_MATURE, "task=regression"], **_TASK),
]
_WRITE = {"jsonl": pl.DataFrame.write_ndjson, "csv": pl.DataFrame.write_csv, "parquet": pl.DataFrame.write_parquet}


def of_files(per_window: int, folder: Path) -> bool:
    for kind in _KINDS:
        stream, file, costs = (
            Stream(_WINDOWS, per_window // kind.fewer, drifts=False),
            folder / f"kind.{kind.suffix}",
            {},
        )
        _WRITE[kind.suffix](frame := kind.change(pl.concat(map(stream.frame, range(stream.windows)))), file)
        for contender in kind.contenders:
            overrides = [*stream.overrides, *kind.overrides]
            costs[contender], windows = replay(
                contender, file, events=len(frame), overrides=overrides, signals=kind.signals
            )
            require("label" not in frame or coverage(windows) == 1, "The labels were not read.")
        _show(f"replay, {kind.name}", costs)
        file.unlink()
    return True


def of_topics(address: str, stream: Stream, folder: Path) -> bool:
    stream = replace(stream, windows=_WINDOWS, per_window=stream.per_window // 2, drifts=False)
    with closing(MockRegistry()) as registry:
        formats = [
            ("JSON", bytes, [OWN, RELEASE]),
            ("Avro", framed.avro(registry), [OWN, RELEASE]),
            ("Protobuf", framed.protobuf(registry), [OWN]),
        ]
        for name, rewrite, contenders in formats:
            topic, costs = new_topic(address), {}
            send(address, topic, stream, stream.file(folder), rewrite=rewrite)
            for contender in contenders:
                with Group(contender, address, topic, stream, folder, registry.overrides) as group:
                    costs[contender] = group.finish(group.start())
            _show(f"run, {name}", costs)
    return True


def _show(name: str, costs: dict[Contender, Cost]) -> None:
    release = f"{costs[RELEASE].rate:,.0f}" if RELEASE in costs else "cannot"
    show(name, f"{costs[OWN].rate:>9,.0f} a CPU second, of {costs[OWN].events:>9,} events; the release {release}")
