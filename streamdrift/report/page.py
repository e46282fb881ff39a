"""Fills the template, and writes it."""

from importlib.metadata import version
from pathlib import Path

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from streamdrift.backtest.result import Result
from streamdrift.drift.blame.changes import percent
from streamdrift.errors import UserError
from streamdrift.incidents import sensitivity_wording
from streamdrift.incidents.wording import subject
from streamdrift.report import charts, words
from streamdrift.report.conclusion import conclude
from streamdrift.report.incidents import gravest_first
from streamdrift.report.models import by_model, models
from streamdrift.report.settings import settings_used
from streamdrift.times import spoken

REPORT = "report.html"


def write_report(result: Result, folder: Path | str) -> Path:
    """Writes report.html in this folder, in place of any that is there."""
    file, page = Path(folder, REPORT), render(result)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, "utf-8", errors="replace")
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}. Choose another folder.") from None
    return file


def render(result: Result) -> str:
    """The same result always gives the same page."""
    grouped = by_model(result.windows)
    incidents = gravest_first(result, grouped)
    return (
        _templates()
        .get_template("page.html")
        .render(
            result=result,
            conclusion=conclude(result, incidents),
            incidents=incidents,
            grouped=grouped,
            models=list(models(result, grouped, incidents)),
            settings=settings_used(result.settings),
            plotly=get_plotlyjs(),
            version=version("streamdrift"),
        )
    )


def _templates() -> Environment:
    loader = PackageLoader("streamdrift.report", "assets")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.policies["json.dumps_function"] = lambda value, **_: msgspec.json.encode(value).decode()
    templates.globals.update(charts=charts, words=words, sensitivity_wording=sensitivity_wording)
    templates.filters.update(
        spoken=spoken, subject=subject, percent=percent, figure=words.figure, counted=words.count, grouped="{:,}".format
    )
    return templates
