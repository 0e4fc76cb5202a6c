"""Laws about a kernel's gradients. Each point is also paired with itself, where √r² often gives NaN."""

from collections.abc import Callable
from functools import partial

import numpy as np

from grl_spec.kernel_protocols import Array, HasInputGradient, HasParameters
from grl_spec.laws.calls import answer, attempt
from grl_spec.laws.kernel_subject import KernelSubject
from grl_spec.laws.law import NotApplicable, Violation, law
from grl_spec.laws.slopes import wrong_slope


@law
def input_gradient(subject: KernelSubject) -> Violation | None:
    """`kernel.input_gradient(X, Y)` is the gradient of k(x, y) by x, also at x = y."""
    kernel = subject.kernel
    if not isinstance(kernel, HasInputGradient):
        raise NotApplicable("the kernel has no method input_gradient(X, Y)")

    def moved(X: Array, axis: int, step: float) -> Array:
        return subject.probe.cross(X + step * np.eye(subject.dim)[axis], X)

    return _compare(subject, kernel.input_gradient, moved, subject.geometry.axis_lengths, "coordinate")


@law
def parameter_gradient(subject: KernelSubject) -> Violation | None:
    """`kernel.parameter_gradient(X, Y)` is the gradient of k(x, y) by the log-parameters."""
    kernel = subject.kernel
    if not isinstance(kernel, HasParameters):
        raise NotApplicable("the kernel lacks parameters, with_parameters or parameter_gradient")
    parameters = np.asarray(kernel.parameters, dtype=np.float64)

    def moved(X: Array, axis: int, step: float) -> Array:
        changed = attempt(kernel.with_parameters, parameters + step * np.eye(len(parameters))[axis])
        return answer(changed, X, X, shape=(len(X), len(X)))

    return _compare(subject, kernel.parameter_gradient, moved, np.ones(len(parameters)), "parameter")


def _compare(
    subject: KernelSubject,
    gradient: Callable[[Array, Array], object],
    moved: Callable[[Array, int, float], Array],
    units: Array,
    axis_name: str,
) -> Violation | None:
    for gram in subject.samples:
        X = gram.points
        stated = answer(gradient, X, X, shape=(len(X), len(X), len(units)))
        # Slopes need values beside X. Those carry an error even where k(x, x) is exactly 0.
        deviations = np.maximum(gram.deviations, np.median(gram.deviations))
        error = subject.rounding.error(gram) * np.outer(deviations, deviations)
        for axis, unit in enumerate(units):
            values_at = partial(moved, X, axis)
            if wrong := wrong_slope(values_at, stated[..., axis], error, unit, subject.rounding.precision):
                (i, j), slope = wrong
                message = f"by {axis_name} {axis} it is {stated[i, j, axis]:.6g}, but k's slope is {slope:.6g}"
                return Violation(message, {"x": X[i], "y": X[j], axis_name: axis})
    return None
