"""Columns of exact numbers. Python touches only the entries that a double cannot stand for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import fmpq
from scipy import sparse

from grl_impl.numerics.matrices import Array, Mask
from grl_impl.numerics.rationals import LARGEST, Numbers, nearest_float, rational
from grl_impl.problems.arrays import read_number
from grl_spec.errors import InputError

if TYPE_CHECKING:
    import polars

PlaceOf = Callable[[int], str]

SURVIVING_DIGITS = 15  # a decimal this short is the shortest decimal of its double
MOST_NAMED = 5
LONGEST_STEP = 61  # a prime, so that a sample does not keep time with the actions


def refuse_rows(bad: Mask, fault_in: Callable[[int], str], remedy: str = "") -> None:
    """Raises, if any row is bad, with the faults of the first few and a count of the rest."""
    rows = np.flatnonzero(bad)
    if rows.size:
        rest = f"; and {rows.size - MOST_NAMED} more" if rows.size > MOST_NAMED else ""
        raise InputError("; ".join(map(fault_in, rows[:MOST_NAMED].tolist())) + rest + remedy)


def occurring(positions: Array, count: int) -> Mask:
    """Which of 0 to `count` − 1 are among these. Usually all are, which a sample of the rows often shows."""
    occurs = np.zeros(count, bool)
    for step in (min(len(positions) // (2 * count), LONGEST_STEP) or 1, 1):
        occurs[positions[::step]] = True
        if step == 1 or occurs.all():
            break
    return occurs


def column_of_values(values: Sequence[Any], place_of: PlaceOf) -> Numbers:
    """From Python numbers, or the text of numbers, each meaning exactly what it says."""
    nearest: dict[tuple[type, str], float] = {}
    floats = np.empty(len(values))
    for row, value in enumerate(values):
        if type(value) is float and abs(value) <= LARGEST:
            floats[row] = value
            continue
        key = type(value), repr(value) if not isinstance(value, int) else hex(value)
        if key not in nearest:
            nearest[key] = nearest_float(read_number(value, place_of(row)))
        floats[row] = nearest[key]
    plain = set(map(type, values)) <= {int, float} and np.abs(floats).max(initial=0) < 2**53
    return Numbers(floats, None if plain else np.fromiter(values, object, len(values)), literal=True)


def column_of_text(texts: "polars.Series", place_of: PlaceOf) -> Numbers:
    """From decimals and fractions as a file has them. A missing cell is an error."""
    import polars as pl

    texts = texts.fill_null("")
    parsed = texts.cast(pl.Float64, strict=False)
    floats = parsed.to_numpy(writable=True)
    ordinary = (np.abs(floats) > 1e-300) & (np.abs(floats) <= LARGEST)
    if (zero := floats == 0).any():
        ordinary[zero] = texts.filter(zero).str.contains(r"^[-+]?[0.]+([eE][-+]?\d{1,3})?$").to_numpy()
    shortest = ordinary & (texts.str.len_bytes() <= SURVIVING_DIGITS).to_numpy()
    if (long := ordinary & ~shortest).any():
        shortest[long] = _have_same_digits(parsed.filter(long).cast(pl.String), texts.filter(long))
    if shortest.all():
        return Numbers(floats, literal=True)
    unusual = pl.DataFrame({"text": texts}).with_row_index().filter(~ordinary)
    for text, rows in unusual.group_by("text", maintain_order=True).agg("index").iter_rows():
        floats[rows] = nearest_float(read_number(text, place_of(rows[0])))
    written = floats.astype(object)
    written[~shortest] = texts.filter(~shortest).to_numpy()
    return Numbers(floats, written, literal=True)


def _have_same_digits(left: "polars.Series", right: "polars.Series") -> Mask:
    """Two decimals with one double and the same significant digits are equal, however they are spelt."""
    same: Mask = (left == right).to_numpy(writable=True)
    ours, theirs = (
        texts.filter(~same).str.replace("[eE].*", "").str.replace(".", "", literal=True).str.strip_chars("+-0")
        for texts in (left, right)
    )
    same[~same] = (ours == theirs).to_numpy()
    return same


def column_of_array(array: Array) -> Numbers:
    """From real numbers of any type and shape. A narrow float means its own shortest decimal: float32 0.1 is 1/10."""
    if array.dtype.kind == "f" and array.dtype.itemsize < 8:
        floats, nonzero = np.zeros(array.shape), array != 0
        distinct, codes = np.unique(array[nonzero], return_inverse=True)
        floats[nonzero] = distinct.astype(str).astype(float)[codes]
        return Numbers(floats, precision=float(np.finfo(array.dtype).eps))
    floats = array.astype(float)
    too_long = array.dtype.kind in "iu" and np.abs(floats).max(initial=0) >= 2**53
    return Numbers(floats, array.astype(object) if too_long else None)


def taken(column: Numbers, rows: Array) -> Numbers:
    """The entries at these positions, or where this mask is true."""
    return replace(column, floats=column.floats[rows], written=None if column.written is None else column.written[rows])


def exact_entries(column: Numbers, rows: Array) -> list[fmpq]:
    entries = (column.floats if column.written is None else column.written)[rows].tolist()
    known = {entry: rational(entry) for entry in {entry for entry in entries if type(entry) in (float, str)}}
    return [known[entry] if type(entry) in (float, str) else rational(entry) for entry in entries]


def with_entries(column: Numbers, rows: Array, values: Sequence[fmpq]) -> Numbers:
    """A copy with these exact values in these rows."""
    if not len(rows):
        return column
    # A product of tiny inputs may underflow, and only a zero may have 0.0 as its double.
    nearest = Numbers(np.array([nearest_float(value) or 5e-324 * ((value > 0) - (value < 0)) for value in values]))
    if column.written is None and exact_entries(nearest, np.arange(len(rows))) == list(values):
        return with_numbers(column, rows, nearest)
    return with_numbers(column, rows, replace(nearest, written=np.fromiter(values, object, len(values))))


def with_numbers(column: Numbers, rows: Array, values: Numbers) -> Numbers:
    """A copy with the entries of another column in these rows."""
    if not len(rows):
        return column
    floats = column.floats.copy()
    floats[rows] = values.floats
    if column.written is None and values.written is None:
        return replace(column, floats=floats)
    written = (floats if column.written is None else column.written).astype(object)
    written[rows] = values.floats if values.written is None else values.written
    return replace(column, floats=floats, written=written)


def joined(*columns: Numbers) -> Numbers:
    """One column after another."""
    floats = np.concatenate([column.floats for column in columns])
    if all(column.written is None for column in columns):
        return replace(columns[0], floats=floats)
    parts = [(column.floats if column.written is None else column.written).astype(object) for column in columns]
    return replace(columns[0], floats=floats, written=np.concatenate(parts))


def added(left: Numbers, right: Numbers) -> Numbers:
    """The exact sums. Each distinct pair of doubles is added once."""
    if not (left.floats.any() and right.floats.any()):
        return left if left.floats.any() else right
    plain = left.written is None and right.written is None
    pairs = left.floats + 1j * right.floats if plain else np.arange(len(left.floats))
    _, firsts, codes = np.unique(pairs, return_index=True, return_inverse=True)
    sums = list(map(fmpq.__add__, exact_entries(left, firsts), exact_entries(right, firsts)))
    return taken(with_entries(Numbers(np.zeros(len(sums)), literal=True), np.arange(len(sums)), sums), codes)


def weighted_means(weights: Numbers, values: Numbers, lengths: Array) -> tuple[list[fmpq], list[fmpq]]:
    """The total weight and the mean of each run of rows, exactly."""
    rows = np.arange(len(weights.floats))
    chances, paid = exact_entries(weights, rows), exact_entries(values, rows)
    totals, means = [], []
    for start, stop in pairwise([0, *lengths.cumsum().tolist()]):
        totals.append(sum(chances[start:stop], fmpq()))
        means.append(sum(map(fmpq.__mul__, chances[start:stop], paid[start:stop]), fmpq()) / totals[-1])
    return totals, means


def looked_up(column: Numbers, keys: Array, wanted: Array) -> Numbers:
    """The entry whose key is each of `wanted`, and zero where there is none. `keys` are in increasing order."""
    return taken(joined(column, Numbers(np.zeros(1))), positions_in(keys, wanted))


def positions_in(keys: Array, wanted: Array) -> Array:
    """Where each of `wanted` last occurs in the sorted `keys`, or -1."""
    positions = np.searchsorted(keys, wanted, side="right") - 1
    return np.where(keys[positions] == wanted, positions, -1) if len(keys) else positions


def as_matrix(entries: Numbers, rows: Array, columns: Array, shape: tuple[int, int]) -> Numbers:
    """A sparse matrix, from entries that are sorted by row and column."""
    if not (nonzero := entries.floats != 0).all():
        entries, rows, columns = taken(entries, nonzero), rows[nonzero], columns[nonzero]
    parts = entries.floats, columns.astype(np.int32 if shape[1] < 2**31 else np.int64), row_starts(rows, shape[0])
    return replace(entries, floats=sparse.csr_array(parts, shape=shape))


def row_starts(rows: Array, count: int) -> Array:
    """Where each of `count` rows starts among these sorted ones, and where the last stops."""
    stops = np.flatnonzero(np.append(rows[1:] != rows[:-1], len(rows) > 0))
    starts = np.zeros(count + 1, np.int32 if len(rows) < 2**31 else np.int64)
    starts[1:][rows[stops]] = stops + 1
    return np.maximum.accumulate(starts)
