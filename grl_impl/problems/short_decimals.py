"""Exact row sums without rationals: a probability of up to 15 decimals is a whole number of units."""

from typing import Any

import numpy as np
from scipy import sparse

from grl_impl.numerics.matrices import Array, Mask, is_dense, longest_row, row_lengths
from grl_impl.numerics.rationals import Numbers
from grl_impl.numerics.rounding import accumulated

DECIMALS = 15
ONE = 10**DECIMALS
POWERS = 10 ** np.arange(DECIMALS + 1)
WINDOW = 2**14  # entries, so that the passes over them stay in the cache

_type_of: Any = np.frompyfunc(type, 1, 1)


def in_units(column: Numbers, lengths: Array) -> tuple[Array, Array]:
    """The entries as whole numbers, and the total of each run of them, which is NaN unless all are such numbers.

    The runs must sum to less than 2. Doubles then add them exactly, and a total over `ONE` is the shortest decimal of
    its double.
    """
    units = np.rint(column.floats * ONE)
    short = (units / ONE == column.floats) & (units <= ONE)
    if column.written is not None:
        short &= _type_of(column.written) == np.array(float)
    return units, np.add.reduceat(np.where(short, units, np.nan), lengths.cumsum() - lengths)


def quotients(tops: Array, bottoms: Array) -> Numbers:
    """Of numbers of units. Doubles hold those exactly, so their division is correctly rounded."""
    tops, bottoms = tops.astype(np.int64), bottoms.astype(np.int64)
    common = np.gcd(tops, bottoms)
    texts = np.strings.add(np.strings.add((tops // common).astype("T"), "/"), (bottoms // common).astype("T"))
    return Numbers(tops / bottoms, texts.astype(object))


def gaps_in_units(numbers: Numbers, rows: Array, gaps: Array) -> tuple[Array, Mask]:
    """What each of these rows lacks of `ONE`, and whether rounding to its digits can leave that gap.

    `gaps` are theirs in floating point, and less than ½ in size. The result is NaN for a row of other numbers.
    """
    table, units, is_rounding = numbers.floats, np.full(len(rows), np.nan), np.zeros(len(rows), bool)
    if scale := _common_scale(numbers):
        # No row's last place is finer than the whole table's. A whole 1 beside other entries has not been rounded.
        steps = np.rint(gaps * scale)
        lengths = np.count_nonzero(table, axis=1) if is_dense(table) else row_lengths(table)
        is_rounding = (2 * np.abs(steps) < lengths[rows]) & ((steps >= 0) | (numbers.stored.max() < 1))
        units = steps * (ONE / scale)
    rest = np.flatnonzero(~is_rounding)
    firsts = table[rows[rest], 0] if is_dense(table) else table.data[table.indptr[rows[rest]]]
    if len(rest := rest[_are_whole(firsts, ONE)]):
        units[rest], is_rounding[rest] = _gaps_by_entries(numbers, rows[rest])
    return units, is_rounding


def _are_whole(floats: Array, scale: int) -> Mask:
    return np.asarray(np.rint(floats * scale) / scale == floats)


def _common_scale(numbers: Numbers) -> int | None:
    """The least power of ten that makes every entry whole, if the rounding of a row's sum is far below one part."""
    if numbers.written is not None:
        return None
    floats, scale, error = numbers.stored.ravel(), 1, accumulated(longest_row(numbers.floats) + 4)
    for start in range(0, len(floats), WINDOW):
        while not _are_whole(floats[start : start + WINDOW], scale).all():
            if (scale := 10 * scale) * error > 1 / 8:
                return None
    return scale


def _gaps_by_entries(numbers: Numbers, rows: Array) -> tuple[Array, Mask]:
    floats = numbers.floats
    if numbers.written is not None:
        floats = floats.copy()
        (floats if is_dense(floats) else floats.data)[_type_of(numbers.written) != np.array(float)] = 2  # unknown
    table = sparse.csr_array(floats[rows])
    starts, lengths = table.indptr[:-1], np.diff(table.indptr)
    units, totals = in_units(Numbers(table.data), lengths)
    gaps, reach = ONE - totals, np.zeros(len(rows))
    rounded: Mask = (np.abs(gaps) > 0) & (np.maximum.reduceat(units, starts) < ONE)
    if rounded.any():
        reach[rounded] = _reach(units[np.repeat(rounded, lengths)].astype(np.int64), lengths[rounded])
    return gaps, (gaps == 0) | ((-reach <= gaps) & (gaps < reach))  # a half rounds up


def _reach(units: Array, lengths: Array) -> Array:
    """Half a unit in each entry's last place, which is the row's finest, or what its most digits allow."""
    starts = lengths.cumsum() - lengths
    zeros = np.zeros(len(units), np.int8)
    for power in POWERS[1:]:
        zeros += units // power * power == units
    places = np.searchsorted(POWERS, units, side="right").astype(np.int8)
    finest = np.repeat(np.minimum.reduceat(zeros, starts), lengths)
    most_digits = np.repeat(np.maximum.reduceat(places - zeros, starts), lengths)
    return np.add.reduceat(POWERS[np.maximum(finest, places - most_digits)], starts) / 2
