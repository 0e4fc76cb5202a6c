"""An encoder is a function of one point, and so gives a kernel. φ is the encoder."""

from dataclasses import replace

import numpy as np

from grl_spec.kernel_protocols import Array
from grl_spec.laws import kernel_definiteness, kernel_values
from grl_spec.laws.calls import attempt, first_where
from grl_spec.laws.encoder_subject import EncoderSubject
from grl_spec.laws.law import NotApplicable, Violation, law
from grl_spec.laws.map_probe import batch_of, lengths

REPEATS = 4


@law
def finite(subject: EncoderSubject) -> Violation | None:
    """φ is finite on the data, or without data in the box."""
    X, features = subject.embedded
    if (row := first_where(np.isnan(lengths(features)))) is None:
        return None
    batch = batch_of(X[row[0] :])
    attempt(subject.probe.call, batch)  # if it raises, that is the better message
    return Violation("the features of a point are NaN or infinite", {"x": X[row]})


@law
def deterministic(subject: EncoderSubject) -> Violation | None:
    """The same call gives the same features, as it does not with dropout."""
    probe, X = subject.probe, batch_of(subject.region.points)
    first = probe(X)
    for _ in range(REPEATS):
        again = probe(X)
        if row := first_where(lengths(again - first) > probe.repeat_error(X, first)):
            message = f"two calls on the same points differ by {lengths(again - first)[row]:.3g}"
            return Violation(message, {"x": X[row], "features": first[row], "again": again[row]})
    return None


@law
def pointwise(subject: EncoderSubject) -> Violation | None:
    """A point's features do not depend on the rest of the batch, as they do with batch statistics."""
    if deterministic.run(subject):
        raise NotApplicable("the encoder is not deterministic")
    probe, region = subject.probe, subject.region
    X = batch_of(region.points)
    values, allowed = probe(X), 2 * probe.error(X)
    by_first_coordinate = np.argsort(X[:, 0], kind="stable")
    for rows in (np.arange(len(X))[::-1], np.repeat(by_first_coordinate[:2], len(X) // 2), by_first_coordinate[-1:]):
        other: Array = attempt(probe.call, X[rows]).astype(np.float64)
        if other.shape != values[rows].shape:
            return Violation(
                f"a batch of {len(rows)} gives {other.shape[1]} features, not {probe.width}", {"X": X[rows]}
            )
        gaps = lengths(np.nan_to_num(other, nan=np.inf) - values[rows])
        if found := first_where(gaps > allowed[rows]):
            message = f"the features of X[{rows[found]}] change by {gaps[found]:.3g} when the batch is X[rows]"
            return Violation(message, {"X": X, "rows": rows})
    return None


@law
def valid_kernel(subject: EncoderSubject) -> Violation | None:
    """kernel(φ(x), φ(y)), or without a kernel φ(x)·φ(y), is symmetric and positive semidefinite."""
    if subject.deep_kernel is None:
        return _asymmetric_inner_product(subject)
    require_function(subject)
    found = kernel_values.symmetry.run(subject.deep_kernel)
    found = found or kernel_definiteness.positive_semidefinite.run(subject.deep_kernel)
    if found is None:
        return None
    centre, units = subject.region.centre, subject.region.units  # the kernel was tried in the data's units
    values = {key: centre + units * value if key in "XYxy" else value for key, value in found.counterexample.items()}
    return replace(found, counterexample=values)


def require_function(subject: EncoderSubject) -> None:
    """The other laws compare features from different calls."""
    if finite.run(subject) or deterministic.run(subject) or pointwise.run(subject):
        raise NotApplicable("the encoder must first be finite, deterministic and pointwise")


def _asymmetric_inner_product(subject: EncoderSubject) -> Violation | None:
    """ΦΦᵀ is semidefinite for any Φ. So all that can fail is that k(X, Y) and k(Y, X) see different features."""
    probe, points = subject.probe, subject.region.points
    X, Y = batch_of(points), batch_of(points[::-1])
    left, right, right_again, left_again = probe(X), probe(Y), probe(Y), probe(X)
    scale = float(np.nan_to_num(lengths(np.concatenate([left, right]))).max()) or 1.0
    errors = (probe.repeat_error(X, left)[:, None] + probe.repeat_error(Y, right)) / scale
    gaps = np.abs((left / scale) @ (right / scale).T - (left_again / scale) @ (right_again / scale).T)
    if (entry := first_where(gaps > errors)) is None:
        return None
    message = f"k(x, y) and k(y, x) differ by {gaps[entry]:.3g} of the variance"
    return Violation(message, {"x": X[entry[0]], "y": Y[entry[1]]})
