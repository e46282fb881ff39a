"""How a result is displayed in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

from streamdrift.outputs import DriftEvent, Verdict
from streamdrift.times import spoken
from streamdrift.words import count

if TYPE_CHECKING:
    from streamdrift.backtest.result import Result

_ROWS = 20  # of each table


def display(result: "Result", frames: Iterable[str]) -> str:
    warnings = [*result.doubts, *(notice.text for notice in result.notices if notice.warning)]
    models: dict[str, list[Verdict]] = {}
    for window in result.windows:
        models.setdefault(window.model, []).append(window.verdict)
    tally = [(model, *(f"{verdicts.count(each):,}" for each in Verdict)) for model, verdicts in sorted(models.items())]
    incidents = list(map(_incident, result.incidents))
    size = f"{count(result.intake.summarised, 'event')} in {count(len(result.windows), 'window')}"
    parts = [
        f"<p><b>{_text(result.source)}</b>: {size}.</p>",
        *(f"<p><b>Warning:</b> {_text(warning)}</p>" for warning in warnings[:_ROWS]),
        _table(("model", *Verdict), tally),
        _table(("incident since", "resolved", "verdict", "severity", "summary"), incidents),
        "" if incidents else "<p>No incident opened.</p>",
        f"<p>For a data frame, call <code>.frame(name)</code> with one of: {', '.join(frames)}.</p>",
    ]
    # Notebooks would otherwise read text between dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _incident(events: Sequence[DriftEvent]) -> tuple[str, ...]:
    told = [event for event in events if event.type != "resolved"][-1]
    resolved = spoken(events[-1].time) if events[-1].type == "resolved" else "still open"
    return spoken(events[-1].since), resolved, told.verdict, told.severity, told.summary


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{_text(cell)}</{tag}>' for cell in cells) + "</tr>"

    table = f"<table>{line('th', header)}{''.join(line('td', row) for row in rows[:_ROWS])}</table>" if rows else ""
    return table + (f"<p>And {len(rows) - _ROWS:,} more.</p>" if len(rows) > _ROWS else "")


def _text(text: str) -> str:
    return escape(text.encode(errors="replace").decode())
