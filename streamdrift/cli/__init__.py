"""The commands. Results go to standard output, and progress and logs to standard error."""

import atexit
import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper

from streamdrift.cli.parser import parse
from streamdrift.errors import UserError


def main() -> None:
    # The matrices are small, so threads would only spin. It counts only while numpy is yet to be imported.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # by default, the collector walks a batch of events many times while it is decoded
    atexit.register(gc.freeze)  # or it would walk all that was imported, only for the process to end
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # no name may be unprintable, and a terminal that claims ASCII seldom is
            stream.reconfigure(encoding="utf-8" if stream.encoding == "ascii" else None, errors="backslashreplace")
    try:
        run(sys.argv[1:])
    except UserError as error:
        sys.stderr.write(f"Error: {error}\n")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as under `| head`. Python would complain of it again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    sys.exit(0)


def run(words: list[str]) -> None:
    arguments = parse(words)
    name, module = arguments.pop("command"), arguments.pop("module")
    getattr(import_module(f"{__name__}.commands.{module}"), name)(**arguments)
