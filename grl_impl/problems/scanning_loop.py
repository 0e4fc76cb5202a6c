"""The compiled loops behind `scan`. Each reader of a cell returns where it stopped, the cell, and whether it is plain.

The text ends in a line break, at which every reader stops, so none tests for its end.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from grl_impl.numerics.compilation import compile_loop
from grl_impl.numerics.decimals import MOST_DIGITS, converted
from grl_impl.numerics.matrices import Array
from grl_impl.numerics.vector_blocks import borrowed
from grl_impl.numerics.vector_threads import share_rows
from grl_impl.problems.cells import Kind

UNREAD, LABEL, FLAG, NUMBER, EXACT = range(5)
CODES = {"label": LABEL, "flag": FLAG, "number": NUMBER, "exact": EXACT}
GAP = -(2**63)  # an empty label
EXPONENT_DIGITS = 3
MOST_PADDED = 400  # digits, with the leading zeros. The reader of text limits the length of a number.
PIECE_BYTES = 2**18
BYTE_WORK = 4  # in multiply-adds

NEWLINE, RETURN, QUOTE, HASH, MINUS, PLUS, POINT, ZERO, ONE, LETTER_E = b'\n\r"#-+.01e'
LOWER_CASE = 32
TRUE, FALSE = tuple(b"true"), tuple(b"false")

Read = tuple[int, int, bool]


def _byte(text: Array, at: int) -> int:
    """An unsigned index spares Numba its test for a negative one."""
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]


def _digits(text: Array, at: int, value: int) -> tuple[int, int]:
    """`value` with the digits appended, modulo 2⁶⁴. Numba leaves it undefined how signed integers overflow."""
    whole, ten = np.uint64(value), np.uint64(10)
    while np.uint64(_byte(text, at) - ZERO) < ten:
        at, whole = at + 1, ten * whole + np.uint64(_byte(text, at) - ZERO)
    return at, np.int64(whole)  # type: ignore[return-value]


def _label(text: Array, at: int) -> Read:
    is_negative = _byte(text, at) == MINUS
    first = at + is_negative
    stop, value = _digits(text, first, 0)
    if stop == at:
        return stop, GAP, True
    is_padded = _byte(text, first) == ZERO and stop - at > 1
    return stop, -value if is_negative else value, 0 < stop - first < MOST_DIGITS and not is_padded


def _flag(text: Array, at: int, point: int) -> Read:
    first = _byte(text, at)
    if ZERO <= first <= ONE:
        has_tenths = _byte(text, at + 1) == point and _byte(text, at + 2) == ZERO
        return at + 1 + 2 * has_tenths, first - ZERO, True
    if first | LOWER_CASE == TRUE[0]:
        return at + len(TRUE), 1, _spells(text, at, TRUE)
    return at + len(FALSE), 0, _spells(text, at, FALSE)


def _spells(text: Array, at: int, word: tuple[int, ...]) -> bool:
    matched = 0
    while matched < len(word) and _byte(text, at + matched) | LOWER_CASE == word[matched]:
        matched += 1
    return matched == len(word)


def _decimal(text: Array, at: int, point: int, must_be_shortest: bool) -> Read:
    """The cell is the bits of its nearest double."""
    is_negative = _byte(text, at) == MINUS
    first = at + is_negative
    at, digits = _digits(text, first, 0)
    count, exponent, is_plain = at - first, 0, at > first
    if _byte(text, at) == point:
        stop, digits = _digits(text, at + 1, digits)
        at, count, exponent, is_plain = stop, count + stop - at - 1, at + 1 - stop, is_plain and stop > at + 1
    while MOST_DIGITS < count <= MOST_PADDED and (_byte(text, first) == ZERO or _byte(text, first) == point):
        first, count = first + 1, count - (_byte(text, first) == ZERO)
    if _byte(text, at) | LOWER_CASE == LETTER_E:
        sign = _byte(text, at + 1)
        first = at + 1 + (sign == MINUS) + (sign == PLUS)
        at, power = _digits(text, first, 0)
        if not 0 < at - first <= EXPONENT_DIGITS:
            return at, 0, False
        exponent += -power if sign == MINUS else power
    size, is_nearest, is_shortest = converted(digits, exponent)
    is_plain = is_plain and count <= MOST_DIGITS and (is_shortest if must_be_shortest else is_nearest)
    return at, np.float64(-size if is_negative else size).view(np.int64), is_plain  # type: ignore[return-value]


def _past_cell(text: Array, at: int, separator: int) -> int:
    """Or at a quotation mark that does not enclose it."""
    if _byte(text, at) == QUOTE:
        stop = at + 1
        while _byte(text, stop) not in (QUOTE, NEWLINE, RETURN):
            stop += 1
        return stop + 1 if _byte(text, stop) == QUOTE else at
    while _byte(text, at) not in (separator, QUOTE, NEWLINE, RETURN):
        at += 1
    return at


def _scan_rows(text: Array, marks: tuple[int, int], codes: Array, slots: Array, cells: Array, rows: Array) -> bool:
    """Whether the lines are regular. The code of a column that is not plain becomes `UNREAD`."""
    text, codes, slots, cells = borrowed((text, codes, slots, cells))
    (separator, point), at, last = marks, 0, len(codes) - 1
    for row in range(rows[0], rows[1]):
        if _byte(text, at) in (HASH, separator, NEWLINE, RETURN):  # perhaps a comment or an empty row
            return False
        for column in range(last + 1):
            code, stop, cell, is_plain = codes[np.uint64(column)], at, 0, False
            if code == LABEL:
                stop, cell, is_plain = _label(text, at)
            elif code == FLAG:
                stop, cell, is_plain = _flag(text, at, point)
            elif code != UNREAD:
                stop, cell, is_plain = _decimal(text, at, point, code == EXACT)
            if is_plain and _byte(text, stop) in (separator, NEWLINE, RETURN):
                cells[slots[np.uint64(column)], np.uint64(row)] = cell
            else:
                stop = _past_cell(text, at, separator)
                if code != UNREAD:
                    codes[column] = UNREAD
            if column == last and _byte(text, stop) == RETURN:
                stop += 1
            if _byte(text, stop) != (NEWLINE if column == last else separator):
                return False
            at = stop + 1
    return True


def _count_lines(text: Array) -> int:
    """Of a piece, whose count is known to fit 32 bits: that is what lets the sum be vectorised well."""
    count = np.int32(0)
    for at in range(len(text)):
        count = np.int32(count + (text[at] == NEWLINE))
    return count  # type: ignore[return-value]


scan_rows, count_lines = compile_loop(_scan_rows), compile_loop(_count_lines)


def scanned_cells(block: bytes, width: int, kinds: Mapping[int, Kind], separator: str, point: str) -> dict[int, Array]:
    """For each plain column, its cells as 64 bits."""
    pieces = _pieces(block if block.endswith(b"\n") else block + b"\n")
    rows = np.cumsum([0, *map(count_lines, pieces)])
    if rows[-1] * width > len(block) + 1:  # each cell takes a byte, so there is no need to make room for these
        return {}
    codes, slots = np.full((len(pieces), width), UNREAD, np.uint8), np.zeros(width, np.uint64)
    codes[:, list(kinds)], slots[list(kinds)] = [CODES[kind] for kind in kinds.values()], range(len(kinds))
    cells, marks = np.empty((len(kinds), rows[-1]), np.int64), (ord(separator), ord(point) if point else -1)

    def scan_pieces(start: int, stop: int) -> None:
        for piece in range(start, stop):
            if not scan_rows(pieces[piece], marks, codes[piece], slots, cells, rows[piece : piece + 2]):
                codes[piece] = UNREAD

    share_rows(scan_pieces, len(pieces), BYTE_WORK * PIECE_BYTES)
    is_plain = (codes != UNREAD).all(axis=0)
    return {position: column for position, column in zip(kinds, cells, strict=True) if is_plain[position]}


def _pieces(block: bytes) -> list[Array]:
    """Of whole lines."""
    cuts = {block.index(b"\n", start) + 1 for start in range(PIECE_BYTES, len(block), PIECE_BYTES)}
    text = np.frombuffer(block, np.uint8)
    return [text[start:stop] for start, stop in pairwise(sorted({0, *cuts, len(block)}))]
