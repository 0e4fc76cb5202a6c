"""The figures of the expected update itself: its matrix, its spectrum and its limit.

Each is computed when first read: exactly if that is cheap. One is None where it does not exist, or where the problem
is too large for it.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from flint import fmpq_mat, fmpq_poly
from scipy import linalg

from grl_impl.learners.targets import PolyakTarget
from grl_impl.numerics.budget import OverBudget, afford, characteristic_price
from grl_impl.numerics.matrices import Array
from grl_impl.numerics.rationals import longest_entry, nearest_floats
from grl_impl.stability import spectrum
from grl_impl.stability.exact import characteristic_polynomial, without_zero_roots
from grl_impl.stability.expected import ExpectedSystem
from grl_impl.stability.limit import Limit, exact_limit, float_limit
from grl_impl.stability.system import Decision

DETAIL_BUDGET = 0.2  # a figure is exact if that costs no more, or if the verdict has paid for it
MOST_DETAILED_WEIGHTS = 4000
MOST_EXACT_ROOTS = 32


@dataclass(frozen=True, repr=False)
class MatrixFigures:
    system: ExpectedSystem
    decision: Decision
    budget: float | None = field(default=None, kw_only=True)  # for exact figures, in place of the usual one

    @property
    def weights(self) -> Array:
        """How often each state is updated, or each pair if the features are of actions. They sum to 1."""
        return self.system.updates.weights.mid.copy()

    @property
    def A(self) -> Array:
        """The matrix of the expected update u ← u + α(b − Au). The weights come first in u."""
        return nearest_floats(self._exact[0]) if self._exact else np.array(self.system.matrix.mid)

    @property
    def b(self) -> Array:
        return nearest_floats(self._exact[1])[:, 0] if self._exact else self.system.offset.copy()

    @cached_property
    def rank(self) -> int | None:
        """Of the features on the visited rows. If they are large, it counts only dependence that was proved."""
        system, width = self.system, self.system.problem.n_features
        if width > MOST_DETAILED_WEIGHTS:
            return None
        if system.spans == ("visited",) and self.decision.nullity == 0:
            return width
        vectors = system.null_vectors_of("visited")
        return min(width - (vectors.shape[0] if vectors else 0), int(system.updates.visited.sum()))

    @cached_property
    def nullity(self) -> int | None:
        """The dimension of A's null space. If that was not proved, it counts the eigenvalues lost in rounding."""
        if self.decision.nullity is not None:
            return self.decision.nullity
        if self._exact:
            return self.system.size - self._exact[0].rank()
        if self._feature_nullity is None or not self._has_details:
            return self._feature_nullity
        if (
            self.decision.stage == "structure"
            and self.system.spans == ("visited",)
            and self.system.problem.discount < 1
        ):
            return self._feature_nullity  # these theorems allow no other zeros
        return max(self._feature_nullity, int((np.abs(self._float_eigenvalues) <= self._noise).sum()))

    @cached_property
    def eigenvalues(self) -> Array | None:
        """From left to right: of A, where the null space gives exact zeros; or, for a map, of I − A."""
        if self._nonzero_eigenvalues is None:
            return None
        values = np.append(self._nonzero_eigenvalues, np.zeros(self.system.size - len(self._nonzero_eigenvalues)))
        return spectrum.by_real_part(1 - values if self.system.kind == "map" else values)

    @cached_property
    def min_real_eigenvalue(self) -> float | None:
        """Outside the null space. None also if it is lost in rounding."""
        if self.system.kind == "map" or self._leading_eigenvalue is None:
            return None
        return self._leading_eigenvalue.real

    @cached_property
    def spectral_radius(self) -> float | None:
        """Of one sweep or period of a map, on the span of the features."""
        values = self._nonzero_eigenvalues
        if self.system.kind != "map" or values is None or self._feature_nullity is None:
            return None
        has_eigenvalue_one = self.system.size - len(values) > self._feature_nullity
        return float(np.abs(1 - values).max(initial=has_eigenvalue_one))

    @cached_property
    def unstable_mode(self) -> spectrum.UnstableMode | None:
        """The mode that grows fastest."""
        if self.decision.finding not in ("unstable", "neutral") or self._leading_eigenvalue is None:
            return None
        with np.errstate(all="ignore"):
            return spectrum.unstable_mode(self.A, self._leading_eigenvalue, self.system)

    @cached_property
    def expected_step_limit(self) -> float | None:
        """Of the expected update alone. It is not a safe step size: sampled runs need a far smaller one."""
        if self.decision.verdict != "converges" or self.system.kind != "flow" or self._leading_eigenvalue is None:
            return None
        assert self._nonzero_eigenvalues is not None
        return spectrum.expected_step_limit(self._nonzero_eigenvalues)

    @property
    def fixed_point(self) -> Array | None:
        """The weights at which the mean update is zero, if they are unique. If the learner diverges, they repel."""
        return self.limit.weights if self.limit and not self.nullity else None

    @cached_property
    def limit(self) -> Limit | None:
        system = self.system
        if self.nullity is None or not (self._has_details and system.has_weights):
            return None
        if self.nullity and (self.decision.verdict != "converges" or system.kind == "solve"):
            return None
        start = np.zeros(system.size)
        if system.problem.initial_weights is not None:
            copies = 2 if isinstance(system.learner, PolyakTarget) else 1  # a target starts at the weights
            start[: copies * system.problem.n_features] = np.tile(system.problem.initial_weights, copies)
        if self._exact and self._polynomial is not None:
            return exact_limit(*self._exact, start, system.updates)
        if self._leading_eigenvalue is None and self.nullity < system.size:
            return None
        return float_limit(self.A, self.b, start, self.nullity, system.updates)

    @cached_property
    def _feature_nullity(self) -> int | None:
        """The part of the null space that comes from dependent features."""
        system = self.system
        if self.rank is None or not system.size:  # a system that was not derived has no size
            return None
        if system.spans == ("visited",):
            return system.size - self.rank
        return system.null_vectors.shape[0] if system.null_vectors else 0

    @cached_property
    def _has_details(self) -> bool:
        system = self.system
        return system.size <= MOST_DETAILED_WEIGHTS and bool(
            self._exact or (system.obstacle is None and np.isfinite(system.matrix.mid).all())
        )

    @property
    def _budget(self) -> float:
        if self.budget is not None:
            return self.budget
        return self.system.budget if self.decision.stage == "exact" else min(DETAIL_BUDGET, self.system.budget)

    @cached_property
    def _exact(self) -> tuple[fmpq_mat, fmpq_mat] | None:
        with suppress(OverBudget):
            afford("the exact figures", characteristic_price(self.system.size, 20), self._budget)
            matrix, offset = self.system.exact(self._budget)
            afford("the exact figures", characteristic_price(matrix.nrows(), longest_entry(matrix)), self._budget)
            return matrix, offset
        return None

    @cached_property
    def _polynomial(self) -> fmpq_poly | None:
        return self._exact and characteristic_polynomial(self._exact[0], np.inf)

    @property
    def _roots_are_exact(self) -> bool:
        return self._exact is not None and (self.decision.stage == "exact" or self.system.size <= MOST_EXACT_ROOTS)

    @cached_property
    def _nonzero_eigenvalues(self) -> Array | None:
        if self._polynomial is not None and self._roots_are_exact:
            return spectrum.exact_roots(without_zero_roots(self._polynomial)[0])
        if self.nullity is None or not self._has_details:
            return None
        values = self._float_eigenvalues
        return spectrum.by_real_part(values[np.argsort(np.abs(values))[self.nullity :]])

    @cached_property
    def _float_eigenvalues(self) -> Array:
        return np.asarray(linalg.eigvals(self.A))

    @property
    def _noise(self) -> float:
        """About what rounding alone makes of a zero eigenvalue."""
        return float(4 * self.system.size * np.finfo(float).eps * np.abs(self._float_eigenvalues).max())

    @cached_property
    def _leading_eigenvalue(self) -> complex | None:
        """That of A whose mode grows the fastest, or decays the slowest."""
        values, kind = self._nonzero_eigenvalues, self.system.kind
        if values is None or not len(values) or not values.all():  # a zero here is an underflow
            return None
        rates = spectrum.growth_rates(values, kind)
        belied = {"converges": rates.max() >= 0, "diverges": rates.max() < 0}.get(self.decision.verdict)
        leading = complex(values[rates.argmax()])
        is_lost = not self._roots_are_exact and ((belied and kind != "solve") or abs(leading) <= self._noise)
        return None if is_lost else leading
