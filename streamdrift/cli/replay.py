"""`streamdrift replay`."""

import time
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from streamdrift.backtest.files import batches
from streamdrift.cli.options import Config, Overrides
from streamdrift.config import load
from streamdrift.engine.local import Local
from streamdrift.engine.seeds import Seeds
from streamdrift.retraining.records import Plan
from streamdrift.verdicts.records import DriftEvent, Window


def replay(
    source: Path, out: Annotated[Path, typer.Option()], config: Config = None, overrides: Overrides = None
) -> None:
    """Run the monitor over a file."""
    settings = load(config, overrides or ())
    engine = Local(settings, Seeds(), time.time_ns() // 1_000_000)
    outputs = []
    for batch in batches(source, settings):
        engine.add(batch)
        outputs += engine.advance()
    outputs += engine.finish()
    out.mkdir(parents=True, exist_ok=True)
    for name, kind in (("windows", Window), ("events", DriftEvent), ("plans", Plan)):
        (out / f"{name}.jsonl").write_bytes(
            msgspec.json.Encoder().encode_lines([o for o in outputs if isinstance(o, kind)])
        )
