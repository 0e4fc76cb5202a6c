"""Delimited text, in blocks of whole lines: by Polars where a block is regular, and line by line where it is not."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from grl_impl.numerics.matrices import Array
from grl_spec.errors import InputError

SEPARATORS = ";\t,| "
HEAD_BYTES = 2**17
HEAD_LINES = 1000
LONGEST_LINE = 2**24  # bytes


class Line(NamedTuple):
    number: int
    start: int  # in bytes
    stop: int
    text: str

    @property
    def is_comment(self) -> bool:
        return self.text.startswith("#")

    def cells(self, separator: str) -> list[str]:
        if separator != " " and '"' not in self.text:
            return [cell.strip() for cell in self.text.split(separator)]
        try:
            return [cell.strip() for cell in next(csv.reader([self.text], delimiter=separator, skipinitialspace=True))]
        except csv.Error:
            return [self.text]


@dataclass(frozen=True)
class Dialect:
    """`header` has a cell for each column. Rows may run on to `width` cells, if the rest are empty."""

    separator: str
    header: tuple[str, ...]
    width: int
    header_line: int
    has_header: bool = True
    is_regular: bool = True


def head_of(file: BinaryIO) -> list[Line]:
    """The first lines that hold anything."""
    head = file.read(HEAD_BYTES) + _rest_of_line(file)
    start = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    lines: list[Line] = []
    for number, raw in enumerate(head[start:].splitlines(keepends=True), 1):
        text = _decoded(raw, number)
        if text.strip(SEPARATORS + '"\r\n'):
            lines.append(Line(number, start, start + len(raw), text))
        start += len(raw)
        if len(lines) == HEAD_LINES:
            break
    if not lines:
        raise InputError("is empty")
    return lines


def blocks(file: BinaryIO, size: int, stop: int) -> Iterator[bytes]:
    """From the present position. None ends inside a quoted cell."""
    while (start := file.tell()) < stop:
        file.seek(min(start + size, stop))
        length = min(file.tell() + len(_rest_of_line(file)), stop) - start  # found first, so that nothing is copied
        file.seek(start)
        if not (block := file.read(length)):
            return
        if b'"' in block and count_of('"', block) % 2:
            block += _rest_of_quote(file, stop)
        yield block


def count_of(character: str, block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _rest_of_line(file: BinaryIO) -> bytes:
    rest = file.readline(LONGEST_LINE)
    if len(rest) == LONGEST_LINE:
        raise InputError(f"has a line of more than {LONGEST_LINE:,} bytes, which is over the limit")
    return rest


def _rest_of_quote(file: BinaryIO, stop: int) -> bytes:
    """Nothing, if no line closes it soon: then it was a stray mark, as in 5"."""
    start, lines = file.tell(), []
    while file.tell() < min(stop, start + csv.field_size_limit()) and (line := _rest_of_line(file)):
        lines.append(line)
        if line.count(b'"') % 2:
            return b"".join(lines)
    file.seek(start)
    return b""


def read_regular(block: bytes, first_line: int, dialect: Dialect) -> tuple[pl.DataFrame, Array] | None:
    """The rows, as text, and their lines. None unless each line is one row."""
    separator, used = dialect.separator, len(dialect.header)
    has_comments = b"#" in block and (block.startswith(b"#") or b"\n#" in block)
    if not dialect.is_regular or has_comments or (b'"' in block and not _is_well_quoted(block, separator)):
        return None
    schema = dict.fromkeys(map(str, range(dialect.width)), pl.String)
    try:
        # Under a header of ours, the first row neither sets the width nor passes for the mark of a compressed file.
        text = separator.join(schema).encode() + b"\n" + block
        frame = pl.read_csv(text, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if b'"' in block and frame.height != count_of("\n", block) + (not block.endswith(b"\n")):
        return None
    if any(series.count() for series in frame.get_columns()[used:]):
        return None
    lines = np.arange(first_line, first_line + frame.height)
    if frame.to_series(used - 1).null_count():  # from empty rows, empty cells or short rows
        filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        if count_of(separator, block) not in (rows * (dialect.width - 1) for rows in (filled.sum(), frame.height)):
            return None
        frame, lines = frame.filter(filled), lines[filled.to_numpy()]
    return frame, lines


def _is_well_quoted(block: bytes, separator: str) -> bool:
    """Whether quotes enclose whole cells. Polars leaves it undefined what it does with any others."""
    text = np.frombuffer(b"\n" + block + b"\n", np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    outside = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{separator}"\r\n'.encode())).all())


def read_irregular(block: bytes, first_line: int, dialect: Dialect) -> tuple[pl.DataFrame, Array]:
    """Every cell as text, without comments, empty rows and repeats of the header."""
    rows, lines, used = [], [], len(dialect.header)
    for line, cells in _records(_decoded(block, first_line), first_line, dialect):
        if not any(cells) or (dialect.has_header and tuple(cells[:used]) == dialect.header):
            continue
        if len(cells) < used or any(cells[used:]):
            hint = "; a decimal comma needs quotes, or semicolons between cells" if len(cells) > used else ""
            raise InputError(
                f"line {line} has {len(cells)} cells, but line {dialect.header_line} has {used}"
                + hint * (dialect.separator == ",")
            )
        rows.append(cells[:used])
        lines.append(line)
    schema = dict.fromkeys(map(str, range(used)), pl.String)
    return pl.DataFrame(rows, schema=schema, orient="row"), np.array(lines, dtype=np.int64)


def _records(text: str, first_line: int, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    raw = io.StringIO(text, newline="").readlines()
    done = 0

    def without_comments() -> Iterator[str]:
        for position, line in enumerate(raw):
            starts_record = position == done
            if starts_record and line.startswith("#"):
                _check_comment(Line(first_line + position, 0, 0, line), dialect)
                line = "\n"
            yield line
        if done < len(raw):
            raise csv.Error("a quotation mark is never closed")

    reader = csv.reader(without_comments(), delimiter=dialect.separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield first_line + done, [cell.strip() for cell in cells]
            done = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {first_line + done}: {error}") from None


def _check_comment(line: Line, dialect: Dialect) -> None:
    could_be_row = re.match(r"#[^\s#]", line.text) and sum(map(bool, line.cells(dialect.separator))) > 1
    if dialect.has_header and could_be_row and len(line.cells(dialect.separator)) == dialect.width:
        raise InputError(
            f"line {line.number} may be a row or a comment: put {line.cells(dialect.separator)[0]!r:.40} in quotes, "
            "or a space after the #"
        )


def _decoded(raw: bytes, first_line: int) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        line = first_line + raw.count(b"\n", 0, error.start)
        raise InputError(f"is not a table in UTF-8 text: see line {line}; save it as CSV UTF-8") from None
