"""Every command's arguments and help. It imports next to nothing, so that `--help` answers at once."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, HelpFormatter

from streamdrift import __version__

TYPE_CHECKING = False  # importing `typing` for it would take a sixth of the time of `--help`
if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path
    from typing import Any, NoReturn

    Argument = tuple[str, dict[str, Any]]

FAIL_ON = "virtual", "suspected", "confirmed"  # the mildest first
_WIDTH = 80  # of the help


def _path(text: str) -> Path:
    from pathlib import Path

    return Path(text)


def _at_least(least: float) -> Callable[[str], float]:
    """A number of the same type as `least`."""

    def read(text: str) -> float:
        try:
            if least <= (number := type(least)(text)) < float("inf"):
                return number
        except ValueError:
            pass
        raise ArgumentTypeError(f"use a {'whole ' if isinstance(least, int) else ''}number of {least:g} or more")

    return read


def _argument(name: str, help: str, **options: Any) -> Argument:
    return name, {"help": help, "metavar": name.upper()} | options


def _option(name: str, metavar: str, help: str, **options: Any) -> Argument:
    kind = {"type": _path} if metavar in ("FILE", "DIR") else {}
    required = " Required." if options.get("required") else ""
    return name, {"help": help + required, "metavar": metavar} | kind | options


def _list(name: str, metavar: str, help: str, **options: Any) -> Argument:
    return _option(name, metavar, f"{help} It may be repeated.", action="append", default=[], **options)


def _switch(name: str, help: str, **options: Any) -> Argument:
    return name, {"help": help, "action": "store_true"} | options


_SETTINGS = [
    _option("--config", "FILE", "A YAML file of settings."),
    _list("--set", "KEY=VALUE", "One setting, such as window.size=1h.", dest="overrides"),
]
_MODEL = _argument("model", "The model's name, as `status` shows it.")
_UNTIL = _option("--until", "TIME", "Stop before this one.")
_OPERATING = [
    _option("--note", "TEXT", "Why. It is kept in the log of commands.", default=""),
    _option("--by", "NAME", "Who is recorded as giving it; by default, your login."),
    # A minute is long enough for one copy to take over from another.
    _option("--wait", "SECONDS", "How long to wait for an answer; by default 60.", type=_at_least(0.0), default=60),
]
# Each with the module that has it, its description and its own arguments.
_COMMANDS: dict[str, tuple[str, str, list[Argument]]] = {
    "demo": (
        "demo",
        "Monitor generated card payments with a planted story. Needs no broker.",
        [
            _option(
                "--out",
                "DIR",
                "Write the events and results here; by default to streamdrift-demo.",
                default="streamdrift-demo",
            ),
            _option(
                "--seed", "N", "Another seed gives other payments, with the same story.", type=_at_least(0), default=0
            ),
        ],
    ),
    "run": (
        "run",
        "Monitor Kafka topics. Start more copies to scale.",
        [
            _option(
                "--log-format",
                "text|json",
                "How log lines are written; by default as text.",
                choices=("text", "json"),
                default="text",
            )
        ],
    ),
    "check": (
        "check",
        "Check the settings, topics and recent events. It shows those events as the monitor would read them, and "
        "changes nothing.",
        [],
    ),
    "status": (
        "status",
        "Show each model's verdict, and the open incidents with their ids.",
        [_switch("--json", "Print one JSON object, for scripts.", dest="as_json")],
    ),
    "ack": (
        "operate",
        "Say that someone is on an incident. It pages again only if it gets worse.",
        [_argument("incident", "The incident's id, as its alert or `status` shows it."), *_OPERATING],
    ),
    "accept": (
        "operate",
        "Take a model's present behaviour as normal. Its incidents close, and its verdicts go on.",
        [
            _MODEL,
            _option("--since", "TIME", "When the new normal began, such as 2026-01-31T09:00, or 6h for so long ago."),
            *_OPERATING,
        ],
    ),
    "expect": (
        "operate",
        "Announce a promotion or a migration. A change of scores then does not page, and is not learned.",
        [
            _MODEL,
            _option(
                "--from",
                "TIME",
                "When it starts, such as 2026-11-27T06:00, `now`, or a time from now, such as 6h.",
                dest="since",
                required=True,
            ),
            _option("--until", "TIME", "When it ends.", required=True),
            *_OPERATING,
        ],
    ),
    "serve": (
        "serve",
        "Serve a read-only page of the models and their incidents.",
        [
            _argument(
                "folder",
                "The outputs of `replay` or `report`; else the topics are read.",
                metavar="DIR",
                nargs="?",
                type=_path,
            ),
            _option(
                "--listen",
                "HOST:PORT",
                "Where to serve; by default 127.0.0.1:9734. There is no login.",
                default="127.0.0.1:9734",
            ),
            _list("--allow-host", "NAME", "A name by which it is reached, such as a proxy's."),
        ],
    ),
    "report": (
        "report",
        "Write a replay's output files, with monthly evidence, from what `run` has published.",
        [
            _option("--out", "DIR", "Write report.html and the other outputs here.", required=True),
            _option(
                "--since",
                "TIME",
                "Start at an event time, such as 2026-04-01 or 2026-04-01T09:00Z, or a time ago, such as 30d.",
            ),
            _UNTIL,
        ],
    ),
    "replay": (
        "replay",
        "Say what the monitor would have said of past events.",
        [
            _argument(
                "source",
                "JSON Lines, CSV, TSV, Parquet, a recording, `kcat -J` output, a folder, or kafka:TOPIC.",
                type=_path,
            ),
            _option("--out", "DIR", "Write report.html, windows, drift events and plans here."),
            _option("--labels", "FILE", "Labels that came apart from the events, such as chargebacks."),
            _option(
                "--fail-on",
                "|".join(FAIL_ON),
                "Exit with 1 if a window has this verdict or a worse one, and with 2 if it cannot be told.",
                choices=FAIL_ON,
            ),
            _list("--sweep", "KEY=A,B,C", "Replay with each value, and compare them in a table."),
            _option("--incidents", "FILE", "Known incidents, as start and end, to count hits and misses."),
        ],
    ),
    "record": (
        "record",
        "Save a topic, or a time range of it, for replay.",
        [
            _argument("topic", "The topic of scored events. topics.labels, if set, is saved with it."),
            _argument("file", "The recording to write, such as scored.rec.", type=_path),
            _option(
                "--since",
                "TIME",
                "Start at a record timestamp, such as 2026-01-31 or 2026-01-31T09:00Z, or a time ago, such as 7d.",
            ),
            _UNTIL,
            _switch("--overwrite", "Replace the file if it exists."),
        ],
    ),
    "publish": (
        "publish",
        "Send a file's events to the scored topic.",
        [
            _argument("file", "A file of scored events, or a folder of them.", type=_path),
            _option("--rate", "N", "Send this many events a second.", type=_at_least(0.001)),
            _option("--speed", "N", "Keep the events' own rhythm, this many times as fast.", type=_at_least(0.001)),
            _option(
                "--partitions",
                "N",
                "How many the topic gets if it is new; else the broker's default.",
                type=_at_least(1),
            ),
        ],
    ),
    "plan": (
        "plan",
        "Print the next retraining plan for a labelled history.",
        [
            _argument("file", "Events with times, labels and features. Scores are optional.", type=_path),
            _option("--weights", "FILE", "Also write each row's id, time and weight here, as CSV."),
            _option("--model", "NAME", "The model, if the file has several."),
            _option(
                "--start",
                "TIME",
                "Plan as of a time, such as 2026-04-01, `now` or 7d for so long ago; by default, the last event's.",
            ),
        ],
    ),
}


class _Parser(ArgumentParser):
    """Takes no abbreviation of an option, and words a mistake as the commands do."""

    def __init__(self, prog: str, description: str, arguments: list[Argument]) -> None:
        positional = [options for name, options in arguments if not name.startswith("-")]
        names = [f"[{each['metavar']}]" if "nargs" in each else each["metavar"] for each in positional]
        super().__init__(
            prog,
            " ".join(["%(prog)s [OPTIONS]", *names]),
            description,
            formatter_class=lambda prog: HelpFormatter(prog, width=_WIDTH),
            add_help=False,
            allow_abbrev=False,
        )
        self._options = {name: options for name, options in arguments if name.startswith("-")}
        for name, options in arguments:
            self.add_argument(name, **options)
        self.add_argument("-h", "--help", action="help", help="Show this message and exit.")

    def read(self, words: list[str]) -> dict[str, Any]:
        """The word after an option is its value, even if it starts with a dash, as a note may."""
        joined, rest = [], iter(words)
        for word in rest:
            takes_value = "metavar" in self._options.get(word, {})
            if word == "--":
                joined += [word, *rest]
            elif takes_value and (value := next(rest, None)) is not None:
                joined.append(f"{word}={value}")
            else:
                joined.append(word)
        arguments, unknown = self.parse_known_args(joined)
        if unknown and unknown[0].startswith("-"):
            name = unknown[0].partition("=")[0]  # the rest may be a password
            self.error(f"No such option: {name}.{_meant(name, list(self._options))}")
        if unknown:
            self.error(_unexpected(unknown[0], vars(arguments)))
        return vars(arguments)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.format_usage()}Try '{self.prog} --help' for help.\n\nError: {message}\n")


def parse(words: list[str]) -> dict[str, Any]:
    """The `command`, the `module` that has it, and its arguments. Exits after help or a mistake."""
    if words[:1] == ["help"]:
        words = [*words[1:2], "--help"]
    name = words[0] if words else ""
    if name in _COMMANDS:
        module, description, arguments = _COMMANDS[name]
        parser = _Parser(f"streamdrift {name}", description, arguments + _SETTINGS)
        return parser.read(words[1:]) | {"command": name, "module": module}
    parser = _overview()
    if not words:
        parser.exit(2, parser.format_help())
    if (option := name.partition("=")[0]) in dict(_SETTINGS):
        parser.error(f"{option} goes after the command, as in `streamdrift check {option} ...`.")
    if name.startswith("-"):
        parser.read([name])
    parser.error(f"No such command {name!r}.{_meant(name, list(_COMMANDS))}")


def _overview() -> _Parser:
    version = {"action": "version", "version": f"streamdrift {__version__}", "help": "Show it and exit."}
    parser = _Parser(
        "streamdrift", "A drift monitor for models whose scores flow through Kafka.", [("--version", version)]
    )
    parser.usage = "%(prog)s COMMAND [OPTIONS]"
    parser.epilog = "For a command's own options, run `streamdrift COMMAND --help`."
    listed = parser.add_argument_group("commands")
    for name, (_, description, _) in _COMMANDS.items():
        listed.add_argument(name, nargs="?", help=description.partition(". ")[0].removesuffix(".") + ".")
    return parser


def _unexpected(word: str, arguments: dict[str, Any]) -> str:
    """A setting's value is never repeated, as it may be a password."""
    if bare := [each for each in arguments.get("overrides", ()) if "=" not in each]:
        return f"--set {bare[0]} has no value. Write it as --set {bare[0]}=VALUE, with no space."
    name, is_setting, _ = word.partition("=")
    if is_setting:
        return f"Unexpected argument {name!r}. Each setting needs a --set of its own."
    several = ", and several input files go in a folder" if "source" in arguments else ""
    return f"Unexpected argument {name!r}. A value with spaces needs quotes{several}."


def _meant(word: str, known: list[str]) -> str:
    from difflib import get_close_matches

    return "".join(f" Did you mean {close!r}?" for close in get_close_matches(word, known, 1))
