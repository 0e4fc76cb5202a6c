"""What the cells of a table mean: names, numbers and flags, as programs write them and as spreadsheets save them."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from grl_impl.numerics.rationals import LARGEST, Numbers
from grl_impl.problems.arrays import read_number
from grl_impl.problems.number_columns import SURVIVING_DIGITS, column_of_array, column_of_text
from grl_spec.errors import InputError

Kind = Literal["label", "number", "exact", "flag"]

INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"  # "007" is a name
NOUNS = {"label": "name", "number": "number", "exact": "number", "flag": "flag"}
NO_LABEL = ("", "na", "n/a", "nan", "null")
MISSING = (*NO_LABEL, "none")
FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
# What a spreadsheet would take for a formula, a number, a flag or a date, or we for a comment, padding or a gap.
NOT_PLAIN_TEXT = (
    r"(?i)^([-=+@#'.,$€£−＝＋－＠\s\d]|\([$€£]?[\d.,]+\)$|(true|false|na|n/a|nan|null|none|)$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/.,\s]*\d)|\s$"
)


@dataclass(frozen=True)
class Column:
    """A column that a reader wants. Of its name and `aliases`, the first that the file has is taken.

    A `label` comes as Int64 from a batch in which all are integers, and otherwise as String, where integers are
    spelled plainly. A `number` comes as a finite Float64, and a `flag` as Boolean. An `exact` number comes as
    text unless doubles hold its batch, for `Batch.numbers`. An empty cell is null if `may_be_empty`, and otherwise
    an error. So is a label such as NA, unless it `may_be_named_na`.
    """

    name: str
    kind: Kind
    aliases: tuple[str, ...] = ()
    required: bool = True
    may_be_empty: bool = False
    may_be_named_na: bool = False


@dataclass(frozen=True)
class Cells:
    """One column of a batch. `decimal` is None if the mark is unknown, and `doubtful` the marks that may group."""

    column: Column
    place: Callable[[int], str]
    decimal: str | None = "."
    doubtful: str = ","
    verbatim: bool = False  # names are as they stand, in a file that has types

    def read(self, raw: pl.Series) -> pl.Series:
        if raw.dtype in (pl.Categorical, pl.Enum, pl.Null) or raw.dtype.is_decimal():
            raw = raw.cast(pl.String)
        if not (raw.dtype in (pl.String, pl.Boolean) or raw.dtype.is_numeric()):
            raise InputError(f"the column {self.column.name!r:.40} holds {raw.dtype!s:.60}, not names or numbers")
        if raw.dtype == pl.String and self.verbatim and self.column.kind == "label":
            return self._filled(raw, _as_integers_if_all(_without(raw, ("",))))
        if raw.dtype == pl.String:
            raw = raw.str.strip_chars()
        elif raw.dtype == pl.Float64 and self.column.kind in ("number", "exact") and _are_in_range(raw):
            return raw.alias(self.column.name)
        elif raw.dtype.is_float():
            raw = raw.fill_nan(None)
        readers = {"label": self._labels, "number": self._numbers, "exact": self._exact, "flag": self._flags}
        return self._filled(raw, readers[self.column.kind](raw))

    def _filled(self, raw: pl.Series, values: pl.Series) -> pl.Series:
        if values.null_count() and not self.column.may_be_empty:
            row = values.is_null().arg_true()[0]
            self._refuse(raw, values.is_null(), f"is not a {NOUNS[self.column.kind]}" if raw[row] else "")
        return values.alias(self.column.name)

    def _refuse(self, raw: pl.Series, bad: pl.Series, cause: str) -> None:
        for row in bad.arg_true().head(1):
            fault = f"{raw[row]!r:.40} {cause}" if cause else "has no value"
            raise InputError(f"{self.place(row)}: {self.column.name:.40} {fault}")

    def _labels(self, raw: pl.Series) -> pl.Series:
        if raw.dtype.is_numeric():
            integers = raw.cast(pl.Int64, strict=False)
            if integers.null_count() == raw.null_count() and (raw.dtype.is_integer() or (integers == raw).all()):
                return integers
        if (text := _as_integers_if_all(raw.cast(pl.String))).dtype != pl.String:
            return text
        text = _without(text, NO_LABEL if self.column.may_be_empty and not self.column.may_be_named_na else ("",))
        labels = _as_integers_if_all(self._plain_integers(text))
        return unprotected(labels) if labels.dtype == pl.String else labels

    def _plain_integers(self, text: pl.Series) -> pl.Series:
        """3.0 is 3, but 1.000 may be a thousand."""
        like_float = text.str.contains(r"^-?(0|[1-9][0-9]{0,14})[.,][0-9]+([eE][-+]?[0-9]+)?$")
        if not like_float.any():
            return text
        floats = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        marks = {".": ",", ",": "."}.get(self.decimal or "", self.doubtful)
        whole = like_float & (floats == floats.round()) & (floats.abs() < 2**53) & ~text.str.contains(_grouped(marks))
        return floats.cast(pl.Int64, strict=False).cast(pl.String).zip_with(whole.fill_null(False), text)

    def _flags(self, raw: pl.Series) -> pl.Series:
        if raw.dtype == pl.Boolean:
            return raw
        if raw.dtype.is_numeric():
            self._refuse(raw, (raw != 0) & (raw != 1), "must be true or false")
            return raw != 0
        spellings = raw.drop_nulls().unique()
        text = self._plain_integers(_without(spellings, MISSING)).str.to_lowercase()
        flags = text.replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)
        if len(wrong := spellings.filter(flags.is_null() & text.is_not_null())):
            self._refuse(raw, raw.is_in(wrong.implode()), "must be true or false")
        return raw.replace_strict(spellings, flags, default=None, return_dtype=pl.Boolean)

    def _numbers(self, raw: pl.Series) -> pl.Series:
        exact = self._exact(raw)
        floats = exact.cast(pl.Float64, strict=False)
        fractions = (floats.is_null() & exact.is_not_null()).arg_true()
        return floats.scatter(fractions, exact_numbers(exact[fractions]).floats) if len(fractions) else floats

    def _exact(self, raw: pl.Series) -> pl.Series:
        if raw.dtype != pl.String:
            if raw.dtype.is_float():
                self._refuse(raw, raw.cast(pl.Float64).abs() > LARGEST, f"is larger in size than {LARGEST:g}")
            return raw.cast(pl.Int8) if raw.dtype == pl.Boolean else raw
        text, floats = raw, raw.cast(pl.Float64, strict=False)
        is_point = self.decimal == "." or (self.decimal is None and "." not in self.doubtful)
        if not is_point or floats.null_count() > raw.null_count() or floats.is_nan().any():
            text = self._with_a_point(_without(raw, MISSING))
            floats = text.cast(pl.Float64, strict=False)
        lengths = text.str.len_bytes()
        usual = (floats.abs().is_between(1e-300, LARGEST) & (lengths < 100)) | ((floats == 0) & (lengths < 5))
        rows = (text.is_not_null() & ~usual.fill_null(False)).arg_true()
        for row in rows.filter(text[rows].is_first_distinct()):
            read_number(text[row], f"{self.place(row)}: {self.column.name:.40}")
        return text if len(rows) or (lengths > SURVIVING_DIGITS).any() else floats

    def _with_a_point(self, raw: pl.Series) -> pl.Series:
        text = raw.str.replace_all("−", "-", literal=True).str.replace(r"^([-+]?[0-9.,]+)\s*%$", "${1}e-2")
        if self.decimal is None:
            cause = "may have a decimal mark or a thousands separator; say which is the decimal mark with --decimal"
            self._refuse(raw, text.str.contains(_grouped(self.doubtful)), cause)
        groups = {".": ",", ",": "."}.get(self.decimal or "", "") + r"\s'’"
        grouped = text.str.contains(
            rf"^[-+]?[1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+([{self.decimal or '.,'}][0-9]*)?$"
        )
        text = text.str.replace_all(f"[{groups}]", "").zip_with(grouped.fill_null(False), text)
        if self.decimal is not None:
            other = text.str.contains(rf"^[-+]?[0-9]*[{groups[0]}][0-9]")
            self._refuse(raw, other, f"does not have the file's decimal mark, {self.decimal!r} (--decimal)")
        return text.str.replace(r"^([-+]?[0-9]*),([0-9]+([eE][-+]?[0-9]+)?)$", "${1}.${2}")


def read_together(readers: Sequence[Cells], columns: Sequence[pl.Series]) -> list[pl.Series]:
    """Columns of one kind and type, in one pass. If it fails, they are read one by one to find the place."""
    if len(columns) > 1:
        with suppress(InputError):
            values, height = replace(readers[0], place=str).read(pl.concat(columns, rechunk=True)), len(columns[0])
            return [values.slice(i * height, height).alias(reader.column.name) for i, reader in enumerate(readers)]
    return [reader.read(column) for reader, column in zip(readers, columns, strict=True)]


def _are_in_range(floats: pl.Series) -> bool:
    values = floats.to_numpy()  # with NaN for a null, which fails every comparison
    return bool(values.min(initial=0) >= -LARGEST and values.max(initial=0) <= LARGEST)


def _as_integers_if_all(text: pl.Series) -> pl.Series:
    return text.cast(pl.Int64) if text.str.contains(INTEGER).all() else text


def _grouped(marks: str) -> str:
    return rf"^[-+]?[1-9][0-9]{{0,2}}[{marks}][0-9]{{3}}$"


def _without(text: pl.Series, blanks: tuple[str, ...]) -> pl.Series:
    return text.set(text.str.to_lowercase().is_in(blanks).fill_null(False), None)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first of these numbers that shows it. 1,234 does not."""
    for cell in cells:
        found = re.fullmatch(r"[-+−]?[0-9.,\s'’]*([.,])[0-9]+([eE][-+]?[0-9]+|\s*%)?", cell)
        if found and cell.count(found[1]) == 1 and not re.match(_grouped(".,"), cell.lstrip("−")):
            return found[1]
    return None


def exact_numbers(values: pl.Series) -> Numbers:
    """From an `exact` column without nulls, whose cells have been checked already. Doubles are not copied."""
    if values.dtype == pl.Float64:
        return Numbers(values.to_numpy())
    return column_of_text(values, str) if values.dtype == pl.String else column_of_array(values.to_numpy())


def stacked(pieces: Sequence[pl.Series]) -> pl.Series:
    """Pieces of a column, or columns of a kind, end to end."""
    return pl.concat(of_one_type(pieces))


def of_one_type(pieces: Sequence[pl.Series]) -> Sequence[pl.Series]:
    """As text they all keep their meaning."""
    return pieces if len({piece.dtype for piece in pieces}) == 1 else [piece.cast(pl.String) for piece in pieces]


def protected(names: pl.Series) -> pl.Series:
    """An apostrophe in front keeps a name text in a spreadsheet, and one behind keeps its trailing spaces."""
    marked = "'" + names.str.replace(r"[\s']$", "${0}'")
    return marked.zip_with(names.str.contains(NOT_PLAIN_TEXT).fill_null(False), names).alias(names.name)


def unprotected(cells: pl.Series) -> pl.Series:
    return cells.str.replace(r"(?s)^'(.*?)'?$", "${1}") if cells.str.starts_with("'").any() else cells
