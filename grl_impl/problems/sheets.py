"""The one place that opens tables, as delimited text or Parquet, and streams their columns in typed batches.

    sheet = open_sheet(path, [Column("state", "label", ("s",)), Column("reward", "number", required=False)])
    for batch in sheet.batches():  # or, in other processes, sheet.batches(part) for each of sheet.parts(8)
        batch.frame["state"], batch.place(0)

Errors name the line and the cause, and leave the file's name to the caller.
"""

import gzip
import io
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import polars as pl

from grl_impl.problems import delimited
from grl_impl.problems.batches import Batch, Lines, Part, Sheet
from grl_impl.problems.cells import Column, decimal_mark, protected
from grl_impl.problems.delimited import Dialect, Line
from grl_impl.problems.formats.sizes import MOST_BYTES
from grl_impl.problems.headings import best_header
from grl_impl.problems.parquet_sheet import open_parquet
from grl_impl.problems.scanning import is_worth_scanning, scan
from grl_impl.system.files import FileName, drafted, read_bytes
from grl_spec.errors import InputError

__all__ = ["Batch", "Column", "Part", "Sheet", "open_sheet", "write_sheet"]

BATCH_BYTES = 2**22
MOST_COLUMNS = 100_000
PARQUET_SUFFIXES = (".parquet", ".pq")


@dataclass(frozen=True, kw_only=True)
class TextSheet(Sheet):
    dialect: Dialect
    sample: tuple[list[str], ...]  # the first rows
    piped: bytes | None = None  # the text of a pipe or a compressed file, in which one cannot seek

    def parts(self, count: int) -> list[Part]:
        """Takes one pass, to number the lines and to find the breaks that are not within quotes."""
        whole = self.whole
        size = (whole.stop - whole.start) // count + 1
        parts, start, stop, first_line, line = [], whole.start, whole.start, whole.first_line, whole.first_line
        with opened(self.path, self.piped) as file:
            file.seek(start)
            for block in delimited.blocks(file, min(size, BATCH_BYTES // 16), whole.stop):
                stop, line = stop + len(block), line + delimited.count_of("\n", block)
                if stop - start >= size or stop >= whole.stop:
                    parts.append(Part(start, stop, first_line))
                    start, first_line = stop, line
        return parts

    def batches(self, part: Part | None = None) -> Iterator[Batch]:
        part = part or self.whole
        line = part.first_line
        with opened(self.path, self.piped) as file:
            file.seek(part.start)
            for block in delimited.blocks(file, BATCH_BYTES, part.stop):
                batch, count = self.batch_of(block, line)
                line += count
                if len(batch.lines):
                    yield replace(batch, share=(file.tell() - part.start) / (part.stop - part.start))

    @cached_property
    def _marks(self) -> tuple[str | None, str]:
        """The decimal mark, if it is known, and otherwise the marks that may group digits."""
        numeric = [position for position, column in self.columns.items() if column.kind in ("number", "exact")]
        decimal = self.decimal or decimal_mark(row[position] for row in self.sample for position in numeric)
        # Where semicolons part the cells, 1.234 may well be a thousand and more.
        return decimal, ".," if self.dialect.separator == ";" else ","

    def batch_of(self, block: bytes, line: int) -> tuple[Batch, int]:
        """The rows in these whole lines, and how many lines they are."""
        plain = self._scanned(block)
        regular: tuple[pl.DataFrame, Lines] | None = plain, range(line, line + plain.height)
        # What is not ASCII must be checked, also in a column that nobody wants.
        is_checked = plain.width == self.dialect.width or block.isascii()
        if not (0 < plain.width == len(self.columns) and is_checked):
            regular = delimited.read_regular(block, line, self.dialect)
        count = plain.height or delimited.count_of("\n", block)
        if regular:
            raw, lines = regular
            with suppress(InputError):  # read again, to skip what is no row or to quote the cell as it is written
                return self._typed(raw.with_columns(plain), Batch(raw, lines, "line", 1), *self._marks), count
        raw, lines = delimited.read_irregular(block, line, self.dialect)
        return self._typed(raw, Batch(raw, lines, "line", 1), *self._marks), count

    def _scanned(self, block: bytes) -> pl.DataFrame:
        dialect, (decimal, doubtful) = self.dialect, self._marks
        is_plain = dialect.is_regular and dialect.width == len(dialect.header)
        if not (is_plain and is_worth_scanning(len(block), self.whole.stop)):
            return pl.DataFrame()
        point = decimal or ("" if "." in doubtful else ".")
        kinds = {position: column.kind for position, column in self.columns.items()}
        return scan(block, dialect.width, kinds, dialect.separator, "" if point == dialect.separator else point)


def open_sheet(
    path: FileName,
    columns: Sequence[Column],
    *,
    renamed: Mapping[str, str] | None = None,
    decimal: str | None = None,
) -> Sheet:
    """Reads only the head. `renamed` maps our columns to the file's (--columns), and `decimal` is --decimal."""
    head = read_head(path, decimal)
    if isinstance(head, Head):
        header, separator = best_header(head.lines, columns, renamed or {})
        head = head.sheet(header, separator)
    return head.wanting(columns, renamed)


@dataclass(frozen=True)
class Head:
    """The first lines of a text file, before it is known which is the header."""

    path: Path
    lines: list[Line]
    size: int
    decimal: str | None
    piped: bytes | None

    def sheet(self, first: Line, separator: str, *, has_header: bool = True) -> TextSheet:
        header = first._replace(text=first.text.lstrip("# ")).cells(separator) if first.is_comment else None
        header = header or first.cells(separator)
        below = [line for line in self.lines if line.number >= first.number + has_header and not line.is_comment]
        rows = [line.cells(separator) for line in below]
        while header and not header[-1]:
            header.pop()
        _check_width(len(header))
        width = min(max(map(len, [header, *rows])), len(header) + 64)
        is_regular = separator != " " and not first.text.endswith("\r")
        dialect = Dialect(separator, tuple(header), width, first.number, has_header, is_regular)
        whole = Part(first.stop if has_header else first.start, self.size, first.number + has_header)
        sample = tuple(row for row in rows if len(row) >= len(header))
        return TextSheet(
            path=self.path,
            headings=dialect.header,
            whole=whole,
            decimal=self.decimal,
            dialect=dialect,
            sample=sample,
            piped=self.piped,
        )


def read_head(path: FileName, decimal: str | None) -> Head | Sheet:
    """A Parquet file is known by its first bytes, and needs no search for its header."""
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {decimal!r:.40}")
    source = Path(path).absolute()
    piped = _gunzipped(source) if source.suffix.lower() == ".gz" else None if source.is_file() else read_bytes(source)
    with opened(source, piped) as file:
        if file.read(4) != b"PAR1" and source.suffix.lower() not in PARQUET_SUFFIXES:
            file.seek(0)
            return Head(source, delimited.head_of(file), file.seek(0, io.SEEK_END), decimal, piped)
    sheet = open_parquet(source, decimal)
    _check_width(len(sheet.headings))
    return sheet


def _gunzipped(path: Path) -> bytes:
    with opened(path) as file, gzip.open(file) as text:
        try:
            if text.seek(MOST_BYTES + 1) > MOST_BYTES:  # which keeps none of it
                raise InputError(f"holds more than {MOST_BYTES:,} bytes, which is the limit for gzip; unpack it")
            text.seek(0)
            return text.read()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"is not a valid gzip file: {error}") from None


def _check_width(count: int) -> None:
    if not 0 < count <= MOST_COLUMNS:
        raise InputError(f"has {count:,} columns, and the limit is {MOST_COLUMNS:,}" if count else "has no columns")


@contextmanager
def opened(path: Path, piped: bytes | None = None) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") if piped is None else io.BytesIO(piped) as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def write_sheet(
    path: FileName, frame: pl.DataFrame | pl.LazyFrame, *, numbers: Sequence[str] = (), parquet: bool | None = None
) -> None:
    """Whole or not at all; in the form that the suffix says. Text is a name, except in the columns `numbers`."""
    ending, table = Path(path).name.lower(), frame.lazy()
    as_parquet = ending.endswith(PARQUET_SUFFIXES) if parquet is None else parquet
    names = [name for name, kind in table.collect_schema().items() if kind == pl.String and name not in numbers]
    if not as_parquet:
        table = table.with_columns(pl.col(name).map_batches(protected, pl.String) for name in names)
        headings = table.collect_schema().names()
        table = table.rename(dict(zip(headings, protected(pl.Series(headings)), strict=True)))
    with drafted(path) as draft, draft.open("wb") as file:
        if as_parquet:
            table.sink_parquet(file)
        else:
            separator = "\t" if ending.endswith((".tsv", ".tsv.gz")) else ","
            table.sink_csv(file, separator=separator, compression="gzip" if ending.endswith(".gz") else "uncompressed")
