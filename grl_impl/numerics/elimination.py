"""The elimination of Grassmann, Taksar and Heyman (GTH), in blocks.

It factors I − P without a subtraction: each pivot is the sum of the ways to leave a state, not 1 minus the
chance of staying. So even a probability of 1e-200 comes out with nearly all its digits right. A block that is left
readily goes to LAPACK, whose subtractions then cancel at most five bits.
"""

import numpy as np
from scipy.linalg import blas, lapack

from grl_impl.numerics.matrices import Array

UNBLOCKED_SIZE = 8
MOST_CANCELLATION = 32  # a state's diagonal entry over its chance of leaving the block, which its pivot exceeds
LEAST_PIVOT = 2.0**-1000  # LAPACK multiplies by the reciprocal


class Elimination:
    """I − P, factored, for a chain that leaves for good with probability `exits` from each state."""

    def __init__(self, transitions: Array, exits: Array) -> None:
        # The transpose has its largest entry of each column on the diagonal, so that LAPACK swaps no rows.
        self._factors = np.negative(transitions.T, order="F")
        _factor(self._factors, -exits)

    def visits(self, start: Array, slack: float = 0) -> Array:
        """start (I − P)⁻¹: the expected visits to each state."""
        return self._solve(start, transposed=False)

    def totals(self, rewards: Array, slack: float = 0) -> Array:
        """(I − P)⁻¹ rewards: the expected sum of rewards from each state."""
        return self._solve(rewards, transposed=True)

    def _solve(self, vector: Array, transposed: bool) -> Array:
        no_pivoting = np.arange(len(vector), dtype=np.int32)
        solution: Array = lapack.dgetrs(self._factors, no_pivoting, vector, trans=int(transposed))[0]
        return solution


def _factor(block: Array, exits: Array) -> None:
    """Overwrites −Pᵀ, in column order, by its factors L and U. With `exits` negated too, updates add like signs."""
    size, diagonal = len(block), block.ravel("F")[:: len(block) + 1]
    diagonal[:] = 0
    diagonal -= exits + block.sum(axis=0)
    if (MOST_CANCELLATION * (-exits - LEAST_PIVOT) > diagonal).all():
        lapack.dgetrf(block, overwrite_a=True)
    elif size <= UNBLOCKED_SIZE:
        block[...] = _factor_by_columns(np.vstack([block, exits]))
    else:
        _factor_by_halves(block, exits)


def _factor_by_halves(block: Array, exits: Array) -> None:
    first, rest = slice(len(block) // 2), slice(len(block) // 2, None)
    corner = np.asfortranarray(block[first, first])
    _factor(corner, exits[first] + block[rest, first].sum(axis=0))
    right = blas.dtrsm(1, corner, block[first, rest], lower=True, diag=True)
    left = blas.dtrsm(1, corner, block[rest, first], side=True)
    censored = blas.dgemm(-1, left, right, 1, block[rest, rest])
    exits_through_first = blas.dgemv(1, right, blas.dtrsv(corner, exits[first], trans=True), trans=True)
    _factor(censored, exits[rest] - exits_through_first)
    block[first, first], block[first, rest] = corner, right
    block[rest, first], block[rest, rest] = left, censored


def _factor_by_columns(work: Array) -> Array:
    """`work` holds the negated exits as its last row."""
    for state in range(work.shape[1]):
        leaving, entering = work[state + 1 :, state], work[state, state + 1 :]
        work[state, state] = pivot = -leaving.sum()
        leaving /= pivot
        work[state + 1 :, state + 1 :] -= leaving[:, None] * entering
    return work[:-1]
