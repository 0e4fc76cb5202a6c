"""Structure in a set of particles, from the eigenvectors of their Gram matrix."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import LinAlgError, eigh, polar, qr

from grl_impl.fields.precision import EPSILON, prior_variances
from grl_impl.kernels.blocks import row_blocks, row_products
from grl_impl.kernels.foreign import KernelLike, as_kernel
from grl_impl.kernels.inputs import as_count, as_points, read_only
from grl_impl.numerics.matrices import multiply
from grl_spec.errors import InputError
from grl_spec.kernel_protocols import Array

MOST_CLUSTERS_GUESSED = 20
SPARE_VECTORS = 3


class KernelPCA:
    """The `count` directions of the RKHS along which the points vary most about their mean.

    Calling it gives the coordinates of any points, `[point, count]`. `variances` holds the points' variance
    along each direction. Where they span fewer directions, the rest have variance and coordinates 0.
    """

    def __init__(self, kernel: KernelLike, points: ArrayLike, count: int = 2) -> None:
        self.kernel = as_kernel("kernel", kernel)
        self.points = read_only(np.array(self.kernel.read_points("points", points), order="F"))
        count = _as_count_of(self.points, count)
        rounding = len(self.points) * EPSILON * prior_variances(self.kernel, self.points).max()
        gram = self.kernel.gram(self.points, self.points)
        self._means = gram.mean(axis=0)
        gram -= self._means
        gram -= (self._means - self._means.mean())[:, None]
        eigenvalues, vectors = _leading_eigenpairs(gram, count)
        is_real = eigenvalues > 4 * rounding  # centring sums four terms
        self.variances = read_only(np.where(is_real, eigenvalues, 0) / len(self.points))
        axes = vectors * is_real / np.sqrt(np.where(is_real, eigenvalues, 1))
        self._axes = (axes - axes.mean(axis=0)).T  # each sums to 0, and so centres a query's row

    def __call__(self, X: ArrayLike) -> Array:
        queries = as_points("X", X, self.points.shape[1])
        coordinates = np.empty((len(queries), len(self._axes)))
        for rows in row_blocks(len(queries), len(self.points)):
            gram = self.kernel.gram(queries[rows], self.points)
            coordinates[rows] = row_products(np.subtract(gram, self._means, out=gram), self._axes)
        return coordinates


def spectral_clusters(kernel: KernelLike, points: ArrayLike, count: int | None = None) -> NDArray[np.intp]:
    """A label for each point, numbered in order of appearance, from a normalised cut of the Gram matrix.

    Without `count`, the largest gap among the leading eigenvalues sets it, up to 20. Nothing is random.
    """
    checked = as_kernel("kernel", kernel)
    affinity = _normalised_affinity(checked(checked.read_points("points", points)))
    if count is None:
        _as_count_of(affinity, 1)
        eigenvalues, vectors = _leading_eigenpairs(affinity, min(MOST_CLUSTERS_GUESSED + 1, len(affinity)))
        gaps = -np.diff(eigenvalues, append=0)[:MOST_CLUSTERS_GUESSED]
        has_gap = gaps.max() > len(affinity) * EPSILON  # none, if more clusters than that are wholly apart
        vectors = vectors[:, : np.argmax(gaps) + 1 if has_gap else MOST_CLUSTERS_GUESSED]
    else:
        eigenvalues, vectors = _leading_eigenpairs(affinity, _as_count_of(affinity, count))
        # A vector of eigenvalue 0 is arbitrary, and would part points that the kernel cannot tell apart.
        vectors = vectors[:, : max(1, np.count_nonzero(eigenvalues > len(affinity) * EPSILON))]
    # Pivoting picks one typical point of each cluster. A rotation then turns those onto the axes.
    typical = qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    labels = np.argmax(np.abs(vectors @ polar(vectors[typical].T)[0]), axis=1)
    _, first_rows, positions = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[positions]


def _normalised_affinity(gram: Array) -> Array:
    if np.any(gram < 0):
        i, j = np.argwhere(gram < 0)[0]
        raise InputError(f"k(points[{i}], points[{j}]) is {gram[i, j]:g}, but clustering needs it to be at least 0")
    degrees = gram.sum(axis=1)
    scales = 1 / np.sqrt(np.where(degrees > 0, degrees, 1))
    affinity: Array = gram * scales
    affinity *= scales[:, None]
    return affinity


def _leading_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """The largest first, each vector with its largest entry positive."""
    eigenvalues, vectors = _by_block_lanczos(matrix, count) or _by_lapack(matrix, count)
    eigenvalues, vectors = eigenvalues[::-1][:count], vectors[:, ::-1][:, :count]
    return eigenvalues, vectors * np.sign(vectors[np.argmax(np.abs(vectors), axis=0), np.arange(count)])


def _by_lapack(matrix: Array, count: int) -> tuple[Array, Array]:
    """Its driver for a subset can return too few pairs when eigenvalues repeat. All are then found."""
    with suppress(LinAlgError):
        eigenvalues, vectors = eigh(matrix, subset_by_index=(len(matrix) - count, len(matrix) - 1), driver="evx")
        if len(eigenvalues) == count:
            return eigenvalues, vectors
    return eigh(matrix, driver="evd")


def _by_block_lanczos(matrix: Array, count: int) -> tuple[Array, Array] | None:
    """Pairs in rising order that are right to rounding. None if that costs more than a full solution."""
    width = count + SPARE_VECTORS  # a single vector would miss the copies of a repeated eigenvalue
    block = np.random.default_rng(0).standard_normal((len(matrix), width))
    basis = images = np.empty((len(matrix), 0))
    for _ in range(len(matrix) // (6 * width) if len(matrix) >= 64 * width else 0):
        for _ in range(2):  # the first leaves mostly rounding errors, where the block lies within the basis
            block = qr(block - multiply(basis, multiply(basis.T, block)), mode="economic", check_finite=False)[0]
        basis, block = np.hstack([basis, block]), multiply(matrix, block)
        images = np.hstack([images, block])
        eigenvalues, rotation = eigh(multiply(basis.T, images), driver="evd", check_finite=False)
        leading, vectors = eigenvalues[-count:], multiply(basis, rotation[:, -count:])
        misses = multiply(images, rotation[:, -count:]) - vectors * leading
        is_orthonormal = np.abs(multiply(vectors.T, vectors) - np.eye(count)).max() <= len(matrix) * EPSILON
        if is_orthonormal and np.abs(misses).max() <= 16 * EPSILON * np.abs(eigenvalues).max():
            return leading, vectors
    return None


def _as_count_of(points: Array, given: int) -> int:
    count = as_count("count", given)
    if count > len(points):
        raise InputError(f"count is {count}, but there are only {len(points)} points")
    return count
