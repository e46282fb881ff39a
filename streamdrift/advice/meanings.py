"""When labels or decisions are words, or scores no probabilities: the `values` settings that would read them."""

import json
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from streamdrift.advice.window_sizes import spelled
from streamdrift.config.paths import overlaps
from streamdrift.files.inputs import Input
from streamdrift.ingest import columns
from streamdrift.ingest.columns import NO, UNREADABLE, YES
from streamdrift.ingest.fields.describing import LIST, OBJECT, kind_of
from streamdrift.ingest.reasons import Reason
from streamdrift.outputs import Notice

_FEW = 8  # distinct values; a field with more holds something else, which may be personal
_CREDIT = 300, 850
_SCALES = (0, 100), _CREDIT, (0, 1000)
_NEGATIVE = re.compile(
    r"(^|[\W_])(no|non|not|neg|negative|ok|good|safe|clean|cleared|normal|benign|false|valid)([\W_]|$)"
    r"|legit|genuine|no[nt]?fraud|^-1$|class_?0$|(^|[^\d.]|\D\.)0$",
    re.IGNORECASE,
)
_POSITIVE = re.compile(r"fraud|launder|chargeback|(^|[\W_])(sar|bad|pos|positive)([\W_]|$)|confirmed", re.IGNORECASE)
_ACTING = re.compile("declin|den[yi]|reject|block|review|alert|hold|held|challeng|step|refer|flag", re.IGNORECASE)


def sounds_negative(word: str) -> bool:
    return bool(_NEGATIVE.search(word))


def sounds_positive(word: str) -> bool:
    return bool(_POSITIVE.search(word)) and not sounds_negative(word)


def notices(source: Input) -> Iterator[Notice]:
    fields, batch = source.settings.fields, source.head.batch
    if source.settings.task == "binary" and batch.label_unreadable.any() and (options := label_options(source)):
        yield Notice("", f"The labels in `{fields.label}` are not 0 and 1. Check this guess. Try: {spelled(options)}")
    if (batch.reason == Reason.BAD_FLAG).any():
        yield Notice("", f"The decisions in `{fields.flagged}` are words. Try: {spelled(flag_options(source))}")
    elif source.settings.values.flagged and (batch.flag == NO).any() and not (batch.flag == YES).any():
        seen = ", ".join(_words(source, fields.flagged))
        yield Notice("", f"None of the first events has a decision in values.flagged. They have: {seen or 'others'}.")


def label_options(source: Input) -> list[str]:
    """The commonest word, unless it sounds otherwise, is the negative one. A word such as `pending` stays unknown."""
    meant = source.settings.values
    words = _words(source, source.settings.fields.label)
    read = dict(zip(words, columns.truths(list(words), meant.positive, meant.negative).tolist(), strict=True))
    guessed = {}
    for word in (word for word in words if read[word] == UNREADABLE):
        if sounds_positive(word):
            guessed[word] = YES
        elif sounds_negative(word) or words[word] > len(source.head.batch) / 2:
            guessed[word] = NO
    if len(left := [word for word in words if (read | guessed)[word] == UNREADABLE]) == 1:
        guessed |= {} if YES in (read | guessed).values() else {left[0]: YES}
    return [
        f"values.{setting}={listed([word for word, own in (read | guessed).items() if own == truth])}"
        for setting, truth in (("positive", YES), ("negative", NO))
        if truth in guessed.values()
    ]


def flag_options(source: Input) -> list[str]:
    """Every decision that sounds like acting, else all but the commonest."""
    words = _words(source, source.settings.fields.flagged)
    acting = list(filter(_ACTING.search, words)) or [word for word, _ in words.most_common()[1:]]
    return [f"values.flagged={listed(acting)}" if acting else "fields.flagged=null"]


def as_flag(source: Input, path: str) -> dict[str, str]:
    """The options, by setting, that would make this field the flag. There are none unless its values suit one."""
    words = list(_words(source, path))
    if words and np.isin(columns.truths(words), (NO, YES)).all():
        return {"fields.flagged": path}
    acting = list(filter(_ACTING.search, words))
    return {"fields.flagged": path, "values.flagged": listed(acting)} if 0 < len(acting) < len(words) else {}


def score_range(scores: np.ndarray, direction: int) -> str:
    """The usual scale that holds these scores. `direction` is negative if the labels show low ones to be risky."""
    for lowest, highest in _SCALES:
        if lowest <= scores.min() and scores.max() <= highest:
            low_is_risky = direction < 0 if direction else (lowest, highest) == _CREDIT
            return f"[{highest},{lowest}]" if low_is_risky else f"[{lowest},{highest}]"
    return "any_reversed" if direction < 0 else "any"


def _words(source: Input, path: str | None) -> Counter[str]:
    """The values of a field in the first records, if they are few and may be shown."""
    if not path or any(overlaps(hidden, path) for hidden in source.settings.guarded_fields.hidden):
        return Counter()
    if (column := source.head.chunk.column(path, source.settings.fields)) is None:
        return Counter()
    cells = Counter(map(columns.spelled, column.tolist() if isinstance(column, np.ndarray) else column))
    words = Counter({word[:60]: count for word, count in sorted(cells.items()) if not columns.is_blank(word)})
    plain = not any(kind_of(word) in (LIST, OBJECT) for word in words)
    return words if plain and len(words) <= _FEW else Counter()


def listed(words: list[str]) -> str:
    return f"[{','.join(word if re.fullmatch(r'-?[A-Za-z0-9_]+', word) else json.dumps(word) for word in words)}]"
