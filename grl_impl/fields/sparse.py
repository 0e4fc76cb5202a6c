"""A field that absorbs any number of samples into a fixed budget of particles."""

import math
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import norm, qr
from scipy.linalg.blas import dgemv, dger

from grl_impl.fields.base import BaseField, Posterior
from grl_impl.fields.cholesky import Cholesky
from grl_impl.fields.formulas import posterior_variance
from grl_impl.fields.particles import Particles
from grl_impl.fields.precision import floored_noises, prior_variances
from grl_impl.fields.weights import Weights, regress_by_qr
from grl_impl.kernels.base import Kernel
from grl_impl.kernels.blocks import row_blocks, row_products, squared_row_norms
from grl_impl.kernels.features import REDUNDANT, choose_landmarks
from grl_impl.kernels.foreign import KernelLike
from grl_impl.kernels.inputs import as_count, read_only
from grl_spec.kernel_protocols import Array

# A landmark's novelty is its variance given all the others.
LEAST_NOVELTY = 1e-10  # as a share of k(z, z); it bounds the condition number of the landmarks' Gram matrix
SWAP_GAIN = 2  # a swap multiplies that matrix's determinant by at least this, so swaps die out


class SparseField(BaseField):
    """A Gaussian process on at most `budget` particles, chosen to cover the samples' points.

    Every sample counts, whether or not its point is kept. What the particles cannot explain at its point is
    added to its noise (the FITC approximation). While all points fit in the budget, this is `Field`,
    except that a point whose variance given the others is below 1e-10·k(z, z) is never kept.
    A noise below 1e-12·k(z, z) counts as that much.
    """

    def __init__(self, kernel: KernelLike, noise: float = 0.01, budget: int = 200) -> None:
        super().__init__(kernel, noise)
        self._budget = as_count("budget", budget)
        self._solved = LandmarkPosterior.of(self._kernel, Particles.empty(self.dimension or 0), self._budget)

    def __len__(self) -> int:
        return len(self._solved.landmarks)

    @property
    def budget(self) -> int:
        return self._budget

    @property
    def points(self) -> Array:
        """Where the particles are."""
        return read_only(self._solved.landmarks)

    def fit(self, Z: ArrayLike, q: ArrayLike, noise: ArrayLike | None = None) -> Self:
        """Start afresh from these samples, in O(n·budget²). `noise` may be one variance for each."""
        samples = self._read_particles(Z, q, noise)
        self._solved = LandmarkPosterior.of(self._kernel, samples, self._budget)
        self._dimension = samples.points.shape[1] if len(samples) else None
        return self

    def add(self, z: ArrayLike, value: float, noise: float | None = None) -> None:
        """Absorb a sample in O(budget²), or O(budget³) on the rare occasion that it displaces a particle."""
        sample = self._read_particle(z, value, noise)
        if len(self) == 0:
            self.fit(sample.points, sample.values, sample.noises)
        else:
            self._solved.absorb(sample, self._budget)

    @property
    def _posterior(self) -> Posterior:
        return self._solved


class LandmarkPosterior(Posterior):
    """A Gaussian over the weights of the Nyström features L⁻¹k(landmarks, ·)."""

    def __init__(self, kernel: Kernel, landmarks: Array, lower: Array) -> None:
        self.kernel, self.landmarks, self._factor = kernel, np.asfortranarray(landmarks), Cholesky(lower)
        self._weights = Weights(np.zeros(len(landmarks)), np.eye(len(landmarks)))
        self._redundancy = self._measure_redundancy()

    @classmethod
    def of(cls, kernel: Kernel, samples: Particles, budget: int) -> Self:
        if len(samples) == 0:
            return cls(kernel, samples.points, np.empty((0, 0)))
        priors = prior_variances(kernel, samples.points)
        chosen, lower = choose_landmarks(kernel, samples.points, min(budget, len(samples)))
        posterior = cls(kernel, samples.points[chosen], lower)
        if chosen:
            features, residuals = posterior._project(samples.points)
            noises = floored_noises(samples.noises + residuals, priors, REDUNDANT)
            posterior._weights = regress_by_qr(features, samples.values, noises)
        return posterior

    @cached_property
    def terms(self) -> tuple[Array, Array]:
        return self.landmarks, self._factor.unwhiten(self._weights.mean)

    def moments(self, X: Array) -> tuple[Array, Array]:
        mean, variance = np.empty(len(X)), np.empty(len(X))
        for rows in row_blocks(len(X), len(self.landmarks)):
            features, residuals = self._project(X[rows])
            mean[rows], variance[rows] = self._weights.moments(features)
            variance[rows] += residuals
        return mean, variance

    def norm(self) -> float:
        return float(norm(self._weights.mean))

    def absorb(self, sample: Particles, budget: int) -> None:
        prior = prior_variances(self.kernel, sample.points)
        (features,), (residual,) = self._project(sample.points)
        self._forget("terms")
        displaced = None
        if residual > LEAST_NOVELTY * prior[0]:
            # What the new point would add to the diagonal of the inverse Gram matrix.
            increase = self._factor.unwhiten(features) ** 2 / residual
            crowds = np.max(increase * self.kernel.gram_diagonal(self.landmarks)) * LEAST_NOVELTY > 1
            has_room = len(self.landmarks) < budget and not crowds
            redundancy = self._redundancy + increase
            if not has_room and redundancy.max() * residual > SWAP_GAIN:
                displaced = int(np.argmax(redundancy))
            if has_room or displaced is not None:
                self._redundancy = np.append(redundancy, 1 / residual)
                features, residual = self._admit(sample.points, features, math.sqrt(residual)), 0.0
        self._observe(features, sample.values[0], floored_noises(sample.noises + residual, prior, REDUNDANT)[0])
        if displaced is not None:
            self._evict(displaced)

    def _project(self, X: Array) -> tuple[Array, Array]:
        """The features of X, and the prior variance that they leave unexplained."""
        features = self._factor.whiten(self.kernel.gram(X, self.landmarks).T).T
        residuals = posterior_variance(self.kernel.gram_diagonal(X), squared_row_norms(features))
        return features, np.maximum(residuals, 0)

    def _admit(self, point: Array, features: Array, pivot: float) -> Array:
        """Make the point a landmark, whose new weight is still at its prior. Returns its features."""
        self._factor.append(features, pivot)
        self.landmarks = np.asfortranarray(np.concatenate([self.landmarks, point]))
        root = np.pad(self._weights.root, (0, 1))
        root[-1, -1] = 1
        self._weights = Weights(np.append(self._weights.mean, 0.0), root)
        return np.append(features, pivot)

    def _observe(self, features: Array, value: float, noise: float) -> None:
        """A Kalman step in Potter's square-root form, which keeps the covariance semidefinite."""
        mean, root = self._weights.mean, self._weights.root.T
        spread = dgemv(1.0, root, features, trans=1)
        variance = np.sum(spread * spread) + noise
        gain = dgemv(1 / variance, root, spread)
        root = dger(-1 / (1 + math.sqrt(noise / variance)), gain, spread, a=root, overwrite_a=1)
        self._weights = Weights(mean + gain * (value - np.sum(features * mean)), root.T)

    def _evict(self, index: int) -> None:
        """Drop a landmark. The posterior of the values at the others is kept exactly."""
        kept_rows = np.delete(self._factor.lower, index, axis=0)
        self._factor.delete(index)
        self.landmarks = np.asfortranarray(np.delete(self.landmarks, index, axis=0))
        new_from_old = self._factor.whiten(kept_rows)
        root = qr(row_products(self._weights.root, new_from_old), mode="r")[0][:-1]
        self._weights = Weights(dgemv(1.0, new_from_old, self._weights.mean), np.asarray(root, np.float64))
        self._redundancy = self._measure_redundancy()

    def _measure_redundancy(self) -> Array:
        """The diagonal of the inverse Gram matrix: for each landmark, 1 / novelty."""
        return squared_row_norms(self._factor.inverse().T) if len(self._factor) else np.empty(0)
