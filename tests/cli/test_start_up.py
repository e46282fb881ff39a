"""The command line itself: help, mistakes in it, and how little is imported before either is told."""

import inspect
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from streamdrift.cli.parser import parse

ROOT = Path(__file__).parents[2]
COMMANDS = [
    "demo",
    "run",
    "check",
    "status",
    "ack 1",
    "accept cards",
    "expect cards --from now --until 1h",
    "serve",
    "report --out x",
    "replay x",
    "record topic x",
    "publish x",
    "plan x",
]
_PROGRAM = """
import atexit, sys
from streamdrift.cli import main
atexit.register(lambda: print(*{name.partition(".")[0] for name in sys.modules}))
main()
"""


def ran(line, folder):
    """What it did, and the packages that it imported."""
    done = subprocess.run([sys.executable, "-c", _PROGRAM, *line.split()], capture_output=True, text=True, cwd=folder)
    return done, set(done.stdout.splitlines()[-1].split())


def exited(capsys, line):
    with pytest.raises(SystemExit) as caught:
        parse(line.split())
    return caught.value.code, *capsys.readouterr()


@pytest.mark.parametrize("line", COMMANDS)
def test_a_mistake_in_the_settings_is_told_before_the_engine_is_imported(line, tmp_path):
    done, imported = ran(f"{line} --set cutoff=0.5 --set models.a.window.siz=1", tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert done.stderr.startswith("Error: Unknown setting `models.a.window.siz`.")
    assert not imported & {"numpy", "polars", "kafka", "msgspec", "flask", "rich"}


@pytest.mark.parametrize("line", ["--help", "--version", "replay --help"])
def test_help_imports_not_even_the_settings(line, tmp_path):
    done, imported = ran(line, tmp_path)
    assert done.returncode == 0
    assert not imported & {"yaml", "dataclasses", "numpy"}


@pytest.mark.parametrize("line", COMMANDS)
def test_each_command_takes_the_arguments_that_its_help_lists(line, capsys):
    arguments = parse(line.split())
    name, module = arguments.pop("command"), arguments.pop("module")
    function = getattr(import_module(f"streamdrift.cli.commands.{module}"), name)
    assert inspect.signature(function).parameters.keys() == arguments.keys()
    status, out, _ = exited(capsys, f"{name} --help")
    assert (status, "--set KEY=VALUE" in out) == (0, True)
    assert f"\n  {name} " in exited(capsys, "--help")[1]


def test_help_is_also_a_word(capsys):
    assert exited(capsys, "help") == exited(capsys, "--help")
    assert exited(capsys, "help replay") == exited(capsys, "replay --help")


def test_the_version_is_that_of_the_package(capsys):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert exited(capsys, "--version") == (0, f"streamdrift {version}\n", "")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "Monitor Kafka topics."),
        ("repla", "Error: No such command 'repla'. Did you mean 'replay'?"),
        ("--set a=1 run", "Error: --set goes after the command"),
        ("--quiet run", "Error: No such option: --quiet."),
        ("run --set registry.password hunter2", "Write it as --set registry.password=VALUE"),
        ("replay a.csv b.csv", "several input files go in a folder."),
        ("ack 1 --note Flash sale", "Unexpected argument 'sale'. A value with spaces needs quotes."),
        ("replay", "required: SOURCE"),
        ("replay x --ou y", "Error: No such option: --ou. Did you mean '--out'?"),
        ("replay x --out", "--out: expected one argument"),
        ("replay x --fail-on drift", "invalid choice"),
        ("run --set a=1 registry.password=hunter2", "Unexpected argument 'registry.password'."),
        ("publish x --rate 0", "use a number of 0.001 or more"),
        ("publish x --rate nan", "use a number of 0.001 or more"),
        ("demo --seed 1.5", "use a whole number of 0 or more"),
    ],
)
def test_a_mistake_in_the_line_is_named(capsys, line, said):
    status, out, err = exited(capsys, line)
    assert (status, out) == (2, "")
    assert said in err
    assert "hunter2" not in err


def test_options_go_anywhere_and_a_value_may_start_with_a_dash():
    arguments = parse(["ack", "--set", "a=1", "--note", "-fixed", "--set=b=2", "--", "-7"])
    assert (arguments["incident"], arguments["note"], arguments["overrides"]) == ("-7", "-fixed", ["a=1", "b=2"])
    assert parse(["serve", "--listen", ":1", "out", "--allow-host", "a"])["folder"] == Path("out")
    assert parse(["run"])["overrides"] == []
