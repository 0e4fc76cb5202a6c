"""Rows of probabilities: which sum to 1, which are renormalised, and which are refused."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
from flint import fmpq

from grl_impl.numerics.matrices import Array, Mask, densified, distinct_rows, is_dense, longest_row, row_sums
from grl_impl.numerics.rationals import Numbers, SparseRow, exact_sum, nearest_float
from grl_impl.problems.number_columns import MOST_NAMED
from grl_impl.problems.short_decimals import ONE, gaps_in_units
from grl_spec.errors import InputError

WIDEST_GAP = fmpq(2, 1000)  # the most by which rounded digits may miss 1
CLOSE_TO_ONE = 1e-6  # nearer than this, a sum of doubles says too little about what a row lacks
FEW_ROWS = 100  # past this, rows that repeat are compared only once
FEW_ENTRIES = 2000  # up to here every doubtful row is simply summed in rationals
MOST_REFUSED = 1000  # after so many bad rows the search for more stops


@dataclass(frozen=True)
class Distributions:
    """A `complete` row means its numbers divided by their exact sum. Any other row means its numbers."""

    numbers: Numbers
    sums: Array
    complete: Mask
    lacking: Array  # what each row lacks of 1
    note: str | None = None

    @classmethod
    def proportional_to(cls, numbers: Numbers) -> "Distributions":
        sums = numbers.floats.sum(axis=1)
        return cls(numbers, sums, np.ones(len(sums), bool), np.zeros(len(sums)))

    @cached_property
    def scales(self) -> Array:
        return 1 / np.where(self.complete, self.sums, 1)

    @property
    def roundings(self) -> int:
        """How many roundings lie between an exact probability and its double times its row's scale."""
        return longest_row(self.numbers.floats) + 3

    @cached_property
    def probabilities(self) -> Array:
        return densified(self.numbers.floats) * self.scales[:, None]

    @cached_property
    def support(self) -> Mask:
        return densified(self.numbers.floats) > 0

    def row(self, index: int) -> SparseRow:
        row = self.numbers.row(index)
        total = exact_sum(row) if self.complete[index] else 1
        return row if total == 1 else {column: entry / total for column, entry in row.items()}

    def equals(self, other: "Distributions", rows: Mask) -> bool:
        """Whether the chosen rows are equal exactly, not merely as doubles."""
        if self is other:
            return True
        if np.abs(self.probabilities - other.probabilities)[rows].max() > 1e-9:
            return False
        to_compare = rows
        if self.numbers.written is None and other.numbers.written is None:
            to_compare = rows & (densified(self.numbers.floats) != densified(other.numbers.floats)).any(axis=1)
        indices = np.flatnonzero(to_compare)
        if len(indices) > FEW_ROWS and self.row(indices[0]) == other.row(indices[0]):
            keys = self.numbers.row_keys(), other.numbers.row_keys(), self.complete, other.complete
            indices = indices[distinct_rows(np.column_stack(keys)[indices])[0]]
        return all(self.row(index) == other.row(index) for index in indices.tolist())


def read_distributions(
    numbers: Numbers,
    place_of: Callable[[int], str],
    *,
    may_lack: bool = False,
    ignored: Mask | None = None,
    remedy: str = "",
    sums: Array | None = None,
) -> Distributions:
    """Checks the rows of a non-negative matrix. `remedy` is offered for a row that falls short."""
    terms, sums = longest_row(numbers.floats), row_sums(numbers.floats) if sums is None else sums
    checked = np.ones(len(sums), bool) if ignored is None else ~ignored
    # Where a shortfall has a meaning, only the usual rounding is excused, not the worst possible.
    tolerance = numbers.precision * (4 + (terms**0.5 if may_lack else terms))
    gaps = 1 - sums
    complete = checked & (np.abs(gaps) <= tolerance) & (not numbers.literal)
    doubtful = checked & ~complete & ((gaps < CLOSE_TO_ONE) | (not may_lack))
    missed, unexamined = np.zeros(len(sums), bool), 0
    if np.count_nonzero(doubtful) * terms > FEW_ENTRIES:
        settled = _settle_short_decimals(numbers, np.flatnonzero(doubtful & (np.abs(gaps) < 0.5)), gaps)
        complete[settled] = (gaps[settled] <= 0) | (not may_lack)
        doubtful[settled], missed[settled] = False, complete[settled] & (gaps[settled] != 0)
    if np.count_nonzero(doubtful) * terms > FEW_ENTRIES and not may_lack:
        # Whatever their exact gaps are, these rows mean their numbers over their sum.
        near = doubtful & (np.abs(gaps) <= tolerance)
        complete, doubtful, unexamined = complete | near, doubtful & ~near, int(near.sum())
    refused: list[int] = []
    for index in np.flatnonzero(doubtful).tolist():
        gap = 1 - exact_sum(numbers.row(index))
        gaps[index] = nearest_float(gap)
        if may_lack and gap > 0:
            continue
        complete[index], missed[index] = True, gap != 0
        if abs(gaps[index]) > tolerance and not _digits_explain(numbers, index, gap):
            refused.append(index)
            if len(refused) > MOST_REFUSED:
                break
    if refused:
        faults = [f"{place_of(index)} sums to {sums[index]:.15g}, not 1" for index in refused[:MOST_NAMED]]
        if len(refused) > MOST_NAMED:
            faults.append(f"and {len(refused) - MOST_NAMED}{' or' * (len(refused) > MOST_REFUSED)} more")
        raise InputError("; ".join(faults) + (remedy if (gaps[refused] > 0).any() else ""))
    note = _note(np.flatnonzero(missed), gaps, unexamined, place_of)
    return Distributions(numbers, sums, complete, np.where(complete, 0, gaps), note)


def _settle_short_decimals(numbers: Numbers, rows: Array, gaps: Array) -> Array:
    """Those of `rows` that sum to 1 or whose digits explain why not, as integers show. It corrects their `gaps`."""
    units, is_rounding = gaps_in_units(numbers, rows, gaps[rows])
    settled = is_rounding & (np.abs(units) <= int(WIDEST_GAP * ONE))
    gaps[rows[settled]] = units[settled] / ONE
    return np.asarray(rows[settled])


def _note(missed: Array, gaps: Array, unexamined: int, place_of: Callable[[int], str]) -> str | None:
    notes = []
    if missed.size:
        worst = int(missed[np.abs(gaps[missed]).argmax()])
        others = f", and so were {missed.size - 1} more like it" if missed.size > 1 else ""
        notes.append(f"{place_of(worst)} missed 1 by {abs(gaps[worst]):.2g} and was renormalised{others}")
    if unexamined:
        notes.append(f"{unexamined} rows sum to 1 as nearly as doubles can tell; any gap was renormalised")
    return "; ".join(notes) or None


def _digits_explain(numbers: Numbers, index: int, gap: fmpq) -> bool:
    """Whether rounding a true distribution to this row's decimal places, or digits, can give the row."""
    decimals = _decimals(numbers, index)
    if abs(gap) > WIDEST_GAP or not decimals:
        return False
    finest_place = min(int(decimal.as_tuple().exponent) for decimal in decimals)
    most_digits = max(len(decimal.as_tuple().digits) for decimal in decimals)
    last_places = [max(finest_place, decimal.adjusted() + 1 - most_digits) for decimal in decimals]
    reach = sum((fmpq(10) ** place / 2 for place in last_places), fmpq())
    return -reach <= gap < reach  # a half rounds up


def _decimals(numbers: Numbers, index: int) -> list[Decimal]:
    """The row's non-zeros that were written as decimals. A fraction has no rounding."""
    source = numbers.stored if numbers.written is None else numbers.written
    span = index if is_dense(numbers.floats) else slice(*numbers.floats.indptr[index : index + 2])
    texts = [str(entry) for entry in source[span]]
    return [decimal for text in texts if "/" not in text and (decimal := Decimal(text.replace("−", "-")))]
