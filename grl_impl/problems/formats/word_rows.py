"""Lines of words, as model checkers write them, parsed in bulk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from grl_impl.numerics.matrices import Array
from grl_impl.numerics.rationals import Numbers
from grl_impl.problems.cells import Kind
from grl_impl.problems.number_columns import column_of_text, refuse_rows
from grl_impl.problems.scanning import is_worth_scanning, scan
from grl_spec.errors import InputError

SPACE = ord(" ")


def word(position: int) -> pl.Expr:
    return pl.col(str(position))


@dataclass(frozen=True)
class WordRows:
    """The first few words of each line that is neither blank nor a comment. `frame` has the line numbers too."""

    frame: pl.DataFrame

    @classmethod
    def of(cls, text: str, width: int, comment: str = "#", first_line: int = 1) -> Self:
        """Of a line with more than `width` words, the rest is dropped."""
        heading = " ".join(map(str, range(width)))
        content = f"{heading}\n{text}\n".encode().replace(b"\t", b" ")
        codes = np.frombuffer(content, np.uint8)
        if (spare := (codes[1:] == SPACE) & (codes[:-1] <= SPACE)).any():  # after another, or at a line's start
            content = codes[np.append(True, ~spare)].tobytes()
        frame = pl.read_csv(
            content,
            separator=" ",
            quote_char=None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        return cls(frame.with_row_index("line", first_line).filter(~word(0).str.starts_with(comment)))

    @classmethod
    def scanned(cls, text: str, kinds: Sequence[Kind], first_line: int) -> Self | None:
        """Much faster, if the text is long and each line has just such numbers. They are then held as numbers."""
        if not is_worth_scanning(len(text), len(text)):
            return None
        content = text.encode()
        if content.endswith(b" ", 0, content.find(b"\n")):  # then every line is likely to
            content = content.replace(b" \n", b"\n")
        frame = scan(content, len(kinds), dict(enumerate(kinds)), " ")
        if frame.width < len(kinds) or any(column.has_nulls() for column in frame):
            return None
        return cls(frame.with_row_index("line", first_line))

    def __len__(self) -> int:
        return self.frame.height

    def where(self, condition: pl.Expr) -> Self:
        return type(self)(self.frame.filter(condition))

    def without_first(self) -> Self:
        return type(self)(self.frame.slice(1))

    def place_of(self, row: int) -> str:
        return f"line {self.frame['line'][row]}"

    def words(self, row: int) -> list[str]:
        if not len(self):
            raise InputError("is empty")
        return [str(text) for text in self.frame.row(row)[1:] if text is not None]

    def column(self, position: int) -> pl.Series:
        return self.frame[str(position)]

    def require(self, condition: pl.Expr, form: str) -> None:
        bad = ~self.frame.select(condition.fill_null(False)).to_series().to_numpy()
        refuse_rows(bad, lambda row: f"{self.place_of(row)}: expected {form}, not {' '.join(self.words(row))!r:.60}")

    def require_words(self, least: int, most: int, form: str) -> None:
        self.require(word(least - 1).is_not_null() & word(most).is_null(), f"'{form}'")

    def indices(self, position: int, kind: str, count: int) -> Array:
        texts = self.column(position)
        values: Array = texts.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
        refuse_rows(
            (values < 0) | (values >= count),
            lambda row: f"{self.place_of(row)}: the {kind} must be from 0 to {count - 1}, not {str(texts[row])!r:.40}",
        )
        return values.astype(np.int64, copy=False)

    def numbers(self, position: int) -> Numbers:
        column = self.column(position)
        if column.dtype == pl.Float64:
            return Numbers(column.to_numpy(), literal=True)
        return column_of_text(column, self.place_of)
