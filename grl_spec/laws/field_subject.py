"""A field under test, and the small problems on which the laws try it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from hypothesis import strategies as st

from grl_spec.errors import InputError
from grl_spec.field_definitions import Figure, Posterior, posterior
from grl_spec.kernel_protocols import Array, Field, MakeField
from grl_spec.laws.calls import answer, attempt, first_where
from grl_spec.laws.kernel_probe import Gram
from grl_spec.laws.kernel_subject import KernelSubject
from grl_spec.laws.law import NotApplicable, Violated, Violation, search
from grl_spec.strategies.kernel_particles import Particles, particle_sets, point_sets

EXAMPLES = 40
MAX_PARTICLES = 6
QUERIES = 4
# As shares of the prior variance. None is 1, so that a noise taken for a deviation shows.
NOISES = (0.1, 4.0, 1e-3)


@dataclass(frozen=True, eq=False)
class Trial:
    """Particles, their noise variance, and the points at which to query the field."""

    Z: Array
    q: Array
    noise: float
    X: Array

    def first(self, count: int) -> "Trial":
        return Trial(self.Z[:count], self.q[:count], self.noise, self.X)


@dataclass(frozen=True, eq=False)
class FieldSubject:
    make_field: MakeField
    space: KernelSubject

    def __post_init__(self) -> None:
        wanted = "make_field: make_field(kernel, noise) must return an object with fit(Z, q) and mean(X)"
        try:
            field = self.make_field(self.space.kernel, 1.0)
        except Exception as error:
            raise InputError(f"{wanted}, but raised {type(error).__name__}: {error}") from error
        if not isinstance(field, Field):
            raise InputError(f"{wanted}, not {type(field).__name__}")
        if self.space.home is None:
            raise InputError("kernel: it is NaN or infinite at every point tried")

    @property
    def pool(self) -> Gram:
        """The points that trials draw on."""
        return self.space.samples[0]

    @property
    def prior_variance(self) -> float:
        return float(np.mean(self.pool.deviations**2))

    @cached_property
    def precision(self) -> float:
        """The unit roundoff of the kernel or of the field, whichever is coarser."""
        Z = self.pool.points[:1]
        mean = attempt(self.fitted(Trial(Z, np.ones(1), self.prior_variance, Z)).mean, Z)
        dtype = np.result_type(np.asarray(mean).dtype, np.float16)
        return max(self.space.rounding.precision, float(np.finfo(dtype).eps) / 2)

    @cached_property
    def entry_error(self) -> float:
        """The ε of `Figure`: the kernel's own error, and a Cholesky solve's 3n + 1 roundings."""
        solve = (3 * MAX_PARTICLES + 1) * self.precision
        return 2 * (self.space.rounding.error(self.pool) + solve)  # the field's, and the definition's

    def require(self, protocol: type, method: str) -> None:
        if not isinstance(self.make_field(self.space.kernel, 1.0), protocol):
            raise NotApplicable(f"the field has no method {method}")

    def fitted(self, trial: Trial) -> Any:
        field = attempt(self.make_field, self.space.kernel, trial.noise)
        fitted = attempt(field.fit, trial.Z, trial.q)
        return field if fitted is None else fitted

    def query(self, method: Callable[[Array], object], trial: Trial) -> Array:
        return answer(method, trial.X, shape=(len(trial.X),))

    def definition(self, trial: Trial) -> Posterior:
        return posterior(self.space.probe.square(np.concatenate([trial.Z, trial.X])), trial.q, trial.noise)

    def mismatch(self, name: str, values: Array, figure: Figure) -> str | None:
        wrong = np.atleast_1d(~(abs(values - figure.value) <= self.entry_error * figure.sensitivity))
        if (entry := first_where(wrong)) is None:
            return None
        place = f" at X[{entry[0]}]" if values.ndim else ""
        return f"{name}{place} is {values.flat[entry[0]]:.9g}, but should be {figure.value.flat[entry[0]]:.9g}"

    def search(self, complaint: Callable[[Trial], str | None], noises: tuple[float, ...] = NOISES) -> Violation | None:
        """The simplest trial that draws a complaint."""

        def trial_of(particles: Particles, share: float, elsewhere: Array) -> Trial:
            # One query is at a particle. Their number is fixed, for the sake of fields written in JAX.
            X = np.resize(np.concatenate([particles.points[:1], elsewhere]), (QUERIES, self.space.dim))
            return Trial(particles.points, particles.values, float(f"{share * self.prior_variance:.1e}"), X)

        def violation_in(trial: Trial) -> Violation | None:
            try:
                message = complaint(trial)
            except Violated as raised:
                message = raised.violation.message
            return None if message is None else Violation(message, vars(trial))

        points = self.pool.points
        trials = st.builds(
            trial_of,
            particle_sets(points, MAX_PARTICLES),
            st.sampled_from(noises),
            point_sets(points, QUERIES - 1),
        )
        return search(trials, violation_in, seed=self.space.seed, max_examples=EXAMPLES)
