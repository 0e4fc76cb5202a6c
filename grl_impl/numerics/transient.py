"""Linear systems in I − P, for a chain that is sure to leave, with a proved bound on the error."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from typing import Protocol

import numpy as np
from scipy import sparse

from grl_impl.numerics.elimination import Elimination
from grl_impl.numerics.enclosure import Enclosure
from grl_impl.numerics.matrices import Array, Mask, Matrix, densified, is_dense, longest_row, multiply, row_lengths
from grl_impl.numerics.rounding import FLOOR, SLACK, UNIT, above, accumulated, below, compounded
from grl_impl.numerics.sparse_solver import Map, SparseSolver

DENSE_STATES = 2500  # above this, a sparse chain stays sparse
LEAST_RESIDUAL = 2.0**-800  # far above FLOOR, so that states whose visits underflow still pass the check
LEAST_START = 2.0**-600
MOST_VISITS = 2.0**1020  # in all, so that dividing by their sum is safe
UNDERFLOW = 2.0**-1000  # more than a state's inflow can lose that way, as a share of the largest
TIGHT = 1e-7  # a total relative error that is not worth more work


@dataclass(frozen=True)
class Bounds:
    """An estimate of a non-negative vector, which is proved to lie between `low` and `high`."""

    low: Array
    mid: Array
    high: Array
    is_guess: bool = field(default=False, kw_only=True)  # nothing but `low` and `high` vouches for `mid`

    @classmethod
    def around(cls, mid: Array, relative: float, absolute: Array | float) -> "Bounds":
        low = np.maximum(mid * below(relative) - absolute, 0) * below(UNIT)
        return cls(low, mid, (mid * above(relative) + absolute) * above(UNIT))

    @property
    def is_tight(self) -> bool:
        return bool((self.high - self.low).sum() < TIGHT * self.low.sum())

    def __and__(self, other: "Bounds") -> "Bounds":
        """What both prove, around the other's estimate."""
        low, high = np.maximum(self.low, other.low), np.minimum(self.high, other.high)
        return Bounds(low, np.clip(other.mid, low, high), high)

    def __add__(self, other: "Bounds") -> "Bounds":
        low, high = (self.low + other.low) * below(UNIT), (self.high + other.high) * above(UNIT)
        return Bounds(low, self.mid + other.mid, high)

    def __mul__(self, number: Fraction) -> "Bounds":
        """By a number from 0 to 1."""
        factor, error = float(number), accumulated(2)
        low = np.maximum(self.low * (factor * below(error)) - FLOOR, 0)
        return Bounds(low, self.mid * factor, self.high * (factor * above(error) + FLOOR) + FLOOR)

    def after(self, chain: Enclosure) -> "Bounds":
        """This row vector times a non-negative matrix, whose magnitude is itself."""
        error = compounded(2 * chain.accuracy, accumulated(longest_row(chain.mid.T)))
        low, mid, high = multiply(chain.mid.T, np.column_stack([self.low, self.mid, self.high])).T
        floor = FLOOR * (self.high.sum() + 1)
        return Bounds(np.maximum(low * below(error) - floor, 0) * below(UNIT), mid, (high + floor) * above(2 * error))


class Solver(Protocol):
    """Solves with I − P, or gives NaN. It may leave a residual of `slack` times each entry of the right side."""

    def visits(self, start: Array, slack: float = 0) -> Array: ...

    def totals(self, rewards: Array, slack: float = 0) -> Array: ...


def stays_sparse(chain: Matrix) -> bool:
    return not is_dense(chain) and chain.shape[0] > DENSE_STATES


def solver_for(transitions: Matrix, exits: Array) -> Solver:
    return SparseSolver(transitions, exits) if stays_sparse(transitions) else Elimination(densified(transitions), exits)


def masked(matrix: Matrix, rows: Mask, columns: Mask) -> Matrix:
    """With zeros outside the given rows and columns."""
    if not is_dense(matrix):
        kept = sparse.csr_array(matrix, copy=True)
        kept.data *= np.repeat(rows, row_lengths(kept)) & columns[kept.indices]
        kept.eliminate_zeros()
        return kept
    copy = matrix.copy()
    copy[~rows] = copy[:, ~columns] = 0
    return copy


def expected_visits(
    chain: Enclosure,
    endings: Array,
    start: Bounds,
    moving: Mask,
    entered: Mask,
    ending_error: Callable[[], Array | None] | None = None,
) -> Bounds:
    """The visits of a walk that moves on only from `moving` states, and stops short of any not `entered`.

    The walk must be sure to stop. If no bound can be proved, `high` is infinite. `ending_error` may bound the error
    of `endings`, and so vouch that no entry of the chain has underflowed. That gives a very long walk a tight bound.
    If it is given, and the bound is still loose, the result says whether its estimate is a guess.
    """
    exits = np.where(moving, endings + multiply(chain.mid, (~entered).astype(float)), 1)
    solver = solver_for(masked(chain.mid, moving, entered), exits)
    visits = np.maximum(solver.visits(start.mid), 0)
    found = _bounds_by_residual(chain, solver, start, visits, moving, entered)
    if ending_error is None or found.is_tight:
        return found
    if not isinstance(solver, SparseSolver):
        return _vetted(found, visits, solver.visits)
    if not (elimination := solver.elimination):  # iteration can meet every equation, and yet be far off
        return replace(found, is_guess=True)
    solve = partial(elimination.solve, transposed=True)
    if (errors := ending_error()) is not None:
        rates = 2 * compounded(chain.accuracy, accumulated(longest_row(chain.mid) + 2))
        row_errors = (rates + np.where(errors > 0, errors / exits, 0))[moving]
        if counted := _bounds_by_count(solve, start, 2 * float(row_errors.sum()) + elimination.roundings * UNIT):
            return _vetted(found & counted, counted.mid, solve) if counted.is_guess else found & counted
    return _vetted(found, solve(start.mid), solve)


def _vetted(found: Bounds, estimate: Array, solve: Map) -> Bounds:
    """Elimination gets the digits right however slow the chain, unless what underflows would have grown again."""
    if solve(np.full(len(estimate), UNDERFLOW * estimate.max())).sum() < TIGHT * estimate.sum() < np.inf:
        return replace(found, mid=np.clip(estimate, found.low, found.high))
    return replace(found, is_guess=True)


def _bounds_by_residual(
    chain: Enclosure, solver: Solver, start: Bounds, visits: Array, moving: Mask, entered: Mask
) -> Bounds:
    # Counted state by state, so that a hub's long sum does not widen the others.
    terms = (len(visits) if is_dense(chain.mid) else row_lengths(chain.mid.T)) + 4
    most = int(terms if isinstance(terms, int) else terms.max())
    accuracy = SLACK * (chain.accuracy + (1 + chain.accuracy) * accumulated(most) * (terms / most))

    def most_inflow(vector: Array) -> Array:
        inflow: Array = chain.magnitude.T.times(vector * moving) * entered
        return inflow

    residual = np.abs(start.mid + multiply(chain.mid.T, visits * moving) * entered - visits)
    residual += accuracy * (start.high + most_inflow(visits) + visits) + (start.high - start.low)
    residual = (residual + LEAST_RESIDUAL) * above(accumulated(8))
    # (I − P)⁻¹ ≥ 0, so any y ≥ yP + |residual| bounds the error. How y was found does not matter.
    for floor in (0, 1):  # an iteration may have got only the larger entries right
        error = np.maximum(solver.visits(2 * (residual + floor * residual.max()), slack=0.25), 0)
        if np.isfinite(error).all() and ((most_inflow(error) + residual) * above(UNIT) <= error).all():
            return Bounds.around(visits, 0, error)
    return Bounds(np.zeros(len(visits)), visits, np.full(len(visits), np.inf))


def _bounds_by_count(solve: Map, start: Bounds, first_order: float) -> Bounds | None:
    """Changing one state's rates by a share e changes no visits by more than about 2e, however slow the chain.

    `first_order` is the sum of those changes, from the input and from the elimination behind `solve`.
    """
    if not (error := 2 * first_order) < 0.25:
        return None
    # With this added to the start, nothing underflows. Its own visits are then taken off the lower end.
    lift = np.full(len(start.mid), LEAST_START)
    low, mid, high, lifted = map(solve, (start.low + lift, start.mid, start.high + lift, lift))
    if not high.sum() < MOST_VISITS:
        return None
    low = np.maximum(low * below(error) - lifted * above(error), 0) * below(UNIT)
    return Bounds(low, mid, high * above(error), is_guess=not lifted.sum() < TIGHT * mid.sum())
