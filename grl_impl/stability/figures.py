"""The figures that go with a verdict: those of the matrix, and here those of the values that the features give."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from flint import fmpq_poly

from grl_impl.learners.rational import RationalProcess
from grl_impl.learners.targets import Fitted
from grl_impl.numerics.budget import OverBudget, afford, characteristic_price
from grl_impl.numerics.matrices import Array, multiply
from grl_impl.problems.updates import Updates
from grl_impl.stability import spectrum
from grl_impl.stability.exact import characteristic_polynomial, without_zero_roots
from grl_impl.stability.matrix_figures import DETAIL_BUDGET, MOST_DETAILED_WEIGHTS, MatrixFigures
from grl_impl.stability.projection import Contraction, Projection

MOST_PROJECTED_ENTRIES = 20_000_000


def can_project(updates: Updates) -> bool:
    """Π works from a dense basis of the features."""
    rows, width = updates.features.shape
    return rows * width <= MOST_PROJECTED_ENTRIES and width <= MOST_DETAILED_WEIGHTS


@dataclass(frozen=True)
class Objectives:
    """Root-mean-square errors under the weights D. The first is None if the true values are not finite."""

    value_error: float | None
    bellman_error: float
    projected_bellman_error: float


@dataclass(frozen=True, repr=False)
class Figures(MatrixFigures):
    @property
    def numerical_rank(self) -> int | None:
        """Below `rank` if some features are dependent up to rounding. Π and the value errors use it."""
        return self._projection.rank if self._projection else None

    @cached_property
    def contraction(self) -> Contraction | None:
        if self._projection is None:
            return None
        estimate = self._projection.contraction
        with suppress(OverBudget):  # a long chain of states can make the estimate meaningless
            return replace(estimate, spectral_radius=self._exact_projected_radius())
        return estimate

    def _exact_projected_radius(self) -> float:
        """ΠT acts on the span of the features as a sweep of fitted iteration does."""
        width, budget = self.system.problem.n_features, min(DETAIL_BUDGET, self.system.budget)
        afford("the exact spectral radius", characteristic_price(width, 20 * width), budget)
        sweep = Fitted().expected_system(RationalProcess(self.system.updates, budget))[0].entries
        moving, zeros = without_zero_roots(characteristic_polynomial(sweep, budget))
        roots = spectrum.exact_roots(moving(fmpq_poly([1, -1])))
        return float(np.abs(roots).max(initial=zeros > width - (self.rank or 0)))

    @cached_property
    def least_value_error(self) -> float | None:
        """The least that any weights have."""
        updates = self.system.updates
        if self._projection is None or np.isnan(updates.true_values[updates.visited]).any():
            return None
        return self._projection.distance_from_span(updates.true_values)

    @cached_property
    def objectives(self) -> Objectives | None:
        """At the limit, or at the fixed point."""
        return self.objectives_at(self.limit.weights) if self.limit else None

    def objectives_at(self, weights: Array) -> Objectives | None:
        if self._projection is None:
            return None
        updates, norm = self.system.updates, self._projection.norm
        with np.errstate(all="ignore"):
            values = multiply(updates.feature_matrix, np.asarray(weights, dtype=float))
            residual = self.bellman(values) - values
            value_error = None if self.least_value_error is None else norm(values - updates.true_values)
            return Objectives(value_error, norm(residual), self._projection.projected_norm(residual))

    def bellman(self, values: Array) -> Array:
        """T: the target's expected reward, plus the discounted value of the successor."""
        return self.system.updates.rewards + self.system.updates.expected_next(np.asarray(values, dtype=float))

    def project(self, values: Array) -> Array | None:
        """Π: the nearest values that the features can give, in the D-weighted norm."""
        return self._projection(np.asarray(values, dtype=float)[:, None])[:, 0] if self._projection else None

    @cached_property
    def _projection(self) -> Projection | None:
        updates = self.system.updates
        if not (can_project(updates) and self.system.has_weights) or self.rank is None:
            return None
        if not np.isfinite(updates.weights.mid).all():
            return None
        return Projection(updates, self.rank)
