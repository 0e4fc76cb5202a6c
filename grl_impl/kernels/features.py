"""Finite feature maps with φ(x)·φ(y) ≈ k(x, y). Each returns a plain `[point, feature]` array."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dgemv

from grl_impl.kernels.base import Kernel
from grl_impl.kernels.blocks import row_products
from grl_impl.kernels.foreign import KernelLike, as_kernel
from grl_impl.kernels.inputs import as_count, as_points, read_only
from grl_impl.numerics.compilation import compile_loop
from grl_impl.numerics.elementary import sin_pi
from grl_impl.numerics.vector_threads import share_rows
from grl_spec.errors import InputError
from grl_spec.kernel_protocols import Array

# A point is redundant once the others explain all but this share of its variance.
REDUNDANT = 1e-12
SINE_WORK = 16  # in multiply-adds
MOST_HALF_TURNS = 2.0**40  # from 2⁵² on every float is whole, and a wave that is counted in half turns vanishes


class NystromFeatures:
    """The coordinates of k(·, x) in an orthonormal basis for the span of some landmarks.

    The landmarks are at most `count` of `points`: each in turn is the one that those before it explain
    least. Redundant points are never taken, so the features are independent and may be fewer than `count`.
    φ(x)·φ(y) = k(x, y) whenever x or y is a landmark.
    """

    def __init__(self, kernel: KernelLike, points: ArrayLike, count: int | None = None) -> None:
        self.kernel = as_kernel("kernel", kernel)
        candidates = self.kernel.read_points("points", points)
        most = len(candidates) if count is None else min(as_count("count", count), len(candidates))
        chosen, self.factor = choose_landmarks(self.kernel, candidates, most)
        if len(chosen) == 0:
            raise InputError("points holds no point with k(x, x) > 0, so there is no landmark")
        self.landmarks = read_only(np.asfortranarray(candidates[chosen]))

    def __len__(self) -> int:
        return len(self.landmarks)

    def __call__(self, X: ArrayLike) -> Array:
        queries = as_points("X", X, self.landmarks.shape[1])
        gram = self.kernel.gram(queries, self.landmarks)
        features: Array = solve_triangular(self.factor, gram.T, lower=True, overwrite_b=True, check_finite=False).T
        return features


def choose_landmarks(kernel: Kernel, points: Array, most: int) -> tuple[list[int], Array]:
    """Pivoted Cholesky, in O(len(points)·most²): the chosen rows, and the factor of their Gram matrix."""
    points = np.asfortranarray(points)
    priors = kernel.gram_diagonal(points)
    unexplained, least, features = np.maximum(priors, 0), REDUNDANT * priors, np.empty((most, len(points)))
    chosen: list[int] = []
    for k in range(most):
        best = int(unexplained.argmax())
        if unexplained[best] == 0:
            break
        features[k] = kernel.gram(points[best : best + 1], points)[0]
        if k:
            dgemv(-1.0, features[:k].T, features[:k, best], 1.0, features[k], overwrite_y=True)
        take_out(features[k], best, unexplained, least)
        chosen.append(best)
    return chosen, np.tril(features[: len(chosen), chosen].T)


def _take_out(feature: Array, landmark: int, unexplained: Array, least: Array) -> None:
    """Scales what is left of the landmark's column into its feature, and takes that from each point's variance."""
    pivot = np.sqrt(unexplained[landmark])
    for i in range(len(feature)):
        feature[i] /= pivot
        left = unexplained[i] - feature[i] * feature[i]
        unexplained[i] = left if left > least[i] else 0.0
    unexplained[landmark] = 0


class FourierFeatures:
    """`count` random waves, whose inner product is an unbiased estimate of a stationary kernel."""

    def __init__(self, kernel: KernelLike, count: int, dimension: int | None = None, seed: int = 0) -> None:
        self.kernel = as_kernel("kernel", kernel)
        count = as_count("count", count)
        if dimension is None and self.kernel.dimension is None:
            raise InputError(f"give the dimension of the points, which {self.kernel} does not fix")
        dimension = as_count("dimension", self.kernel.dimension if dimension is None else dimension)
        self.kernel.check_dimension("dimension", dimension)
        rng = np.random.default_rng(as_count("seed", seed, least=0))
        # Waves come in pairs a quarter turn apart, which cancels the variance that the phase would add.
        pairs = (count + 1) // 2
        frequencies = self.kernel.sample_frequencies(rng, pairs, dimension)
        self.frequencies = read_only(np.repeat(frequencies, 2, axis=0)[:count])
        self.phases = read_only((rng.uniform(0, 2 * np.pi, (pairs, 1)) + np.array([0, np.pi / 2])).ravel()[:count])
        self._half_turns = np.abs(self.frequencies).sum(axis=1) / np.pi  # the most, within the unit cube
        self._amplitude = np.sqrt(2 * self.kernel.gram_diagonal(np.zeros((1, dimension)))[0] / count)

    def __len__(self) -> int:
        return len(self.phases)

    def __call__(self, X: ArrayLike) -> Array:
        points = as_points("X", X, self.frequencies.shape[1])
        features = row_products(points, self.frequencies / np.pi)
        shifts = self.phases / np.pi + 0.5  # in half turns, and from a sine to a cosine
        share_rows(partial(to_waves, features, shifts, self._amplitude), len(features), SINE_WORK * len(self))
        # A rough kernel's spectrum has a heavy tail. Such fast waves are noise, but hold their share of the variance.
        reach = max(points.max(initial=0), -points.min(initial=0))
        if (is_fast := self._half_turns * reach > MOST_HALF_TURNS).any():
            angles = row_products(points, self.frequencies[is_fast]) + self.phases[is_fast]
            features[:, is_fast] = self._amplitude * np.cos(angles)
        return features


def _to_waves(half_turns: Array, shifts: Array, amplitude: float, start: int, stop: int) -> None:
    for row in half_turns[start:stop]:
        for j in range(len(shifts)):
            row[j] = amplitude * sin_pi(row[j] + shifts[j])


to_waves, take_out = compile_loop(_to_waves), compile_loop(_take_out)
