"""Bayesian linear regression: the posterior of a field whose kernel is an inner product of few features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import norm, solve_triangular, svd
from scipy.linalg.lapack import dgeqrt, dtrtri

from grl_impl.fields.base import Posterior
from grl_impl.fields.formulas import weight_gain, weight_variance
from grl_impl.fields.particles import Particles, precision_ratios
from grl_impl.fields.precision import EPSILON, prior_variances
from grl_impl.kernels.base import Kernel
from grl_impl.kernels.blocks import row_blocks, row_products, squared_row_norms
from grl_impl.kernels.monomials import MonomialFeatures
from grl_spec.kernel_protocols import Array

# Shares of the largest k(z, z), and of the largest noise.
NOISE_THAT_COSTS_HALF_THE_DIGITS = 1e-8
LEAST_NOISE_RATIO = 1e-12
QR_BLOCK = 32


@dataclass(frozen=True)
class Weights:
    """A Gaussian over the features' weights, with covariance rootᵀ·root."""

    mean: Array
    root: Array

    def moments(self, features: Array) -> tuple[Array, Array]:
        """The mean and variance of features·weights. The variance is a sum of squares: nothing cancels."""
        return np.einsum("ij,j->i", features, self.mean), squared_row_norms(row_products(features, self.root))


def regress_by_qr(features: Array, values: Array, noises: Array) -> Weights:
    """As `regress`, several times faster, for noises that are not lost in the features' rounding.

    The prior is a row for each weight. QR of all the rows gives the root of the precision, and never squares them.
    """
    count, width = features.shape
    rows, deviations = np.zeros((count + width, width + 1), order="F"), np.sqrt(noises)
    unit = np.abs(values).max(initial=1)  # so that a large value over a small deviation does not overflow
    np.divide(features, deviations[:, None], out=rows[:count, :width])
    rows[:count, width], rows[count:, :width] = values / unit / deviations, np.eye(width)
    upper = np.triu(dgeqrt(min(QR_BLOCK, width), rows, overwrite_a=True)[0][:width])
    root = dtrtri(upper[:, :width])[0].T
    return Weights(unit * solve_triangular(upper[:, :width], upper[:, width], check_finite=False), root)


def regress(features: Array, values: Array, noises: Array) -> tuple[Weights, Array]:
    """The posterior of standard normal weights, and coefficients α for which its mean is featuresᵀα."""
    noise = np.min(noises, keepdims=True)
    scales = np.sqrt(precision_ratios(noise, noises))  # after which every row has that least noise
    is_wide = len(features) < features.shape[1]
    left, singular, right = svd(scales[:, None] * features, full_matrices=is_wide)
    singular = singular[singular > EPSILON * np.sqrt(features.size) * singular[0]]
    rank = len(singular)
    along = weight_gain(singular, noise) * ((scales * values) @ left[:, :rank])
    deviations = np.ones(len(right))  # where the data say nothing, the prior stands
    deviations[:rank] = np.sqrt(weight_variance(singular, noise))
    weights = Weights(along @ right[:rank], deviations[:, None] * right)
    return weights, scales * (left[:, :rank] @ (along / singular))


class PolynomialPosterior(Posterior):
    """For a polynomial kernel with little noise, where the Gram matrix would square away the precision."""

    def __init__(self, kernel: Kernel, features: MonomialFeatures, particles: Particles) -> None:
        self.kernel, self._features, self._particles = kernel, features, particles

    @staticmethod
    def suits(kernel: Kernel, particles: Particles) -> bool:
        if len(particles) == 0:
            return False
        least, most = particles.noises.min(), particles.noises.max()
        largest_prior = prior_variances(kernel, particles.points).max()
        return bool(LEAST_NOISE_RATIO * most <= least < NOISE_THAT_COSTS_HALF_THE_DIGITS * largest_prior)

    @cached_property
    def _solution(self) -> tuple[Weights, Array]:
        particles = self._particles
        return regress(self._features(particles.points), particles.values, particles.noises)

    @property
    def terms(self) -> tuple[Array, Array]:
        return self._particles.points, self._solution[1]

    def moments(self, X: Array) -> tuple[Array, Array]:
        mean, variance = np.empty(len(X)), np.empty(len(X))
        self.kernel.gram_diagonal(X)  # refuses points at which the features would overflow
        for rows in row_blocks(len(X), self._features.size):
            mean[rows], variance[rows] = self._solution[0].moments(self._features(X[rows]))
        return mean, variance

    def mean(self, X: Array) -> Array:
        return self.moments(X)[0]

    def gradient(self, X: Array) -> Array:
        gradient = np.empty(X.shape)
        self.kernel.gram_diagonal(X)  # as in `moments`
        for rows in row_blocks(len(X), self._features.size):
            for k in range(X.shape[1]):
                gradient[rows, k] = self._features.derivative(X[rows], k) @ self._solution[0].mean
        return gradient

    def norm(self) -> float:
        return float(norm(self._solution[0].mean))
