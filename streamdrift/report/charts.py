"""Each chart as plotly.js takes it. What they all share is in assets/report.js."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from html import escape
from math import log10
from typing import Any, NamedTuple

import numpy as np

from streamdrift.outputs import Comparison, Verdict
from streamdrift.outputs.plans import Plan
from streamdrift.report import words
from streamdrift.report.timeline import Band, Run, Timeline, means
from streamdrift.times import Span, instant, millis, spoken
from streamdrift.words import count

# Each shows on a light page and on a dark one.
COLOURS = {
    Verdict.REFERENCE: "#b9c2cd",
    Verdict.INSUFFICIENT: "#e9e3d5",
    Verdict.STABLE: "#8fcbb0",
    Verdict.VIRTUAL: "#4a8fd4",
    Verdict.SUSPECTED: "#ee9b1e",
    Verdict.CONFIRMED: "#cc3232",
    "measured": "#3572b8",
    "estimated": "#2aa79b",
    "shadow": "#9a6fc9",
    "forecast": "#8391a5",
    "faint": "rgba(130, 145, 165, 0.45)",
    "band": "rgba(110, 140, 175, 0.2)",
    "alarm": "rgba(230, 90, 60, 0.13)",
    "announced": "rgba(60, 175, 120, 0.16)",
}
_LABEL = 26  # characters on an axis
_RUNS = 1500  # of one verdict, in a timeline; shared among its rows

Line = tuple[np.ndarray, np.ndarray]  # times and values
Trace = dict[str, Any]


class Chart(NamedTuple):
    """A figure for Plotly to draw."""

    data: list[Trace]
    layout: dict[str, Any]


@dataclass(frozen=True)
class Course:
    """One model's way through time, from which its signals and performance are drawn on one axis."""

    versions: Mapping[str, Timeline]
    span: Span
    alarms: Sequence[Span]  # this and the next are shaded
    expected: Sequence[Span]
    step: int  # windows that one point stands for

    @property
    def shadows(self) -> bool:
        return any(timeline.latest.shadow for timeline in self.versions.values())

    def signal(self, name: str) -> Chart:
        """In its own units, inside the range that was expected of it."""
        spec = words.signal(name)
        found = (
            (own.latest.shadow, own.band(name, self.span, self.step, spec.at_rest)) for own in self.versions.values()
        )
        bands = [(shadow, band) for shadow, band in found if band]
        shown = [band for shadow, band in bands if not shadow] or [band for _, band in bands]
        rings = [(np.append(each.time, each.time[::-1]), np.append(each.high, each.low[::-1])) for each in shown]
        unhovered = {"hovertemplate": None, "hoverinfo": "skip"}
        area = _line("expected", rings, "band", 0) | {"fill": "toself", "fillcolor": COLOURS["band"]} | unhovered
        digits = ".3~%" if spec.share_of else ".3~g"
        forecasts = [(each.time, each.expected) for each in shown if len(each.expected)]
        traces = [area, _line("forecast", forecasts, "forecast", 1) | unhovered]
        for label, colour, wanted in ("shadow", "shadow", True), ("observed", "measured", False):
            if own := [band for shadow, band in bands if shadow == wanted]:
                limits = _joined(zip(_short(each.low), _short(each.high), strict=True) for each in own)
                hover = f"%{{y:{digits}}}, expected %{{customdata[0]:{digits}}} to %{{customdata[1]:{digits}}}"
                line = _line(label, [(each.time, each.level) for each in own], colour, 1.3)
                traces.append(line | {"customdata": limits, "hovertemplate": hover})
        dots = _line("exceeded", [(each.exceeded_time, each.exceeded_level) for _, each in bands], "measured", 0)
        traces.append(
            dots | {"mode": "markers", "marker": {"color": COLOURS[Verdict.CONFIRMED], "size": 4}} | unhovered
        )
        levels = np.concatenate([np.r_[each.level, each.expected, each.exceeded_level] for _, each in bands])
        return self._chart(traces, {"range": _in_sight(levels, shown), "tickformat": digits})

    def traffic(self) -> Chart:
        rows = [(own.latest.shadow, own.windows(self.span)) for own in self.versions.values()]
        lines = [(shadow, means(each["end"], each["events"].astype(float), self.step)) for shadow, each in rows]
        traces = [
            _line(label, [line for shadow, line in lines if shadow == wanted], colour, 1.3)
            | {"hovertemplate": "%{y:,.0f}"}
            for label, colour, wanted in (("shadow", "shadow", True), ("events", "measured", False))
        ]
        return self._chart(traces, {"rangemode": "tozero"})

    def performance(self, figure: str) -> Chart | None:
        """`figure` is a field of `Performance`. None if it is never known."""
        single, pooled, realised, shadows = [], [], [], []
        for timeline in self.versions.values():
            windows, measured = timeline.windows(self.span), timeline.realised(self.span)
            by_labels = means(measured["end"], measured[f"realised_{figure}"], self.step)
            if timeline.latest.shadow:
                shadows.append(by_labels)
                continue
            single.append(means(windows["end"], windows[figure], self.step))
            pooled.append(means(measured["end"], measured[f"estimated_{figure}"], self.step))
            realised.append(by_labels)
        if not any(len(times) for times, _ in single + realised + shadows):
            return None
        traces = [
            _line("window's estimate", single, "faint", 0.8),
            _line("estimated", pooled, "estimated", 1.6),
            _line("shadow, realised", shadows, "shadow", 1.6),
            _line("realised", realised, "measured", 1.6),
        ]
        return self._chart(traces, {})

    def errors(self, figure: str) -> Chart | None:
        """`figure` is one of `Errors`. None if it is never known."""
        known = [own.errors(figure, self.span) for own in self.versions.values()]
        measured = [rows for rows in known if rows is not None and len(rows)]
        traces = [
            _line(kind, [means(rows["end"], rows[kind], self.step) for rows in measured], colour, 1.6)
            for kind, colour in (("estimated", "estimated"), ("realised", "measured"))
        ]
        return self._chart(traces, {}) if measured else None

    def _chart(self, traces: list[Trace], yaxis: dict[str, Any]) -> Chart:
        shade = {"yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
        shades = [
            shade | {"fillcolor": COLOURS[colour], "x0": _time(instant(start)), "x1": _time(instant(end))}
            for colour, spans in (("alarm", self.alarms), ("announced", self.expected))
            for start, end in spans
        ]
        return Chart(
            traces, {"xaxis": _time_axis(self.span), "yaxis": yaxis, "shapes": shades, "hovermode": "x unified"}
        )


def timeline(models: Mapping[str, Mapping[str, Timeline]], span: Span, by_version: bool = False) -> Chart:
    """A row for each model or version, and one for a model's shadows, whose alarms are not its own.

    Graver verdicts are drawn later, and outlined, so that one window in thousands shows.
    """
    lines = [(model, version, own) for model, versions in models.items() for version, own in versions.items()]
    keys = [(version if by_version else model, own.latest.shadow) for model, version, own in lines]
    rows = {key: row for row, key in enumerate(dict.fromkeys(keys))}
    runs = [
        (rows[key], version, run)
        for key, (_, version, own) in zip(keys, lines, strict=True)
        for run in own.runs(span, max(200, _RUNS // len(rows)))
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
                    "base": [_time(instant(run.start)) for _, _, run in own],
                    "x": [run.end - run.start for _, _, run in own],
                    "hovertext": [_about(version, run) for _, version, run in own],
                    "hoverinfo": "text",
                    "width": 0.7,
                    "marker": {"color": COLOURS[verdict], "line": outline},
                }
            )
    labels = _labelled_axis(f"{name} (shadow)" if shadow else name for name, shadow in rows)
    yaxis = labels | {"range": [len(rows) - 0.5, -0.5], "showgrid": False}
    return Chart(traces, {"xaxis": _time_axis(span), "yaxis": yaxis, "barmode": "overlay"})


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
    young = [period for period in plan.periods if period.positive_weight != 1]
    positives = {
        "name": "positives",
        "mode": "markers",
        "x": [_time(period.start + 0.425 * (period.end - period.start)) for period in young],
        "y": [period.weight * period.positive_weight for period in young],
        "marker": {"color": COLOURS["estimated"], "size": 6},
        "hovertemplate": "a positive row: weight %{y:.3g}<extra></extra>",
    }
    return Chart([bars, positives], {"xaxis": {"type": "date"}})


def plan_history(plans: Sequence[Plan]) -> Chart:
    """A row for each plan, coloured by the logarithm of each period's weight."""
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


def _line(name: str, lines: Sequence[Line], colour: str, width: float) -> Trace:
    """One trace for all versions. A lone point has no line to show it, and needs a marker."""
    lone = any(len(times) == 1 for times, _ in lines)
    return {
        "name": name,
        "x": _joined(np.datetime_as_string(times.astype("datetime64[ms]"), "auto").tolist() for times, _ in lines),
        "y": _joined(_short(values) for _, values in lines),
        "mode": "lines+markers" if lone else "lines",
        "marker": {"size": 2.5},
        "line": {"color": COLOURS[colour], "width": width},
        "hovertemplate": "%{y:.3g}",
    }


def _in_sight(levels: np.ndarray, bands: Sequence[Band]) -> list[float]:
    """The range of an axis. The band of a thin window is wide, and the whole of it would flatten the line."""
    least, most = levels.min(), levels.max()
    low = min(least, *(np.median(each.low) for each in bands))
    high = max(most, *(np.median(each.high) for each in bands))
    if spread := most - least:
        low, high = max(low, least - spread / 2), min(high, most + spread / 2)
    room = 0.08 * (high - low) or 0.01
    return _short(np.array([low - room, high + room]))


def _short(values: np.ndarray) -> list[float]:
    return [float(f"{value:.4g}") for value in values.tolist()]


def _joined(lines: Iterable[Iterable[object]]) -> list[object]:
    """With a gap after each line."""
    return [each for line in lines for each in (*line, None)]


def _about(version: str, run: Run) -> str:
    windows = f"{count(run.windows, 'window')} of version {_text(version)}"
    return f"<b>{run.verdict}</b>, {windows}<br>{spoken(instant(run.start))} to {spoken(instant(run.end))}"


def _time_axis(span: Span) -> dict[str, Any]:
    return {"type": "date", "range": [_time(instant(time)) for time in span]}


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
