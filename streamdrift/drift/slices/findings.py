"""The slices and the examples of a window that has drifted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamdrift.baseline.sample.columns import SCORE
from streamdrift.drift.findings import Cause, Findings
from streamdrift.drift.slices.clauses import clauses_on, in_segment, meets, strength, strongest
from streamdrift.drift.slices.search import Rule, Search
from streamdrift.drift.slices.stretch import Stretch
from streamdrift.outputs import MovedFeature, rounded
from streamdrift.outputs.slices import Slice
from streamdrift.windows.summary import Summary

SLICES = 3  # at most, and as many features and segments are searched


def located(
    findings: Findings, stretch: Stretch, summary: Summary, influence: dict[str, float], scale_known: bool
) -> Findings:
    """With their slices and examples. `summary` is that of the latest window."""
    wanted, moved = stretch.fixed.settings.alerts.examples, findings.features
    if stretch.windows and (findings.causes or findings.inputs_since is not None):
        rules = _rules(stretch, moved, findings.causes, influence, scale_known)
        examples = _examples(stretch, rules, moved)[:wanted] if wanted else []
        return replace(findings, slices=[_published(rule, stretch) for rule in rules], examples=examples)
    return replace(findings, examples=_of_busiest_entity(summary)[:wanted]) if wanted and findings.burst else findings


def _rules(
    stretch: Stretch, moved: Sequence[MovedFeature], causes: Sequence[Cause], influence: dict[str, float], scores: bool
) -> list[Rule]:
    """The best first: those about a cause, and then the strongest. `scores` says that their scale is known."""
    search, blamed = Search(stretch, influence), {cause.name for cause in causes if cause.is_feature}
    found = [(name in blamed, search.best(column)) for name, column in _columns(stretch, moved).items()]
    if scores and stretch.fixed.sample.real:
        segments = [cause.name for cause in causes if cause.kind == "segment" and cause.name in stretch.segments]
        found += [(True, search.best(SCORE, (in_segment(name, stretch),))) for name in segments[:SLICES]]
    if scores and any(cause.kind == "scores" for cause in causes):
        found.append((not blamed, search.best(SCORE)))

    # That the scores have moved is known already, so a rule that says no more than that is a last resort.
    ranked = [
        (bool(rule.where) or rule.what.column != SCORE, is_cause, strength(rule.clauses, stretch.whole), rule)
        for is_cause, rule in found
        if rule
    ]
    kept: list[Rule] = []
    for says_more, _, _, rule in sorted(ranked, key=lambda each: each[:-1], reverse=True):
        if (says_more or not kept) and not any(_repeats(rule, earlier) for earlier in kept):
            kept.append(rule)
    return kept[:SLICES]


def _published(rule: Rule, stretch: Stretch) -> Slice:
    share, expected = (rounded(side.share(meets(rule.clauses, side))) for side in stretch.whole)
    return Slice([condition for clause in rule.clauses for condition in clause.conditions], share, expected)


def _examples(stretch: Stretch, rules: Sequence[Rule], moved: Sequence[MovedFeature]) -> list[str]:
    """The latest events of the best slice that has any.

    Without one they are from where the first feature has changed most, or else those with the riskiest scores.
    """
    now, ids = stretch.whole.now, stretch.ids
    candidates = [rule.clauses for rule in rules]
    for column in list(_columns(stretch, moved).values())[:1]:
        if clause := strongest(clauses_on(column, stretch, stretch.whole, fine=True), stretch.whole):
            candidates.append([clause])
    inside = (np.flatnonzero(meets(clauses, now))[::-1] for clauses in candidates)
    rows = next((rows for rows in inside if len(rows)), np.argsort(-stretch.risks, kind="stable"))
    return list(dict.fromkeys(ids[row] for row in rows.tolist() if ids[row]))


def _of_busiest_entity(summary: Summary) -> list[str]:
    sample = summary.sample
    entities, rows = np.unique(sample.entity[sample.entity != 0], return_counts=True)
    own = sample.id[sample.entity == entities[rows.argmax()]].tolist() if len(rows) else []
    return list(dict.fromkeys(summary.id_texts[each] for each in own if each in summary.id_texts))


def _columns(stretch: Stretch, moved: Sequence[MovedFeature]) -> dict[str, int]:
    """No condition says that a value is of another type, and a new field has no column."""
    names = stretch.fixed.features.ranks.names
    wanted = [each.name for each in moved if each.name in names and each.change != "changed_type"]
    return {name: names.index(name) for name in wanted[:SLICES]}


def _repeats(rule: Rule, earlier: Rule) -> bool:
    """Whether an earlier rule is about its feature, and already says all that it does about where."""
    columns = {clause.column for clause in earlier.clauses}
    if rule.what.column == earlier.what.column:
        return set(rule.where) <= set(earlier.where)
    return all(clause.column in columns for clause in rule.clauses)
