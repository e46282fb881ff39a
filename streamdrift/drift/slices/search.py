"""Finds the rule that best holds a change, in the manner of SliceLine and Slice Finder.

A rule has one clause on what is in alarm, which says what changed, and up to two on other features, which say where.
Each is chosen on one half of the events and must then stand on the other, so that noise names nothing.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamdrift.baseline.sample.columns import SEGMENT
from streamdrift.drift.slices.clauses import (
    Clause,
    clauses_on,
    g_statistic,
    masks,
    meets,
    of_one_value,
    plainness,
    strength,
    strongest,
)
from streamdrift.drift.slices.stretch import Side, Sides, Stretch
from streamdrift.stats.shares import TINY, angle

_CONFIRMED = 3.1  # standard errors on the half that was kept back; chance gets as far once in a thousand tries
_WHERE_CLAUSES = 2
_WHERE_FEATURES = 48  # at most, as the time of a search grows with them
_MOST_TRAFFIC = 0.85  # a clause that more events meet says nothing of where a change is
_SPARSER_OUTSIDE = 3  # times; so a clause that a quarter of the events meet must hold three quarters of the change
_BY_CHANCE = 1.5  # standard errors of the change outside a clause, which are not held against it
_KEPT_STRENGTH = 0.75  # of a rule's, when a clause is added
_CATEGORY = 1.2  # what a category counts for beside a range, as it names a place where a fault may lie
_SECOND_RANGE = 2 / 3  # the most of the events that meet a first clause that a range may keep, to be worth its words
_PRIOR_EVENTS = 2  # for the share of an anchor's usual events that meet a clause, as there may be none


class Rule(NamedTuple):
    """Its events meet all its clauses."""

    where: tuple[Clause, ...]
    what: Clause

    @property
    def clauses(self) -> list[Clause]:
        return [*self.where, self.what]


class _Counts(NamedTuple):
    """Events on one side, with a row for each clause on what changed and a column for each clause on where."""

    hits: np.ndarray  # that meet both
    size: np.ndarray  # that meet the second
    other_hits: np.ndarray  # the same two for those that do not meet the second
    other_size: np.ndarray

    @classmethod
    def of(cls, what: np.ndarray, where: np.ndarray, weights: np.ndarray) -> "_Counts":
        weighted = what * weights
        hits, size = (weighted @ where.T).astype(float), (where @ weights).astype(float)
        all_hits, total = weighted.sum(axis=1, keepdims=True, dtype=float), weights.sum(dtype=float)
        return cls(hits, size, np.maximum(all_hits - hits, 0), np.maximum(total - size, 0))

    @property
    def inside(self) -> np.ndarray:
        """Where no event meets the second, as none of the reference's meets a new value, the rest stand in."""
        return np.where(self.size > 0, np.clip(self.hits / (self.size + TINY), 0, 1), self.outside)

    @property
    def outside(self) -> np.ndarray:
        return np.clip(self.other_hits / (self.other_size + TINY), 0, 1)


class Search:
    """Searches one stretch, for one subject after another."""

    def __init__(self, stretch: Stretch, influence: dict[str, float]) -> None:
        self._stretch, self._influence = stretch, influence
        self._choose, self._confirm = stretch.halves

    def best(self, column: int, within: tuple[Clause, ...] = ()) -> Rule | None:
        """The longest rule about this column that is confirmed. It begins with the clauses `within`."""
        anchors = clauses_on(column, self._stretch, self._choose, fine=True)
        first = strongest(anchors, _only(within, self._choose))
        if not first:
            return None
        rule = Rule(within, first)
        found = rule if self._has_changed(rule) else None
        while len(rule.where) < _WHERE_CLAUSES and (longer := self._narrower(rule, anchors)):
            rule = found = longer
        return found

    def _has_changed(self, rule: Rule) -> bool:
        """On the half that was kept back, and in the same direction, both within `where` and among all events."""
        halves = [self._choose, self._confirm]
        within = [_only(rule.where, half) for half in halves]
        if not all(each.normal.weights.any() for each in within):  # a new value has no normal of its own
            within = halves
        directions = {_change(rule.clauses, each) > 0 for each in (*halves, *within)}
        return len(directions) == 1 and all(
            strength(rule.clauses, each[1]) >= _CONFIRMED**2 for each in (halves, within)
        )

    def _narrower(self, rule: Rule, anchors: Sequence[Clause]) -> Rule | None:
        """With one more clause, which holds nearly all of the change and little of the traffic."""
        clauses, met = self._where
        if not clauses:
            return None
        now, normal = (
            _Counts.of(masks(anchors, side), own, side.weights * meets(rule.where, side))
            for side, own in zip(self._choose, met, strict=True)
        )
        size, usual_size = (side.weights.sum(dtype=float) + TINY for side in self._choose)
        used = {clause.conditions[0].feature for clause in rule.clauses}
        eligible = _holds_the_change(now, normal) & [each.conditions[0].feature not in used for each in clauses]
        one_value = of_one_value(clauses)
        if rule.where:
            eligible &= one_value | (now.size <= _SECOND_RANGE * (now.size + now.other_size))
        at, beside = np.nonzero(eligible)
        hits, usual_hits = now.hits[at, beside], normal.hits[at, beside]
        among_all = g_statistic(hits, size, usual_hits, usual_size)
        # Of two clauses that hold the same events, the narrower shows the larger change within it.
        weighed = among_all + g_statistic(hits, now.size[beside], usual_hits, normal.size[beside])
        weighed *= plainness(of_one_value(anchors)[at], now.inside[at, beside], normal.inside[at, beside])
        weighed *= np.where(one_value[beside], _CATEGORY, 1)
        weighed *= among_all >= _KEPT_STRENGTH * strength(rule.clauses, self._choose)
        if not weighed.any():
            return None
        best = int(weighed.argmax())
        longer = Rule((*rule.where, clauses[beside[best]]), anchors[int(at[best])])
        return longer if self._has_changed(longer) and self._lies_there(longer) else None

    def _lies_there(self, rule: Rule) -> bool:
        """Whether the half that was kept back has a larger change inside the last clause than outside it.

        This is the test of an interaction between two values of Cohen's h.
        """
        now, normal = _last_clause(rule, self._confirm)
        inside, outside = angle(now.inside) - angle(normal.inside), angle(now.outside) - angle(normal.outside)
        sizes = now.size, now.other_size, normal.size if normal.size.any() else normal.other_size, normal.other_size
        variance = sum(1 / (size + TINY) for size in sizes)
        z = np.sign(inside) * (inside - outside) / np.sqrt(variance)
        return bool(z.item() >= _CONFIRMED and _holds_the_change(*_last_clause(rule, self._stretch.whole)).item())

    @cached_property
    def _where(self) -> tuple[list[Clause], list[np.ndarray]]:
        """The clauses that may say where, and which events of each side meet them.

        A feature of context is left out, as it would tell any window apart. Categories come first.
        """
        fixed, features = self._stretch.fixed, self._stretch.features
        usable = [at for at, each in enumerate(features) if each.name not in fixed.excluded and not fixed.context[at]]
        usable.sort(key=lambda at: (not len(features[at].familiar), -self._influence[features[at].name]))
        columns = usable[:_WHERE_FEATURES]
        if not {features[at].name for at in columns}.intersection(fixed.segment_fields[:1]):
            columns.append(SEGMENT)
        columns = columns if fixed.sample.real else []
        clauses = [each for column in columns for each in clauses_on(column, self._stretch, self._choose, fine=False)]
        return clauses, [masks(clauses, side).astype(np.float32) for side in self._choose]


def _holds_the_change(now: _Counts, normal: _Counts) -> np.ndarray:
    """The change is taken within the clause and within the rest, so a new mix of the two is none."""
    inside = now.size * (now.inside - normal.inside)
    outside = now.other_size * (now.outside - normal.outside)
    pooled = np.clip((now.other_hits + normal.other_hits) / (now.other_size + normal.other_size + TINY), 0, 1)
    error = np.sqrt(pooled * (1 - pooled) * now.other_size * (1 + now.other_size / (normal.other_size + 1)))
    missed = np.maximum(np.sign(inside) * outside - _BY_CHANCE * error, 0)
    # A clause that the anchor all but implies, as a high score implies a high amount, holds any change of it.
    traffic = normal.size / (normal.size + normal.other_size + TINY)
    of_anchor = (normal.hits + _PRIOR_EVENTS * traffic) / (normal.hits + normal.other_hits + _PRIOR_EVENTS)
    usual = np.maximum(traffic, of_anchor)
    holds = _SPARSER_OUTSIDE * missed <= (1 - usual) * (np.abs(inside) + missed)
    return holds & (usual <= _MOST_TRAFFIC) & (inside != 0)


def _only(clauses: Sequence[Clause], sides: Sides) -> Sides:
    if not clauses:
        return sides
    return Sides(*(Side(side.columns, side.weights * meets(clauses, side)) for side in sides))


def _last_clause(rule: Rule, sides: Sides) -> tuple[_Counts, _Counts]:
    """Among the events that meet its other clauses on where."""
    now, normal = (
        _Counts.of(masks([rule.what], side), masks(rule.where[-1:], side), side.weights)
        for side in _only(rule.where[:-1], sides)
    )
    return now, normal


def _change(clauses: Sequence[Clause], sides: Sides) -> float:
    now, normal = (side.share(meets(clauses, side)) for side in sides)
    return now - normal
