"""Exact row sums without rationals: a probability of up to 15 decimals is a whole number of units."""

from typing import Any

import numpy as np
from scipy import sparse

from grl_impl.numerics.matrices import Array, Mask, is_dense, row_sums
from grl_impl.numerics.rationals import Numbers

DECIMALS = 15
ONE = 10**DECIMALS
POWERS = 10 ** np.arange(DECIMALS + 1)
WINDOW = 2**14  # entries, so that the passes over them stay in the cache
SAMPLE = 256

_type_of: Any = np.frompyfunc(type, 1, 1)


def in_units(column: Numbers, lengths: Array) -> tuple[Array, Array]:
    """The entries as whole numbers, and the total of each run of them, which is NaN unless all are such numbers.

    The runs must sum to less than 2. Doubles then add them exactly, and a total over `ONE` is the shortest decimal of
    its double.
    """
    units = _units(column)
    return units, np.add.reduceat(units, lengths.cumsum() - lengths)


def _units(numbers: Numbers) -> Array:
    """For each stored entry. NaN if it is over 1, or has too many decimals."""
    floats, units = numbers.stored.ravel(), np.empty(numbers.stored.size)
    for start in range(0, len(floats), WINDOW):
        given, found = floats[start : start + WINDOW], units[start : start + WINDOW]
        np.rint(given * ONE, out=found)
        np.putmask(found, (found / ONE != given) | (given > 1), np.nan)
    if numbers.written is not None:
        units[_type_of(numbers.written.ravel()) != np.array(float)] = np.nan
    return units


def quotients(tops: Array, bottoms: Array) -> Numbers:
    """Of numbers of units. Doubles hold those exactly, so their division is correctly rounded."""
    tops, bottoms = tops.astype(np.int64), bottoms.astype(np.int64)
    common = np.gcd(tops, bottoms)
    texts = np.strings.add(np.strings.add((tops // common).astype("T"), "/"), (bottoms // common).astype("T"))
    return Numbers(tops / bottoms, texts.astype(object))


def gaps_in_units(numbers: Numbers, rows: Array) -> tuple[Array, Mask]:
    """What each of these rows lacks of `ONE`, and whether rounding to its digits can leave that gap.

    The rows must sum to about 1. The gap is NaN for a row with any other kind of number.
    """
    table, units = numbers.floats, _units(numbers)
    table = (
        units.reshape(table.shape)
        if is_dense(table)
        else sparse.csr_array((units, table.indices, table.indptr), table.shape)
    )
    gaps = ONE - row_sums(table)[rows]
    is_rounding, missed = gaps == 0, np.flatnonzero(np.abs(gaps) > 0)
    if len(missed):
        is_rounding[missed] = _are_within_reach(gaps[missed], sparse.csr_array(table[rows[missed]]))
    return gaps, is_rounding


def _are_within_reach(gaps: Array, table: sparse.csr_array) -> Mask:
    """A half rounds up. A row with a whole 1 in it has not been rounded."""
    # No row's last place is finer than the whole table's, which settles nearly every row of a rounded table.
    place = next(p for p in POWERS[::-1] if all(_divides(p, part) for part in (table.data[:SAMPLE], table.data)))
    reach = np.diff(table.indptr) * (place / 2)
    if (far := np.abs(gaps) >= reach).any():
        reach[far] = _reach(table[far].data.astype(np.int64), np.diff(table.indptr)[far])
    reach[np.searchsorted(table.indptr, np.flatnonzero(table.data == ONE), side="right") - 1] = 0
    return np.asarray((-reach <= gaps) & (gaps < reach))


def _divides(power: int, units: Array) -> bool:
    return bool((np.rint(units / power) * power == units).all())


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
