"""An encoder in use: under operators, beside a memory of its features, and beneath a field."""

import numpy as np
from scipy.linalg import lstsq, svdvals
from scipy.spatial.distance import cdist

from grl_spec.kernel_protocols import Array
from grl_spec.laws.calls import first_where
from grl_spec.laws.encoder_stretch import evolve
from grl_spec.laws.encoder_subject import EncoderSubject
from grl_spec.laws.encoder_values import require_function
from grl_spec.laws.kernel_probe import BATCH
from grl_spec.laws.law import NotApplicable, Violation, law
from grl_spec.laws.map_probe import MapProbe, lengths, roundoff_of, spread
from grl_spec.laws.region import Region

FAR = 3  # in radii of the data, from their centre. So such a point is 2 radii from them all.
FAR_REACHES = (1.01, 2, 8, 64)
LEAST_GROWTH = 3


@law
def equivariance(subject: EncoderSubject) -> Violation | None:
    """φ(O(x)) = f(φ(x)) for each operator O, where f is the map given with it, or else some affine map."""
    if not subject.symmetries:
        raise NotApplicable("no operators were given")
    require_function(subject)
    found = (_not_equivariant(subject, operator, action) for operator, action in subject.symmetries)
    return next(filter(None, found), None)


@law
def no_drift(subject: EncoderSubject) -> Violation | None:
    """The stored embeddings are the present encoder's features of the data."""
    if (stored := subject.stored) is None:
        raise NotApplicable("no embeddings were given")
    require_function(subject)
    (X, present), scale = subject.embedded, spread(subject.probe.values)
    gaps = np.nan_to_num(lengths(stored - present), nan=np.inf)
    worst = np.argsort(-gaps, kind="stable")[:BATCH]
    rounding = 2 * subject.probe.error(X[worst]) + roundoff_of(stored) * lengths(present[worst])
    if (found := first_where(gaps[worst] > subject.tolerance * scale + rounding)) is None:
        return None
    row = worst[found]
    message = f"embedding {row} is stale by {gaps[row]:.3g}, where the features spread by {scale:.3g}"
    return Violation(message, {"row": row, "x": X[row], "stored": stored[row], "present": present[row]})


@law
def no_false_confidence(subject: EncoderSubject) -> Violation | None:
    """Far from the data, the deviation is at least 3 times its median on them."""
    region, deviation = subject.region, subject.confidence
    if region.rows is None or deviation is None:
        raise NotApplicable("no deviation was given")
    if row := first_where(~(deviation.values[:, 0] >= 0)):
        return Violation("the deviation is negative or not finite on the data", {"x": region.points[row]})
    near = float(np.median(deviation.values))
    radius = FAR * float(lengths((region.rows - region.centre) / region.units).max())

    def confidence(X: Array) -> Array:
        return np.where(lengths((X - region.centre) / region.units) >= radius, -deviation(X)[:, 0], np.nan)

    rng = region.rng()
    starts = _far_points(subject.probe, region, radius, rng)
    x = evolve(starts, confidence, lambda X, steps: region.clip(X + steps * radius * region.units), rng)[:1]
    if np.isnan(far := -float(confidence(x)[0])):
        raise NotApplicable("no point within the bounds is far from the data and has a finite deviation")
    if far >= LEAST_GROWTH * near and far > 0:
        return None
    message = f"far from the data the deviation is {far:.3g}, against {near:.3g} on them"
    return Violation(message, {"x": x[0], "deviation": far, "on_the_data": near})


def _far_points(encoder: MapProbe, region: Region, radius: float, rng: np.random.Generator) -> Array:
    """Along each axis and at random, and those of many more whose features land nearest to the data's."""
    axes = np.eye(len(region.units))
    directions = np.concatenate([axes, -axes, rng.standard_normal((4 * BATCH, len(axes)))])
    offsets = np.multiply.outer(FAR_REACHES, radius * directions / lengths(directions)[:, None])
    X = region.clip(region.centre + region.units * offsets)
    others = np.concatenate(X[:, 2 * len(axes) :])
    nearest = np.argsort(cdist(encoder(others), encoder.values).min(axis=1), kind="stable")[:BATCH]
    return np.concatenate([*X[:, : 2 * len(axes) + BATCH // 2], others[nearest]])


def _not_equivariant(subject: EncoderSubject, operator: MapProbe, action: MapProbe | None) -> Violation | None:
    encoder, region = subject.probe, subject.region
    inside = (region.clip(operator.values) == operator.values).all(axis=1)
    X, moved, before = region.points[inside], operator.values[inside], encoder.values[inside]
    if len(np.unique(X, axis=0)) < (1 if action else 2 * (encoder.width + 1)):
        raise NotApplicable(f"{operator.name} keeps too few points within the bounds to judge {encoder.width} features")
    after = encoder(moved)
    if row := first_where(np.isnan(lengths(after))):
        return Violation(f"after {operator.name}, the features are NaN or infinite", {"x": X[row]})
    predicted, gain = (action(before), action.gain(before)) if action else _best_affine(encoder, before, after)
    rounding = encoder.error(moved) + encoder.gain(moved) * operator.error(X) + gain * encoder.error(X)
    rounding += action.error(before) if action else 0
    gaps = np.nan_to_num(lengths(after - predicted), nan=np.inf)
    # Least squares minimises this mean, so if the fit exceeds it then every affine map does.
    error, scale = float(lengths(gaps)) / len(X) ** 0.5, spread(after)
    if not (np.isinf(gaps).any() or error > subject.tolerance * scale + float(lengths(rounding)) / len(X) ** 0.5):
        return None
    worst, how = gaps.argmax(), "the given map" if action else "the best affine map"
    size = f"by {gaps[worst]:.3g} at x and {error:.3g} on average, where they spread by {scale:.3g}"
    return Violation(
        f"after {operator.name}, {how} misses the features {size}",
        {"x": X[worst], "moved": moved[worst], "features": after[worst], "predicted": predicted[worst]},
    )


def _best_affine(encoder: MapProbe, before: Array, after: Array) -> tuple[Array, float]:
    """Its predictions, and how much it magnifies an error in the directions that are more than rounding."""
    inputs, targets = before - before.mean(axis=0), after - after.mean(axis=0)
    basis = np.linalg.qr(inputs).Q
    gain = svdvals(lstsq(inputs, targets, cond=encoder.precision**0.5)[0])[0]
    return after.mean(axis=0) + basis @ (basis.T @ targets), max(1.0, float(gain))
