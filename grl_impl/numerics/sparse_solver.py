"""Solves with I − P for a large sparse chain, by the cheapest method that works. Nothing here is trusted.

Plain iteration is fast where the chain mixes fast, which is just where elimination fills in. Elimination is cheap on
lines and planes, where iteration stalls. A chain with large classes of both kinds is solved class by class, and what
lies between gets preconditioned iteration.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.linalg import blas
from scipy.sparse import csgraph

from grl_impl.numerics.matrices import Array, Matrix, row_lengths
from grl_impl.numerics.rounding import FLOOR, UNIT
from grl_impl.system.progress import task

if TYPE_CHECKING:
    from grl_impl.numerics.fronts import SparseElimination
    from grl_impl.numerics.sweeps import Sweeps

Map = Callable[[Array], Array]

ACCURACY = 1e-6
LARGE_CLASS = 1000
ROUND_GAIN = 1e-9  # what one round of iteration is asked to make of the residual
PLAIN_ROUND, PLAIN_STEPS = 80, 240  # the most steps in one round, and in all
FEWEST_STEPS, MOST_STEPS, MOST_WORK = 600, 3000, 2e9  # of preconditioned iteration


class SparseSolver:
    """`exits` is each state's chance of leaving for good.

    Each equation is met up to its own rounding error, or to `slack` times its right side, so that tiny entries
    come out right too. Where no method gets that far, the result is the best one found, or NaN.
    """

    def __init__(self, transitions: Matrix, exits: Array) -> None:
        self._moves = sparse.csr_array(transitions, copy=True)
        self._moves.data *= np.repeat(np.arange(len(exits)), row_lengths(self._moves)) != self._moves.indices
        self._moves.eliminate_zeros()
        self._exits, self._leaving = exits, self._moves.sum(axis=1) + exits
        self._mixes_fast = True

    def visits(self, start: Array, slack: float = 0) -> Array:
        return np.apply_along_axis(self._solve, 0, start, True, slack)

    def totals(self, rewards: Array, slack: float = 0) -> Array:
        return self._solve(rewards, False, slack)

    def checked_totals(self, rewards: Array) -> Array:
        """Within `ACCURACY` of the largest, or NaN. On a very long walk, a small residual allows a large error."""
        totals = self.totals(rewards)
        was_iterated = self._mixes_fast or not self.elimination
        if was_iterated and rewards.any() and not self._is_accurate(totals, rewards):
            return self.elimination.solve(rewards, False) if self.elimination else np.full(len(totals), np.nan)
        return totals

    def _is_accurate(self, totals: Array, rewards: Array) -> bool:
        """(I − P)⁻¹ ≥ 0, so any y with (I − P)y ≥ |residual| bounds the error. A constant y is tried first."""
        residual, allowed = _Equations(self._moves, self._leaving, rewards, 0).misses(totals)
        misses, largest = np.abs(residual) + allowed, np.abs(totals).max()
        if (misses <= ACCURACY * largest * self._exits).all():
            return True
        if not np.isfinite(misses).all():
            return False
        misses += UNIT * largest * self._leaving + 2 * FLOOR  # so that none is lost in the rounding of y
        errors = self.totals(2 * misses, slack=0.25)
        residual, allowed = _Equations(self._moves, self._leaving, 2 * misses, 0).misses(errors)
        return bool((residual + allowed <= misses).all() and errors.max() <= ACCURACY * largest)

    @cached_property
    def elimination(self) -> "SparseElimination | None":
        """None if it would fill in."""
        from grl_impl.numerics.dissection import plan_for
        from grl_impl.numerics.fronts import SparseElimination

        with task("Eliminating states"):
            plan = plan_for(self._moves)
            return SparseElimination(self._moves, self._exits, plan) if plan else None

    @cached_property
    def _arrivals(self) -> Matrix:
        """Stored by rows, since a product that gathers is faster than one that scatters."""
        return self._moves.T.tocsr()

    @cached_property
    def _parts(self) -> list[tuple[Array, "SparseSolver"]]:
        """Each large class and the small ones between, with no move to a later part. Empty if one dominates."""
        classes = csgraph.connected_components(self._moves, connection="strong")[1]
        is_large = np.bincount(classes) >= LARGE_CLASS
        labels = np.append(0, np.cumsum(is_large[1:] | is_large[:-1]))[classes]
        if (np.bincount(labels) >= LARGE_CLASS).sum() < 2:
            return []
        parts = []
        for label in range(labels.max() + 1):
            rows = self._moves[states := np.flatnonzero(labels == label)]
            parts.append((states, SparseSolver(rows[:, states], self._exits[states] + rows @ (labels != label))))
        return parts

    def _solve_by_parts(self, vector: Array, transposed: bool) -> Array:
        moves, solution = self._arrivals if transposed else self._moves, np.zeros(len(vector))
        for states, part in reversed(self._parts) if transposed else self._parts:
            solution[states] = part._solve((vector + moves @ solution)[states], transposed, 0)
        return solution

    @cached_property
    def _sweeps(self) -> "Sweeps":
        from grl_impl.numerics.sweeps import Sweeps

        return Sweeps(self._moves, self._leaving)

    def _solve(self, vector: Array, transposed: bool, slack: float) -> Array:
        equations = _Equations(self._arrivals if transposed else self._moves, self._leaving, vector, slack)
        with np.errstate(all="ignore"), task("Solving the chain's equations"):
            if self._mixes_fast and equations.refine(lambda v: v / self._leaving, PLAIN_ROUND, PLAIN_STEPS):
                return equations.solution
            self._mixes_fast = False
            if self.elimination:
                return self.elimination.solve(vector, transposed)
            if self._parts:
                return self._solve_by_parts(vector, transposed)
            return self._solve_by_sweeps(vector, transposed, slack)

    def _solve_by_sweeps(self, vector: Array, transposed: bool, slack: float) -> Array:
        order, moves, solution = self._sweeps.order, self._sweeps.moves, np.full(len(vector), np.nan)
        equations = _Equations(moves.T if transposed else moves, self._leaving[order], vector[order], slack)
        steps = int(np.clip(MOST_WORK / (moves.nnz + 10 * len(vector)), FEWEST_STEPS, MOST_STEPS))
        if (
            equations.refine(partial(self._sweeps.solve, transposed=transposed), steps, steps)
            or equations.solution.any()
        ):
            solution[order] = equations.solution
        return solution


class _Equations:
    """leaving·x − moves·x = right, with the best solution so far."""

    def __init__(self, moves: Matrix, leaving: Array, right: Array, slack: float) -> None:
        self._moves, self._leaving, self._right, self._slack = moves, leaving, right, slack
        self.solution = np.zeros(len(right))

    @cached_property
    def _rounding(self) -> Array:
        return np.asarray((row_lengths(self._moves) + 8) * UNIT)

    def _times(self, vector: Array) -> Array:
        image: Array = self._leaving * vector
        image -= self._moves @ vector
        return image

    def misses(self, solution: Array) -> tuple[Array, Array]:
        """The residual, and how large rounding and the slack allow it to be."""
        sizes, given = np.abs(solution), np.abs(self._right)
        allowed = self._rounding * (given + self._leaving * sizes + self._moves @ sizes) + self._slack * given + FLOOR
        return self._right - self._times(solution), allowed

    def refine(self, precondition: Map, most_in_round: int, steps: int) -> bool:
        """Whether every equation is met. Each round attends to smaller entries than the one before."""
        while True:
            residual, allowed = self.misses(self.solution)
            worst = np.abs(residual).max(where=~(np.abs(residual) <= allowed), initial=0)
            if not 0 < worst < np.inf:
                return bool(worst == 0)
            units = np.maximum(allowed / 2, ROUND_GAIN * worst)
            correction, used = _bicgstab(self._times, precondition, residual, units, min(most_in_round, steps))
            if correction is None:
                return False
            self.solution += correction
            steps -= used


def _bicgstab(times: Map, precondition: Map, right: Array, units: Array, steps: int) -> tuple[Array | None, int]:
    """A solution whose residual is within `units`, if one is found, and the steps taken.

    SciPy's has no weights, and breaks down on a right side with few non-zeros. A random shadow vector does not.
    """
    residual, shadow = right / units, np.random.default_rng(steps).random(len(right))
    solution, direction, overlap = np.zeros(len(right)), residual.copy(), blas.ddot(shadow, residual)

    def advance(step: Array, image: Array, length: float) -> bool:
        blas.daxpy(step, solution, a=length)
        blas.daxpy(image, residual, a=-length)
        return bool(abs(residual[blas.idamax(residual)]) <= 1)

    for taken in range(1, steps + 1):
        image = times(step := precondition(direction * units)) / units
        alpha = np.divide(overlap, blas.ddot(shadow, image))
        if not np.isfinite(alpha):
            break
        if advance(step, image, alpha):
            return solution, taken
        second = times(step := precondition(residual * units)) / units
        omega = _damping(residual, second)
        if advance(step, second, omega):
            return solution, taken
        previous, overlap = overlap, blas.ddot(shadow, residual)
        blas.daxpy(image, direction, a=-omega)
        direction *= np.divide(overlap * alpha, previous * omega)
        direction += residual
    return None, steps


def _damping(residual: Array, image: Array) -> float:
    """The step that leaves the least residual, but kept from zero, where a chain that circles would put it."""
    ratio = np.sqrt(np.divide(blas.ddot(residual, residual), blas.ddot(image, image)))
    best = np.divide(blas.ddot(residual, image), blas.ddot(image, image))
    return float(np.copysign(max(abs(best), 0.7 * ratio), best))
