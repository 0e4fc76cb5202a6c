"""What a table offers, whatever holds it: its headings, its parts, and typed batches of its rows."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from grl_impl.numerics.matrices import Array
from grl_impl.numerics.rationals import Numbers
from grl_impl.problems.cells import Cells, Column, exact_numbers, read_together, stacked
from grl_impl.problems.headings import positions_of
from grl_impl.system.progress import task
from grl_spec.errors import InputError

FEW_COLUMNS = 16
SPARE_ROOM = 1.25  # of the rows that the file is expected to have

Lines = Array | range


@dataclass(frozen=True)
class Part:
    """Whole rows: a range of bytes of a text file, or of rows of a Parquet file."""

    start: int
    stop: int
    first_line: int


@dataclass(frozen=True)
class Batch:
    """`frame` has the wanted columns that the file has, under our names. It is never empty."""

    frame: pl.DataFrame
    lines: Lines
    unit: str
    share: float  # of the part, read so far

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def numbers(self, *names: str) -> Numbers:
        """These `exact` columns, end to end. What a text file has is literal, even where it came as a double."""
        numbers = exact_numbers(stacked([self.frame[name] for name in names]))
        return replace(numbers, literal=True) if self.unit == "line" else numbers


@dataclass(frozen=True, kw_only=True)
class Sheet(ABC):
    """A table whose head has been read. It holds no open file, so it can be sent to another process."""

    path: Path
    headings: tuple[str, ...]  # as the file has them
    whole: Part
    decimal: str | None
    stated_rows: int = 0  # if the head says
    typed_as_text: tuple[bool, ...] = ()  # for each column, if the head says
    columns: Mapping[int, Column] = field(default_factory=dict)  # by position

    @property
    def found(self) -> dict[str, str]:
        """The file's heading for each wanted column that it has."""
        return {column.name: self.headings[position] for position, column in self.columns.items()}

    @property
    def unused(self) -> list[str]:
        return [heading for at, heading in enumerate(self.headings) if heading and at not in self.columns]

    def wanting(self, columns: Sequence[Column], renamed: Mapping[str, str] | None = None) -> Self:
        """The same table with these columns wanted instead, for those that depend on its headings."""
        return replace(self, columns=positions_of(columns, renamed or {}, self.headings))

    @abstractmethod
    def parts(self, count: int) -> list[Part]:
        """At most so many, in order, which together hold every row once."""

    @abstractmethod
    def batches(self, part: Part | None = None) -> Iterator[Batch]: ...

    def gathered(self, most_rows: int) -> Batch:
        """Every row at once. Labels are text throughout, unless all are integers."""
        piles, lines, rows, unit = defaultdict[str, _Pile](_Pile), list[Lines](), 0, ""
        with task(f"Reading {self.path.name}") as report:
            for batch in _read_ahead(self.batches()) if self.stated_rows <= most_rows else ():
                if (rows := rows + len(batch.lines)) > most_rows:
                    break
                if batch.share == 1 and not lines:
                    return batch
                for column in batch.frame:
                    piles[column.name].add(column, min(int(rows / batch.share * SPARE_ROOM), most_rows))
                lines.append(batch.lines)
                unit = batch.unit
                report(batch.share)
        if max(rows, self.stated_rows) > most_rows:
            raise InputError(f"has more than {most_rows:,} rows, which is the limit")
        if not rows:
            raise InputError("has no rows")
        span = range(lines[0][0], lines[-1][-1] + 1)
        frame = pl.DataFrame({name: pile.whole() for name, pile in piles.items()})
        return Batch(frame, span if len(span) == rows else np.concatenate(list(map(as_array, lines))), unit, 1)

    def _typed(
        self, raw: pl.DataFrame, batch: Batch, decimal: str | None, doubtful: str = ",", *, verbatim: bool = False
    ) -> Batch:
        """Columns of numbers are read end to end, so that a wide table costs no more than a long one."""
        typed: dict[int, pl.Series] = {}
        alike: dict[object, list[int]] = {}
        for at, column in self.columns.items():
            is_wide = len(self.columns) > FEW_COLUMNS and column.kind != "label"
            alike.setdefault((column.kind, column.may_be_empty, raw[str(at)].dtype) if is_wide else at, []).append(at)
        for group in alike.values():
            readers = [Cells(self.columns[at], batch.place, decimal, doubtful, verbatim) for at in group]
            values = read_together(readers, [raw[str(at)] for at in group])
            typed.update(zip(group, values, strict=True))
        return replace(batch, frame=pl.DataFrame([typed[at] for at in self.columns]))


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Each but the first is read in another thread, while the one before is put away."""
    batch = next(batches, None)
    with ThreadPoolExecutor(1) as reader:
        while batch is not None:
            following = reader.submit(next, batches, None) if batch.share < 1 else None
            yield batch
            batch = following.result() if following else None


def as_array(lines: Lines) -> Array:
    return np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines


class _Pile:
    """The pieces of a column. Plain numbers are copied into one array as they come, so that no batch is kept."""

    def __init__(self) -> None:
        self._numbers: Array = np.empty(0)
        self._count, self._others = 0, list[pl.Series]()

    def add(self, piece: pl.Series, expected_rows: int) -> None:
        is_plain = not self._others and piece.dtype in (pl.Int64, pl.Float64) and not piece.has_nulls()
        values, stop = piece.to_numpy() if is_plain else None, self._count + len(piece)
        if values is None or (self._count and values.dtype != self._numbers.dtype):
            self._others.append(piece)
            return
        if stop > len(self._numbers):  # pages that are never written take no memory
            earlier, self._numbers = self._numbers[: self._count], np.empty(expected_rows, values.dtype)
            self._numbers[: self._count] = earlier
        self._numbers[self._count : stop], self._count = values, stop

    def whole(self) -> pl.Series:
        return stacked([pl.Series(self._numbers[: self._count])] * bool(self._count) + self._others)
