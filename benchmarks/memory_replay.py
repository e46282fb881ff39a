"""The peak memory of `streamdrift replay` on a large Parquet file. Exits with 1 if it is over 1 GB.

python benchmarks/memory_replay.py [--rows 10000000]    # writes about 200 bytes a row to a temporary folder
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from streamdrift.times import DAY

BOUND = 1e9  # bytes
DAYS, NUMBERS, TEXTS = 28, 18, 2
CASES = {"usual": (False, 1_000_000), "shuffled": (True, 1_000_000), "one-group": (False, 10**9)}


def write(file: Path, rows: int, shuffled: bool, group: int) -> None:
    """`group` is the rows in a row group: a million from pyarrow, and tens of millions from some writers."""
    rng = np.random.default_rng(0)
    place = rng.permutation(rows) if shuffled else np.arange(rows)
    numbers = rng.normal(size=(NUMBERS, rows))
    score = 1 / (1 + np.exp(5 - numbers[0] - numbers[1]))
    columns = {
        "id": "payment-" + pl.Series(place).cast(pl.String),
        "ts": pl.Series(20_458 * DAY + place * (DAYS * DAY // rows)).cast(pl.Datetime("ms")),
        "score": score,
        "label": rng.random(rows) < score,
        **{f"number{at}": values for at, values in enumerate(numbers)},
        **{f"text{at}": "kind-" + pl.Series(rng.integers(0, 12, rows)).cast(pl.String) for at in range(TEXTS)},
    }
    pl.DataFrame(columns).write_parquet(file, row_group_size=min(group, rows))


def replay(file: Path, out: Path) -> int:
    """The peak resident bytes of a replay at the default settings."""
    process = subprocess.Popen([sys.executable, "-m", "streamdrift", "replay", file, "--out", out], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The replay failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--only", choices=CASES)
    given, peaks = parser.parse_args(), []
    for case in [given.only] if given.only else CASES:
        with tempfile.TemporaryDirectory() as folder:
            file, out = Path(folder, "events.parquet"), Path(folder, "out")
            # A child's peak starts from its parent's, so the file is made by another process.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(write, file, given.rows, *CASES[case]).result()
            started = time.monotonic()
            peaks.append(replay(file, out))
            windows = [json.loads(line) for line in (out / "windows.jsonl").read_text().splitlines()]
            if (events := sum(window["events"] for window in windows)) != given.rows:
                sys.exit(f"The windows hold {events:,} of {given.rows:,} events.")
            print(
                f"{case}: {events:,} events, {file.stat().st_size / 1e6:,.0f} MB on disk, {len(windows)} windows, "
                f"peak {peaks[-1] / 1e6:,.0f} MB, {time.monotonic() - started:.0f} s",
                flush=True,
            )
    sys.exit(max(peaks) > BOUND)


if __name__ == "__main__":
    main()
