"""How a text table writes its numbers and its missing values."""

from dataclasses import dataclass

import polars as pl

from streamdrift.config import FieldSettings
from streamdrift.files.readers.frames import UNREADABLE, as_numbers, columns_of

_NULLS = ["", "NULL", "null", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"]
_NO_NUMBERS = ["NA", "N/A", "n/a", "None", "-"]  # in a column of words, these may be words: NA is Namibia
_LOOKED_AT = 10_000  # values of each column
_NUMERAL = r"^[-+−(]?\p{Sc}?\s?[-−]?[\d.,][\d.,'’\s]*([eE][-+]?\d+)?\s?[%\p{Sc}]?[-)]?$"  # noqa: RUF001


@dataclass(frozen=True)
class Numerals:
    """Settled by the first rows of a file, so that it holds for them all."""

    comma: dict[str, bool]  # for each column of numbers, whether that is its decimal mark
    id: str | None

    @classmethod
    def of(cls, frame: pl.DataFrame, fields: FieldSettings) -> "Numerals":
        """A column that could be read both ways, such as 1.234, goes by the score, else by the other columns."""
        named = (fields.id, fields.label_id, fields.model, fields.version, *fields.segments, fields.entity, UNREADABLE)
        cells = {
            name: s.filter(~s.is_in(_NULLS + _NO_NUMBERS)).head(_LOOKED_AT)
            for name, s in columns_of(frame).items()
            if name not in named
        }
        leads = {name: _lead(s) for name, s in cells.items() if s.str.contains(_NUMERAL).sum() >= len(s) / 2}
        usual = leads.get(fields.score) or sum(leads.values())
        return cls({name: (lead or usual) > 0 for name, lead in leads.items()}, fields.id)

    def plain(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The same cells with nulls for missing values, and numbers as Python spells them."""
        return pl.DataFrame({name: self._plain(name, series) for name, series in columns_of(frame).items()})

    def _plain(self, name: str, series: pl.Series) -> pl.Series:
        numeric = name in self.comma
        if numeric and not self.comma[name] and as_numbers(series) is not None:
            return series
        if (missing := series.is_in(_NULLS + _NO_NUMBERS if numeric else _NULLS)).any():
            series = series.set(missing.fill_null(False), None)
        if name == self.id and series.str.contains_any([".0", ",0"]).any():  # whole numbers with a gap become floats
            return series.str.replace(r"^(\d+)[.,]0$", "$1")
        return _respelled(series, self.comma[name]) if numeric else series


def _lead(series: pl.Series) -> int:
    """By how many values the comma leads the point, among those that cannot be groups of thousands."""
    comma, point = (rf"^[^{mark}]*{mark}(\d{{1,2}}|\d{{4,}})([^\d.,]|$)|^-?0{mark}\d" for mark in (",", r"\."))
    return int(series.str.contains(comma).sum()) - int(series.str.contains(point).sum())


def _respelled(series: pl.Series, comma: bool) -> pl.Series:
    if not series.str.contains(r"[^-\deE]|-$" if comma else r"[^-\deE.]|-$").any():
        return series
    group, mark = (r"[.'’\s]", ",") if comma else (r"[,'’\s]", r"\.")  # noqa: RUF001
    bare = series.str.replace(r"^\((.*)\)$|^(.*)-$", "-$1$2").str.replace("−", "-")  # noqa: RUF001
    bare = bare.str.replace(r"\s?[%\p{Sc}]\s?", "")
    spelled = bare.str.contains(
        rf"^[-+]?(\d*|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})({mark}\d*)?([eE][-+]?\d+)?$"
    )
    bare = bare.str.replace_all(group, "").str.replace(",", ".")
    bare = (bare + "e-2").zip_with(series.str.ends_with("%").fill_null(False), bare)
    return bare.zip_with((spelled & series.str.contains(_NUMERAL)).fill_null(False), series)
