"""Each chart as plotly.js takes it. What they all share is in assets/report.js."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from html import escape
from math import log10
from typing import Any, NamedTuple

from streamdrift.outputs import Comparison, Verdict
from streamdrift.outputs.plans import Plan
from streamdrift.report import series
from streamdrift.report.incidents import Versions
from streamdrift.report.words import count
from streamdrift.times import millis, spoken

COLOURS = {
    Verdict.REFERENCE: "#b9c2cd",
    Verdict.INSUFFICIENT: "#e9e3d5",
    Verdict.STABLE: "#8fcbb0",
    Verdict.VIRTUAL: "#4a8fd4",
    Verdict.SUSPECTED: "#ee9b1e",
    Verdict.CONFIRMED: "#bb2b2b",
    "measured": "#26476e",
    "estimated": "#2aa79b",
    "faint": "#ccd3dc",
    "threshold": "#1b2430",
    "alarm": "#fbe9e4",
}
PLANS = 60  # the latest that are drawn side by side
_LABEL = 26  # characters on an axis

Trace = dict[str, Any]


class Chart(NamedTuple):
    """A figure for Plotly to draw."""

    data: list[Trace]
    layout: dict[str, Any]


@dataclass(frozen=True)
class Course:
    """One model's way through time, from which its signals and performance are drawn on one axis."""

    versions: Versions
    alarms: Sequence[tuple[datetime, datetime]]  # to shade
    step: int  # windows that one point stands for

    def signal(self, name: str) -> Chart:
        """As a multiple of its threshold, which differs from window to window."""
        lines = [series.peaks(windows, name, self.step) for windows in self.versions.values()]
        signal = _line("signal", [[peak[:2] for peak in line] for line in lines], "measured", 0.8) | {
            "customdata": _joined([(peak.signal.value, peak.signal.threshold) for peak in line] for line in lines),
            "hovertemplate": "%{customdata[0]:.3g}, against a threshold of %{customdata[1]:.3g}<extra></extra>",
        }
        dots = _line("exceeded", [[peak[:2] for line in lines for peak in line if peak.signal.exceeded]], "measured", 0)
        dots |= {"mode": "markers", "marker": {"color": COLOURS[Verdict.CONFIRMED], "size": 4}}
        dots |= {"hovertemplate": None, "hoverinfo": "skip", "cliponaxis": False}
        rule = {"color": COLOURS["threshold"], "width": 1.2}
        threshold = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "line": rule}
        top = 1.05 * max(2, *(peak.multiple for line in lines for peak in line))
        return self._chart([signal, dots], [threshold], {"range": [0, top], "ticksuffix": "\N{MULTIPLICATION SIGN}"})

    def performance(self, figure: str) -> Chart | None:
        """`figure` is a field of `Performance`. None if it is never known."""
        single, pooled, realised = [], [], []
        for windows in self.versions.values():
            measured = series.realised(windows)
            single.append(series.means(((each.end, each.estimated) for each in windows), figure, self.step))
            pooled.append(series.means(((each.end, each.estimated) for each in measured), figure, self.step))
            realised.append(series.means(((each.end, each.performance) for each in measured), figure, self.step))
        if not any(single + realised):
            return None
        traces = [
            _line("window's estimate", single, "faint", 0.8),
            _line("estimated", pooled, "estimated", 1.6),
            _line("realised", realised, "measured", 1.6),
        ]
        return self._chart(traces, [], {})

    def _chart(self, traces: list[Trace], shapes: list[Trace], yaxis: dict[str, Any]) -> Chart:
        shade = {"yref": "paper", "y0": 0, "y1": 1, "fillcolor": COLOURS["alarm"], "line": {"width": 0}}
        shades = [shade | {"layer": "below", "x0": _time(start), "x1": _time(end)} for start, end in self.alarms]
        axes = {"xaxis": _time_axis([self.versions]), "yaxis": yaxis}
        return Chart(traces, axes | {"shapes": shades + shapes, "hovermode": "x unified"})


def timeline(models: Mapping[str, Versions]) -> Chart:
    """A row for each model. Graver verdicts are drawn later, and outlined, so that one window in thousands shows."""
    runs = [
        (row, version, run)
        for row, versions in enumerate(models.values())
        for version, windows in versions.items()
        for run in series.runs(windows)
    ]
    traces = []
    for verdict in Verdict:
        if own := [each for each in runs if each[2].verdict == verdict]:
            outline = {"color": COLOURS[verdict], "width": 1.2 * (verdict.alarm or verdict == Verdict.VIRTUAL)}
            traces.append(
                {
                    "type": "bar",
                    "orientation": "h",
                    "name": verdict,
                    "y": [row for row, _, _ in own],
                    "base": [_time(run.start) for _, _, run in own],
                    "x": [millis(run.end) - millis(run.start) for _, _, run in own],
                    "hovertext": [_about(version, run) for _, version, run in own],
                    "hoverinfo": "text",
                    "width": 0.7,
                    "marker": {"color": COLOURS[verdict], "line": outline},
                }
            )
    rows = _labelled_axis(models) | {"range": [len(models) - 0.5, -0.5], "showgrid": False}
    return Chart(traces, {"xaxis": _time_axis(models.values()), "yaxis": rows, "barmode": "overlay"})


def comparison(compared: Comparison, verdict: Verdict) -> Chart:
    bars = {"type": "bar", "x": list(range(len(compared.bins))), "hovertemplate": "%{y:.2%}"}
    before = bars | {"name": "reference", "y": compared.reference, "marker": {"color": COLOURS[Verdict.REFERENCE]}}
    after = bars | {"name": "window", "y": compared.window, "marker": {"color": COLOURS[verdict]}}
    bins = _labelled_axis(compared.bins) | {"showgrid": False, "autotickangles": [0, -45, -90]}
    axes = {"xaxis": bins | {"ticklabeloverflow": "allow", "ticklabelstandoff": 0}, "yaxis": {"tickformat": ".0%"}}
    return Chart([before, after], axes | {"hovermode": "x unified", "bargap": 0.25})


def weights(plan: Plan) -> Chart:
    bars = {
        "type": "bar",
        "x": [_time(period.start) for period in plan.periods],
        "y": [period.weight for period in plan.periods],
        "offset": 0,
        "width": [0.85 * (millis(period.end) - millis(period.start)) for period in plan.periods],
        "marker": {"color": COLOURS["measured"]},
        "hovertemplate": "from %{x}: weight %{y:.3g}<extra></extra>",
    }
    return Chart([bars], {"xaxis": {"type": "date"}})


def plan_history(plans: Sequence[Plan]) -> Chart:
    """A row for each plan, coloured by the logarithm of each period's weight."""
    plans = plans[-PLANS:]
    starts = sorted({period.start for plan in plans for period in plan.periods})
    given = [{period.start: period.weight for period in plan.periods} for plan in plans]
    cells = [[row.get(start) for start in starts] for row in given]
    heatmap = {
        "type": "heatmap",
        "x": list(map(_time, starts)),
        "y": [_time(plan.start) for plan in plans],
        "z": [[round(log10(weight), 2) if weight else None for weight in row] for row in cells],
        "customdata": cells,
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[0, "#eef2f7"], [0.5, "#b3c5da"], [1, "#0f2744"]],
        "colorbar": {"tickvals": [-1, 0, 1], "ticktext": ["≤ 0.1", "1", "≥ 10"], "thickness": 10, "outlinewidth": 0},
        "hoverongaps": False,
        "hovertemplate": "plan of %{y}<br>period from %{x}: weight %{customdata:.3g}<extra></extra>",
    }
    dates = {"type": "date", "showgrid": False}
    return Chart([heatmap], {"xaxis": dates, "yaxis": dates | {"autorange": "reversed"}})


def _line(name: str, lines: Sequence[Sequence[series.Point]], colour: str, width: float) -> Trace:
    """One trace for all versions. A lone point has no line to show it, and needs a marker."""
    lone = any(len(line) == 1 for line in lines)
    return {
        "name": name,
        "x": _joined([_time(time) for time, _ in line] for line in lines),
        "y": _joined([value for _, value in line] for line in lines),
        "mode": "lines+markers" if lone else "lines",
        "marker": {"size": 2.5},
        "line": {"color": COLOURS[colour], "width": width},
        "hovertemplate": "%{y:.3g}",
    }


def _joined(lines: Iterable[Sequence[object]]) -> list[object]:
    """With a gap after each line."""
    return [each for line in lines for each in (*line, None)]


def _about(version: str, run: series.Run) -> str:
    windows = f"{count(run.windows, 'window')} of version {_text(version)}"
    return f"<b>{run.verdict}</b>, {windows}<br>{spoken(run.start)} to {spoken(run.end)}"


def _time_axis(models: Iterable[Versions]) -> dict[str, Any]:
    lines = [windows for versions in models for windows in versions.values()]
    span = min(windows[0].start for windows in lines), max(windows[-1].end for windows in lines)
    return {"type": "date", "range": list(map(_time, span))}


def _labelled_axis(labels: Iterable[str]) -> dict[str, Any]:
    """Positions and not categories, as plotly would merge labels that are alike and read others as dates."""
    texts = list(map(_text, labels))
    return {"tickvals": list(range(len(texts))), "ticktext": texts, "fixedrange": True}


def _text(text: str) -> str:
    """plotly reads links and other tags in text."""
    half = _LABEL // 2
    return escape(text if len(text) <= _LABEL else f"{text[:half]}…{text[-half:]}", quote=False)


def _time(moment: datetime) -> str:
    """As text, since plotly would move a number to the reader's time zone."""
    return moment.replace(tzinfo=None).isoformat(" ")
