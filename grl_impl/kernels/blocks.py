"""Matrix work in pieces of bounded size, on one BLAS."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import dgemm

from grl_spec.kernel_protocols import Array

BLOCK_ENTRIES = 2**20  # 8 MiB: large enough for BLAS to reach its full speed


def row_blocks(rows: int, entries_per_row: int) -> Iterator[slice]:
    """Slices that cover the rows, each with about `BLOCK_ENTRIES` entries."""
    step = max(1, BLOCK_ENTRIES // max(1, entries_per_row))
    return (slice(start, start + step) for start in range(0, rows, step))


def row_products(left: Array, right: Array) -> Array:
    """left @ right.T, by SciPy's BLAS.

    NumPy bundles another, and the threads of each spin after a call and slow the other down.
    """
    if left.size == 0 or right.size == 0:
        return np.zeros((len(left), len(right)))
    room = np.empty((len(left), len(right)))  # SciPy would fill its own with zeros first
    products: Array = dgemm(1.0, right.T, left.T, c=room.T, trans_a=1, overwrite_c=1).T
    return products


def squared_row_norms(rows: Array) -> Array:
    norms: Array = np.einsum("ij,ij->i", rows, rows)
    return norms
