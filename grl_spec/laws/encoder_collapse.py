"""Collapse: features that tell no points apart, or that vary in too few directions."""

import numpy as np
from scipy.linalg import svd

from grl_spec.kernel_protocols import Array
from grl_spec.laws.calls import answer
from grl_spec.laws.encoder_subject import EncoderSubject
from grl_spec.laws.encoder_values import require_function
from grl_spec.laws.kernel_probe import BATCH
from grl_spec.laws.law import NotApplicable, Violation, law
from grl_spec.laws.map_probe import lengths, spread

# A variation that has shrunk by this much is gone: it is 10⁻¹⁰ of a Gram matrix's entries, far below any noise.
VANISHED = 1e-5


@law
def no_collapse(subject: EncoderSubject) -> Violation | None:
    """The features tell the points apart: their spread has not vanished beside their size."""
    require_function(subject)
    X, features = subject.region.points, subject.probe.values
    size, found = float(lengths(features).max()), spread(features)
    expected = size * spread(X) / float(lengths(X).max())
    furthest = X[lengths(X - X[0]).argmax()]
    if found <= max(VANISHED * expected, subject.probe.precision * size):
        message = f"all {len(X)} points have the same features: they spread by {found:.3g}, at a length of {size:.3g}"
        return Violation(message, {"x": X[0], "y": furthest, "features": features[0]})
    if subject.kernel is not None:
        some = features[:BATCH]
        gram = answer(subject.kernel, some, some, shape=(len(some), len(some)))
        if np.ptp(gram) <= VANISHED**2 * np.abs(gram).max():
            message = f"the kernel is {gram[0, 0]:.6g} on all pairs, since the features spread by only {found:.3g}"
            return Violation(message, {"x": X[0], "y": furthest, "features": features[0]})
    return None


@law
def no_dimensional_collapse(subject: EncoderSubject) -> Violation | None:
    """The features vary in `rank` directions: by default as many as the points do, if there are so many features."""
    require_function(subject)
    X, features = subject.region.points, subject.probe.values
    if subject.rank is not None and subject.rank >= len(np.unique(X, axis=0)):
        raise NotApplicable(f"too few different points to show a rank of {subject.rank}")
    (of_points, _), (deviations, directions) = _principal_axes(X), _principal_axes(features)
    # Points that are thin in some direction excuse features that are as thin.
    shares = (of_points / of_points[0])[of_points > VANISHED * of_points[0]]
    wanted = subject.rank or min(len(shares), subject.probe.width)
    shares = shares[np.minimum(np.arange(wanted), len(shares) - 1)]
    rounding = subject.probe.precision * float(lengths(features).max())
    rank = int((deviations[:wanted] > np.maximum(VANISHED * shares * deviations[0], rounding)).cumprod().sum())
    if rank == wanted:
        return None
    message = f"the features vary in {rank} of the {wanted} directions wanted; if that is meant, give the rank"
    return Violation(message, {"direction": directions[rank], "deviations": deviations[:wanted], "rank": rank})


def _principal_axes(rows: Array) -> tuple[Array, Array]:
    _, singular, directions = svd(rows - rows.mean(axis=0), full_matrices=False)
    return singular / np.sqrt(len(rows)), directions
