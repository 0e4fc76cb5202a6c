"""The laws of a Gaussian process field, as one call and as pytest cases.

K is the Gram matrix of the particles Z, q their values, and α = (K + noise·I)⁻¹q.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from grl_spec.kernel_protocols import Growing, HasDeviation, HasGradient, HasNorm, Kernel, MakeField
from grl_spec.laws.calls import answer, attempt, first_where
from grl_spec.laws.field_subject import FieldSubject, Trial
from grl_spec.laws.kernel_subject import KernelSubject
from grl_spec.laws.law import CheckResult, NotApplicable, Violated, Violation, law, pytest_cases, run_laws
from grl_spec.laws.region import Bounds
from grl_spec.laws.slopes import wrong_gradient

# As shares of the prior variance: down to where the posterior variance is lost in its rounding.
TINY_NOISES = (1e-8, 1e-12, 1e-15, 1e-16, 1e-17, 1e-18)
AROUND = 32  # points of the pool, to gauge the mean's error away from the queries


@law
def posterior_mean(subject: FieldSubject) -> Violation | None:
    """mean(x) = Σ αᵢ k(x, zᵢ)."""

    def complaint(trial: Trial) -> str | None:
        mean = subject.query(subject.fitted(trial).mean, trial)
        return subject.mismatch("the mean", mean, subject.definition(trial).mean)

    return subject.search(complaint)


@law
def posterior_variance(subject: FieldSubject) -> Violation | None:
    """std(x)² = k(x, x) − k(x, Z)(K + noise·I)⁻¹k(Z, x), which leaves out the noise at x."""
    subject.require(HasDeviation, "std(X)")

    def complaint(trial: Trial) -> str | None:
        deviation = subject.query(subject.fitted(trial).std, trial)
        return subject.mismatch("the variance", deviation**2, subject.definition(trial).variance)

    return subject.search(complaint)


@law
def variance_is_positive(subject: FieldSubject) -> Violation | None:
    """With any noise at all, std(x) > 0 where k(x, x) > 0. Where rounding hides it, 0 needs a warning."""
    subject.require(HasDeviation, "std(X)")

    def complaint(trial: Trial) -> str | None:
        with warnings.catch_warnings(record=True, action="always") as warned:
            try:
                field = subject.fitted(trial)
            except (Violated, NotApplicable):
                return None  # to refuse so ill-conditioned a problem is honest
            deviation = subject.query(field.std, trial)
        has_prior = subject.space.probe.square(trial.X).diagonal() > subject.entry_error * subject.prior_variance
        silent_zero = (deviation == 0) & has_prior & (not warned)
        if (entry := first_where(~(deviation >= 0) | silent_zero)) is None:
            return None
        return f"std at X[{entry[0]}] is {deviation[entry]:.3g}{'' if warned else ', with no warning'}"

    return subject.search(complaint, TINY_NOISES)


@law
def variance_shrinks(subject: FieldSubject) -> Violation | None:
    """One more particle never raises the variance, and none exceeds k(x, x)."""
    subject.require(HasDeviation, "std(X)")

    def complaint(trial: Trial) -> str | None:
        before = subject.space.probe.square(trial.X).diagonal()
        error_before = np.zeros(len(before))
        for count in range(1, len(trial.q) + 1):
            part = trial.first(count)
            after = subject.query(subject.fitted(part).std, part) ** 2
            error = subject.entry_error * subject.definition(part).variance.sensitivity
            if entry := first_where(after > before + error + error_before):
                rise = f"from {before[entry]:.9g} to {after[entry]:.9g}"
                return f"adding Z[{count - 1}] raises the variance at X[{entry[0]}] {rise}"
            before, error_before = after, error
        return None

    return subject.search(complaint)


@law
def mean_gradient(subject: FieldSubject) -> Violation | None:
    """gradient(x) is the gradient of the mean, also at a particle."""
    subject.require(HasGradient, "gradient(X)")

    def complaint(trial: Trial) -> str | None:
        field, lengths = subject.fitted(trial), subject.space.geometry.axis_lengths
        # Slopes need values beside X. Those carry an error even where the mean at X is exactly 0.
        around = replace(trial, X=np.concatenate([trial.X, subject.pool.points[:AROUND]]))
        error = np.asarray(subject.entry_error * subject.definition(around).mean.sensitivity.max())
        return wrong_gradient(field.mean, field.gradient, trial.X, error, lengths, subject.precision)

    return subject.search(complaint)


@law
def rkhs_norm(subject: FieldSubject) -> Violation | None:
    """rkhs_norm() = √(αᵀKα)."""
    subject.require(HasNorm, "rkhs_norm()")

    def complaint(trial: Trial) -> str | None:
        norm = answer(subject.fitted(trial).rkhs_norm)
        return subject.mismatch("the squared norm", norm * abs(norm), subject.definition(trial).squared_norm)

    return subject.search(complaint)


@law
def adding_equals_fitting(subject: FieldSubject) -> Violation | None:
    """Adding particles one by one, with queries in between, gives the posterior of them all."""
    subject.require(Growing, "add(z, value)")

    def complaint(trial: Trial) -> str | None:
        field = subject.fitted(trial.first(1))
        for count in range(1, len(trial.q) + 1):
            if count > 1:
                attempt(field.add, trial.Z[count - 1], float(trial.q[count - 1]))
            if found := _departure(subject, field, trial.first(count)):
                return f"after fitting 1 particle and adding {count - 1}, {found}"
        return None

    return subject.search(complaint)


def _departure(subject: FieldSubject, field: Any, trial: Trial) -> str | None:
    expected = subject.definition(trial)
    found = subject.mismatch("the mean", subject.query(field.mean, trial), expected.mean)
    if found or not isinstance(field, HasDeviation):
        return found
    return subject.mismatch("the variance", subject.query(field.std, trial) ** 2, expected.variance)


FIELD_LAWS = (
    posterior_mean,
    posterior_variance,
    variance_is_positive,
    variance_shrinks,
    mean_gradient,
    rkhs_norm,
    adding_equals_fitting,
)


def check_field(
    make_field: MakeField, kernel: Kernel, dim: int, *, bounds: Bounds | None = None, seed: int = 0
) -> CheckResult:
    """Search for a small problem on which a field is not the Gaussian process of `kernel`.

    Args:
        make_field: `make_field(kernel, noise)` gives a new field with prior mean 0 and this noise
            variance. It needs `fit(Z, q)` and `mean(X)`, and may have `std`, `gradient`, `rkhs_norm`
            and `add`.
        kernel: A valid kernel, which `check_kernel` can confirm.
        dim, bounds, seed: As for `check_kernel`.
    """
    return run_laws(FIELD_LAWS, FieldSubject(make_field, KernelSubject(kernel, dim, bounds, seed=seed)))


def field_cases(make_field: MakeField, kernel: Kernel, dim: int, *, label: str = "", **options: Any) -> list[Any]:
    """`check_field` as one pytest case a law, with the same options. `label` starts each case's id."""
    return pytest_cases(FIELD_LAWS, FieldSubject(make_field, KernelSubject(kernel, dim, **options)), label)
