"""report.html: one file that works offline."""

from collections import Counter
from functools import cache
from pathlib import Path

from plotly.offline import get_plotlyjs

from streamdrift.backtest.result import Result
from streamdrift.errors import UserError
from streamdrift.report.conclusion import conclude
from streamdrift.report.history import History, ModelHistory
from streamdrift.report.incidents import gravest_first
from streamdrift.report.settings import settings_used
from streamdrift.report.templates import environment
from streamdrift.report.timeline import ALWAYS
from streamdrift.report.views import POINTS, IncidentView, ModelView

REPORT = "report.html"
_ALL_POINTS = 5000  # in one chart of every model, which keeps the file small when models are many
_environment = cache(environment)  # compiling the templates takes longer than filling them in


def write_report(result: Result, folder: Path | str) -> Path:
    """Writes report.html in this folder, in place of any that is there."""
    return write_page(render(result), Path(folder))


def write_page(page: str, folder: Path) -> Path:
    file = folder / REPORT
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(page, "utf-8", errors="replace")
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}. Choose another folder.") from None
    return file


def history_of(result: Result) -> History:
    return History([*result.windows, *result.events, *result.plans, *result.details])


def render(result: Result) -> str:
    """The same result always gives the same page."""
    return render_history(result.source, history_of(result), result)


def render_history(source: str, history: History, result: Result | None = None) -> str:
    """Only a replay has a `result`, which tells of its input and its settings."""
    points = min(POINTS, max(50, _ALL_POINTS // max(1, len(history.models))))
    models = sorted((model for model in history.models.values() if model.span or model.incidents), key=_worst_first)
    page = _environment().get_template("page.html")
    return page.render(
        source=source,
        history=history,
        result=result,
        conclusion=conclude(history, bool(result and result.doubts)),
        incidents=[IncidentView(history, incident) for incident in gravest_first(history.incidents.values())],
        models=[ModelView(history, model, model.span or ALWAYS, points) for model in models],
        versions={model.name: model.versions for model in models},
        verdicts=sum((model.verdicts() for model in models), Counter()),
        settings=settings_used(result.settings) if result else [],
        plotly=get_plotlyjs(),
    )


def _worst_first(model: ModelHistory) -> tuple[int, str]:
    return -sum(windows for verdict, windows in model.verdicts().items() if verdict.alarm), model.name
