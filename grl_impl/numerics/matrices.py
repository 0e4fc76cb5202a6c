"""Dense and sparse matrices behind one set of operations.

NumPy and SciPy each bundle a BLAS whose idle threads spin, so mixing the two slows both. Every large dense
product therefore goes through SciPy's, which the factorisations use too.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from grl_impl.numerics.budget import OverBudget
from grl_impl.numerics.rounding import FLOOR, above, accumulated

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # an `Array` or a SciPy sparse array, whose stubs share no useful base
Rows: TypeAlias = tuple[Array, Array, Array]  # a CSR matrix: where each row starts, the columns, and the values

SMALL_ENTRIES = 10_000  # up to here a dense array beats the overhead of a sparse one
UNTHREADED_ENTRIES = 2000  # NumPy multiplies these without waking its threads, and with less overhead
FEW_TERMS = 16  # more must be added pairwise, or the error of their sum can pass for a shortfall
SPARSE_SHARE = 0.05  # below this share of non-zeros, sparse products beat dense ones
LARGE_ENTRIES = 20_000_000  # past this, a sparse matrix is made dense only if that takes less memory
MOST_FILL, MOST_GROWTH = 50_000_000, 3  # a sparse product may have so many entries, or so many times its factors'


def blas_routine(name: str, *arrays: Array) -> Any:
    """The one for these arrays' precision, real or complex."""
    return get_blas_funcs(name, arrays)


def lapack_routine(name: str, *arrays: Array) -> Any:
    return get_lapack_funcs(name, arrays)


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def densified(matrix: Matrix) -> Array:
    dense: Array = matrix if is_dense(matrix) else matrix.toarray()
    return dense


def nonzero_positions(matrix: Matrix) -> tuple[Array, Array]:
    """The rows and columns of the non-zeros, in row order."""
    if is_dense(matrix):
        return np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])
    rows, columns = matrix.nonzero()
    return rows, columns


def from_entries(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> Matrix:
    """The matrix with these entries, at distinct positions: dense if small, else sparse."""
    if shape[0] * shape[1] > SMALL_ENTRIES:
        return with_short_indices(sparse.csr_array((values, (rows, columns)), shape=shape))
    matrix = np.zeros(shape)
    matrix[rows, columns] = values
    return matrix


def with_short_indices(matrix: Matrix) -> Matrix:
    """The same CSR matrix. One factor with 64-bit indices would make SciPy copy the other's, and pass them on."""
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix)
    return matrix


def diagonal_matrix(values: Array) -> Matrix:
    positions = np.arange(len(values))
    return from_entries(values, positions, positions, (len(values), len(values)))


def compacted(matrix: Matrix) -> Matrix:
    """The same matrix, in the storage that multiplies faster."""
    entries = matrix.shape[0] * matrix.shape[1]
    if entries <= SMALL_ENTRIES:
        return densified(matrix)
    if not is_dense(matrix):
        share = 2 * SPARSE_SHARE if entries <= LARGE_ENTRIES else 2 / 3
        return matrix.toarray() if matrix.nnz > share * entries else matrix
    sample = matrix[:: 1 + len(matrix) // 64]
    if np.count_nonzero(sample) > SPARSE_SHARE * sample.size:
        return matrix
    rows, columns = nonzero_positions(matrix)
    return from_entries(matrix[rows, columns], rows, columns, matrix.shape)


def longest_row(matrix: Matrix) -> int:
    """A bound on the non-zeros in a row, which is the number of terms in an entry of `matrix @ other`."""
    if is_dense(matrix):
        return int(matrix.shape[1])
    return int(row_lengths(matrix).max(initial=0))


def row_lengths(matrix: Matrix) -> Array:
    """The stored entries in each row of a sparse matrix."""
    return np.diff(matrix.indptr) if matrix.format == "csr" else np.bincount(matrix.indices, minlength=matrix.shape[0])


def row_sums(matrix: Matrix) -> Array:
    """For short sparse rows, a product is several times faster than SciPy's sum."""
    is_short = not is_dense(matrix) and longest_row(matrix) <= FEW_TERMS
    return np.asarray(matrix @ np.ones(matrix.shape[1]) if is_short else matrix.sum(axis=1))


def any_in_rows(table: Mask) -> Mask:
    """For many short rows, a product is several times faster than NumPy's `any`."""
    return np.asarray(table @ np.ones(table.shape[1], bool))


def by_rows(matrix: Matrix) -> Rows:
    """A sparse matrix for a compiled loop. Unsigned indices spare Numba its test for negative ones."""
    rows = matrix.tocsr()
    columns = rows.indices.astype(np.int32, copy=False).view(np.uint32)
    return rows.indptr.astype(np.uint64), columns, rows.data


def distinct_rows(table: Array) -> tuple[Array, Array]:
    """The first row of each kind, in sorted order, and each row's kind. Far faster than `np.unique` along an axis."""
    order = np.lexsort(table.T[::-1]) if table.shape[1] else np.arange(len(table))
    ordered, is_first, kinds = table[order], np.ones(len(table), bool), np.empty(len(table), np.intp)
    is_first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    kinds[order] = np.cumsum(is_first) - 1
    return order[is_first], kinds


def submatrix(matrix: Matrix, rows: Array, columns: Array) -> Matrix:
    """A copy of the given rows and columns."""
    return matrix[rows].take(columns, axis=1) if is_dense(matrix) else matrix[rows][:, columns]


def column_major(matrix: Array) -> tuple[Array, bool]:
    """`matrix` or its transpose, whichever BLAS can read without a copy, and whether it is the transpose."""
    return (matrix, False) if matrix.flags.f_contiguous else (matrix.T, True)


def multiply(left: Matrix, right: Matrix) -> Matrix:
    """`left @ right`, where `right` may be a vector."""
    if not (is_dense(left) and is_dense(right)) or max(left.size, right.size) <= UNTHREADED_ENTRIES:
        return left @ right
    if not (left.size and right.size):
        return left @ right
    a, transpose_a = column_major(left)
    if right.ndim == 1:
        return blas_routine("gemv", a, right)(1, a, right, trans=transpose_a)
    b, transpose_b = column_major(right)
    # BLAS writes by columns, so asking for the transposed product gives rows, as NumPy does.
    return blas_routine("gemm", a, b)(1, b, a, trans_a=not transpose_b, trans_b=not transpose_a).T


def entrywise_product(left: Matrix, right: Matrix) -> Matrix:
    """CSR matrices of one pattern need no merging of their rows."""
    if is_dense(left) or is_dense(right) or not left.format == right.format == "csr":
        return left * right
    if not (np.array_equal(left.indptr, right.indptr) and np.array_equal(left.indices, right.indices)):
        return left * right
    return sparse.csr_array((left.data * right.data, left.indices, left.indptr), shape=left.shape)


def require_room_for_product(left: Matrix, right: Matrix) -> None:
    """Raises OverBudget if two sparse matrices have a product that fills in, as a sample of its rows shows."""
    if is_dense(left) or is_dense(right):
        return
    rows, limit = left.shape[0], max(MOST_FILL, MOST_GROWTH * (left.nnz + right.nnz))
    if min(rows * right.shape[1], left.nnz * longest_row(right)) <= limit:
        return
    sample = np.random.default_rng(0).integers(rows, size=1 + rows // 1000)
    if (entries := (left[sample] @ right).nnz * rows / len(sample)) > limit:
        raise OverBudget(f"a product of sparse matrices would have about {entries:.2g} entries, over {limit:.2g}")


def lower_gram(matrix: Array) -> Array:
    """The lower triangle of `matrixᴴ matrix`, in column order; the rest is zero."""
    if np.iscomplexobj(matrix):
        return np.asarray(blas_routine("herk", matrix)(1, matrix, trans=2, lower=True))
    a, transposed = column_major(matrix)
    return np.asarray(blas_routine("syrk", a)(1, a, trans=not transposed, lower=True))


def inverse(matrix: Array) -> Array | None:
    """In the storage order of `matrix`. None if elimination meets a zero pivot."""
    a, transposed = column_major(matrix)
    factors, pivots, singular = lapack_routine("getrf", a)(a)
    if singular:
        return None
    inverted: Array = lapack_routine("getri", a)(factors, pivots, lwork=128 * len(a), overwrite_lu=True)[0]
    return inverted.T if transposed else inverted


def length_bound(entries: Array) -> float:
    """An upper bound on the Euclidean or Frobenius norm, even if the squares underflow."""
    return float(np.sqrt((np.abs(entries) ** 2).sum() + FLOOR)) * above(accumulated(entries.size + 8))


def plus_transpose(matrix: Array) -> Array:
    """The lower triangle of `matrix + matrix.T`, in column order; the rest is not to be read."""
    (matrix, _), tile = column_major(matrix), 128  # two tiles fit the cache
    total = np.zeros(matrix.shape, matrix.dtype, order="F")
    for j in range(0, len(matrix), tile):
        for i in range(j, len(matrix), tile):
            rows, columns = slice(i, i + tile), slice(j, j + tile)
            np.add(matrix[rows, columns], matrix[columns, rows].T, out=total[rows, columns])
    return total


def mirrored(lower: Array) -> Array:
    """The symmetric matrix with this lower triangle, in double precision."""
    full, tile = lower.astype(float, order="F"), 128
    for j in range(0, len(full), tile):
        block = slice(j, j + tile)
        full[block, block] = np.tril(full[block, block]) + np.tril(full[block, block], -1).T
        full[block, j + tile :] = full[j + tile :, block].T
    return full


def add_to_diagonal(matrix: Array, shift: Any) -> None:
    np.einsum("ii->i", matrix)[...] += shift
