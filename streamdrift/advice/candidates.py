"""Which of an input's fields could play each role, going by its first records."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from streamdrift.advice import meanings
from streamdrift.config import FieldSettings
from streamdrift.config.paths import overlaps, splits, within
from streamdrift.files.inputs import Input
from streamdrift.files.label_files import LABEL_NAME, TIME_NAME
from streamdrift.files.readers import dates
from streamdrift.ingest.columns import NO, YES, Column, is_blank, numbers, truths
from streamdrift.ingest.fields.describing import LIST, OBJECT, kind_of
from streamdrift.ingest.fields.selection import named_paths
from streamdrift.ingest.instants import instants
from streamdrift.times import YEAR

_TRIED = 300  # records on which each field is tried
_TRIED_WITH_LABELS = 3000  # positives are rare, so it takes more to see which way a score runs
_FIELDS = 200  # that are tried for a role, those with likely names first
_CHANCE = 0.01  # the p-value below which labels say which way a field runs
_SCORE_NAME = re.compile("score|prob|pred|risk|logit|^p(_|$)", re.IGNORECASE)
_AMOUNT_NAME = re.compile("amount|(^|[._ ])amt($|_)", re.IGNORECASE)
# These are whole names, since `customer_id`, `ip_blocked` and `device_model` are features.
_ROLE_NAMES = {
    "id": "(trans|transaction|transfer|txn|tx|payment|event|order|auth)(id|ref|reference|uuid|no|number)",
    "flagged": "(is|was)?(flagged|blocked|declined|denied|rejected|alerted|held)|(final|model)?decision",
    "model": "(model|mdl)(name|nm|id)",
    "version": "(model|mdl)(version|vers?)",
}


class Candidates:
    """Each method lists paths, the likeliest first. Given `outer`, it looks only within that field."""

    def __init__(self, source: Input, outer: str | None = None) -> None:
        self._source, self._fields, self._outer = source, source.settings.fields, outer
        rows = source.head.rows
        if outer:  # a path that leads into it opens it, even if it is JSON in a text
            rows = source.head.chunk[:_TRIED].rows(rows.fields.model_copy(update={"time": f"{outer}.0"}))
        self.paths = [
            path
            for path in rows.seen()
            if (not outer or (within(path, outer) and path != outer))
            and not any(overlaps(hidden, path) for hidden in rows.fields.exclude)
        ]

    def scores(self) -> list[str]:
        """Probabilities and, where the name says so, numbers on any other scale."""
        probabilities, others = [], []
        for path, column in self._columns(likely=_SCORE_NAME):
            values = numbers(column)
            if np.isfinite(values).all() and not np.isin(values, (0, 1)).all():
                if values.min() >= 0 and values.max() <= 1:
                    probabilities.append(path)
                elif _SCORE_NAME.search(path) and not TIME_NAME.search(path) and len(np.unique(values)) > 2:
                    others.append(path)
        return sorted(
            self._of_the_positive_class(probabilities) + others, key=lambda path: not _SCORE_NAME.search(path)
        )

    def times(self) -> list[str]:
        """Numbers can be anything, so they pass for times only if they are recent and are named like times."""
        found = []
        for path, column in self._columns(likely=TIME_NAME):
            read, worded = instants(column, "UTC"), isinstance(column, list) and np.isinf(numbers(column)).all()
            if worded or (isinstance(column, np.ndarray) and column.dtype.kind in "Mm"):
                if (read > -100 * YEAR).all() or (worded and dates.candidates(dates.examples(column), path)):
                    found.append(path)
            elif TIME_NAME.search(path) and ((read > 20 * YEAR) & (read < 130 * YEAR)).all():
                found.append(path)
        return sorted(found, key=lambda path: path == self._fields.label_time)

    def labels(self) -> list[str]:
        named = named_paths(self._fields)
        columns = self._columns(lambda path: path not in named and bool(self._outer or LABEL_NAME.search(path)))
        return [path for path, column in columns if np.isin(truths(column), (NO, YES)).all()]

    def amounts(self) -> list[str]:
        return [path for path, column in self._columns(_AMOUNT_NAME.search) if np.isfinite(numbers(column)).all()]

    def named_for(self, role: str) -> list[str]:
        """Fields whose names say that they are the id, the flag, the model or the version."""

        def is_named(path: str) -> bool:
            return bool(re.fullmatch(_ROLE_NAMES[role], re.sub("[ _-]", "", path), re.IGNORECASE))

        return [path for path, _ in self._columns(is_named)]

    def beside(self, score: str, role: str) -> list[str]:
        """Fields with the role's usual name in an object that the score is also in, such as an envelope's."""
        usual = getattr(FieldSettings(), role)
        return [f"{outer}.{usual}" for outer, _ in splits(score)[::-1] if f"{outer}.{usual}" in self.paths]

    def direction(self, path: str) -> int:
        """1 if the labels show that high values are the risky ones, -1 if low ones are, and 0 if they do not say."""
        from scipy.stats import mannwhitneyu  # slow to import, and needed only for advice on an odd score

        values, label = self.numbers(path), self._source.head.batch.label[:_TRIED_WITH_LABELS]
        yes, no = (values[(label == truth) & np.isfinite(values)] for truth in (YES, NO))
        if not len(yes) or not len(no) or not (test := mannwhitneyu(yes, no)).pvalue < _CHANCE:
            return 0
        return 1 if test.statistic > len(yes) * len(no) / 2 else -1

    def numbers(self, path: str) -> np.ndarray:
        head = self._source.head.chunk[:_TRIED_WITH_LABELS]
        return np.full(len(head), np.nan) if (column := head.column(path, self._fields)) is None else numbers(column)

    def _of_the_positive_class(self, paths: list[str]) -> list[str]:
        """Leaves out the negative class, as told by the labels, else by the names, else by being the likelier one."""
        values = {path: self.numbers(path) for path in paths[:10]}

        def is_negative(path: str) -> bool:
            if direction := self.direction(path):
                return direction < 0
            own = values[path]
            paired = any(np.nanmax(abs(own + other - 1), initial=0) < 0.01 for other in values.values())
            if (meanings.sounds_negative(path) and (paired or not path.endswith("0"))) or meanings.sounds_positive(
                path
            ):
                return meanings.sounds_negative(path)
            return paired and not path.endswith(".1") and bool(np.nanmean(own) > 0.5)

        return [path for path in values if not is_negative(path)]

    def _columns(
        self, wanted: Callable[[str], object] = bool, likely: re.Pattern[str] = LABEL_NAME
    ) -> Iterator[tuple[str, Column]]:
        """Each field of the first records that most of them have, without its gaps."""
        head = self._source.head.chunk[:_TRIED]
        for path in sorted(filter(wanted, self.paths), key=lambda path: not likely.search(path))[:_FIELDS]:
            if (column := head.column(path, self._fields)) is None:
                continue
            filled = [at for at, cell in enumerate(column) if not is_blank(cell)]
            if len(filled) > len(head) / 2 and kind_of(column[filled[0]]) not in (LIST, OBJECT):
                yield path, [column[at] for at in filled] if isinstance(column, list) else column[filled]
