"""Sᵀ(I + Q + Q² + …)KR for sparse factors, with nothing stored that has the size of S in full.

Each column of S is followed through the chain on its own, over just the rows that it has reached.
"""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import sparse

from grl_impl.numerics.budget import OverBudget, afford
from grl_impl.numerics.compilation import compile_loop
from grl_impl.numerics.enclosure import Enclosure, Magnitude
from grl_impl.numerics.matrices import Array, Rows, by_rows, longest_row
from grl_impl.numerics.rounding import UNIT, above, accumulated, compounded
from grl_impl.numerics.traces import inverse_magnitude
from grl_impl.numerics.vector_threads import share_rows
from grl_impl.system.progress import task

TAIL = 1e-8  # an endless series is cut where the rest is this share of the magnitude
MOST_TERMS = 10_000
STEP_PRICE = 1e-9  # nominal seconds for one multiply-add
SAMPLED_COLUMNS, COLUMNS_A_PART = 8, 16


class Series:
    """Of `terms` powers of a chain whose rows sum to at most `decay`, or of all. Raises OverBudget."""

    def __init__(self, starts: Enclosure, chain: Enclosure, decay: Fraction, terms: int | None, budget: float) -> None:
        self._starts, self._chain, self._is_endless = starts, chain, terms is None
        # Past its T-th term, the series of Q is at most θ⁻ᵀ times that of θQ, which converges as θ·decay < 1.
        # It is capped, as it multiplies the floor of Q's magnitude too.
        self._theta = max(float(decay), TAIL) ** -0.875
        self._terms = terms or (math.ceil(-math.log(TAIL, self._theta)) if self._theta > 1 else MOST_TERMS + 1)
        if self._terms > MOST_TERMS:
            raise OverBudget(f"the trace lasts more than {MOST_TERMS:,} steps")
        self._columns, self._moves = by_rows(starts.mid.T), by_rows(chain.mid)
        self._size, self._width = starts.mid.shape
        sampled = np.unique(np.linspace(0, self._width - 1, SAMPLED_COLUMNS).astype(int))
        # A row that is reached costs its moves at every later step, and its successors' features once.
        moves, features = 2 + chain.mid.nnz / self._size, starts.mid.nnz / self._size
        reached = np.array([self._reached(column) for column in sampled.tolist()])
        self._work = float(moves * (reached.sum(axis=1) + features * reached[:, -1]).mean())
        afford("following each feature's trace", STEP_PRICE * self._work * self._width, budget)

    def _reached(self, column: int) -> Array:
        """How many rows a column has reached after each step."""
        (rows, place), ends = np.zeros((2, self._size), np.uint32), np.empty(self._terms, np.int64)
        reach(self._columns, self._moves, self._terms, column, rows, place, ends)
        return ends

    def sandwich(self, middle: Enclosure, right: Enclosure) -> Enclosure:
        product, operator = np.zeros((self._width, right.mid.shape[1])), sparse.csr_array(middle.mid)
        factors = self._columns, self._moves, self._terms, by_rows(operator), by_rows(right.mid), product
        parts, done = -(-self._width // COLUMNS_A_PART), []
        with task("Following the traces") as report:

            def follow_parts(start: int, stop: int) -> None:
                follow(*factors, start * COLUMNS_A_PART, min(stop * COLUMNS_A_PART, self._width))
                done.append(stop - start)
                report(sum(done) / parts)

            share_rows(follow_parts, parts, int(self._work * COLUMNS_A_PART) + 1)
        each_step = compounded(self._chain.accuracy, accumulated(longest_row(self._chain.mid.T) + 1))
        rounding = compounded(
            *(factor.accuracy for factor in (self._starts, middle, right)),
            float(np.expm1(self._terms * each_step)),
            accumulated(operator.nnz + 2),
        )
        tail = self._theta**-self._terms * above(accumulated(self._terms + 4)) if self._is_endless else 0
        return Enclosure(product, self._magnitude @ middle.magnitude @ right.magnitude, compounded(rounding, tail))

    def estimate(self, column: Array) -> Array:
        """Sᵀ(I + Q + …)·column, with no bound."""
        total = column
        for _ in range(self._terms - 1):
            total = column + self._chain.mid @ total
        return np.asarray(self._starts.mid.T @ total)

    @cached_property
    def _magnitude(self) -> Magnitude:
        """Of Sᵀ times the series."""
        if self._is_endless:
            powers = inverse_magnitude(self._chain * Fraction(self._theta))
        else:
            chain, terms = self._chain.magnitude, self._terms
            powers = Magnitude(lambda v: _horner(chain, terms, v), lambda v: _horner(chain.T, terms, v), 0)
        # Each step can underflow, and what it loses passes through the later ones, which do not enlarge a sum.
        lost = Magnitude.of(np.zeros((self._width, 1))) @ Magnitude.of(np.full((1, self._size), float(self._terms**2)))
        return self._starts.magnitude.T @ powers + lost


def _horner(chain: Magnitude, terms: int, vector: Array) -> Array:
    total = vector
    for _ in range(terms - 1):
        total = (chain.times(total) + vector) * above(UNIT)
    return total


def _reach(columns: Rows, moves: Rows, terms: int, column: int, rows: Array, place: Array, ends: Array) -> None:
    """Lists the rows that a column reaches. Those within t steps are the first ends[t], and `place` counts from 1."""
    count, searched = 0, 0
    for entry in range(columns[0][column], columns[0][column + 1]):
        rows[count], count = columns[1][entry], count + 1
        place[columns[1][entry]] = count
    ends[0] = count
    for step in range(1, terms):
        for at in range(searched, ends[step - 1]):
            for edge in range(moves[0][rows[at]], moves[0][rows[at] + 1]):
                if not place[moves[1][edge]]:
                    rows[count], count = moves[1][edge], count + 1
                    place[moves[1][edge]] = count
        searched, ends[step] = ends[step - 1], count


def _add_row_product(out: Array, factor: float, row: int, middle: Rows, right: Rows) -> None:
    for edge in range(middle[0][row], middle[0][row + 1]):
        successor, weight = middle[1][edge], factor * middle[2][edge]
        for entry in range(right[0][successor], right[0][successor + 1]):
            out[right[1][entry]] += weight * right[2][entry]


def _follow(
    columns: Rows, moves: Rows, terms: int, middle: Rows, right: Rows, product: Array, start: int, stop: int
) -> None:
    size = len(moves[0]) - 1
    rows, place, ends = np.empty(size, np.uint32), np.zeros(size, np.uint32), np.empty(terms, np.int64)
    for column in range(start, stop):
        _reach(columns, moves, terms, column, rows, place, ends)
        now, following, total = np.zeros(ends[-1] + 1), np.zeros(ends[-1] + 1), np.zeros(ends[-1] + 1)
        for at in range(ends[0]):
            now[at + 1] = columns[2][np.int64(columns[0][column]) + at]
        for step in range(terms):
            for at in range(ends[step]):
                weight, now[at + 1] = now[at + 1], 0.0
                total[at + 1] += weight
                if weight and step + 1 < terms:
                    for edge in range(moves[0][rows[at]], moves[0][rows[at] + 1]):
                        following[place[moves[1][edge]]] += weight * moves[2][edge]
            now, following = following, now
        for at in range(ends[-1]):
            place[rows[at]] = 0
            _add_row_product(product[column], total[at + 1], rows[at], middle, right)


reach, follow = compile_loop(_reach), compile_loop(_follow)
