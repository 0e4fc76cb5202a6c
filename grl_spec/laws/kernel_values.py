"""Laws about single entries of a Gram matrix. A counterexample is one pair of points."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from grl_spec.errors import InputError
from grl_spec.kernel_protocols import Array, HasDiagonal
from grl_spec.laws.calls import answer, first_where
from grl_spec.laws.kernel_probe import Gram, Probe
from grl_spec.laws.kernel_rounding import UNSEEN_ROUNDINGS, Rounding
from grl_spec.laws.kernel_subject import KernelSubject
from grl_spec.laws.law import NotApplicable, Violated, Violation, law
from grl_spec.strategies.kernel_designs import rotation

Pair = tuple[Gram, int, int]

SHIFTS = (1, 2**27, 2**21, 2**14, 2**7)  # in lengthscales; far ones early, as they show a loss most plainly


@law
def finite(subject: KernelSubject) -> Violation | None:
    """k(x, y) is a finite number throughout the bounds, or somewhere if they are not finite."""
    probe = subject.probe
    if subject.home is None:
        x = np.clip(np.zeros(subject.dim), probe.low, probe.high)
        return Violation("k is NaN or infinite at every point tried", {"x": x, "y": x})
    complete = {gram.points.tobytes() for gram in subject.survey}
    for points in subject.survey_points:
        inside = points[((probe.low <= points) & (points <= probe.high)).all(axis=1)]
        if points.tobytes() in complete or not len(inside):
            continue
        if entry := first_where(np.isnan(probe.square(inside))):
            x, y = inside[list(entry)]
            if np.isfinite([probe.low, probe.high]).all():
                return Violation("k is not finite, or raises, within the bounds", {"x": x, "y": y})
            raise NotApplicable(
                "k is undefined or overflows at some points, which the other laws leave out; "
                "give finite bounds to forbid that"
            )
    return None


@law
def symmetry(subject: KernelSubject) -> Violation | None:
    """k(x, y) = k(y, x)."""
    for gram, i, j in _beyond_rounding(subject, subject.survey, lambda g: abs(g.values - g.values.T) / 2):
        return _at(gram, i, j, f"k(x, y) = {gram.values[i, j]:.9g}, but k(y, x) = {gram.values[j, i]:.9g}")
    return None


@law
def nonnegative_diagonal(subject: KernelSubject) -> Violation | None:
    """k(x, x) ≥ 0."""
    for gram, i, _ in _beyond_rounding(subject, subject.survey, lambda g: np.diag(-g.values.diagonal())):
        hint = "if the kernel is meant for part of the space only, give bounds"
        return _at(gram, i, i, f"k(x, x) = {gram.values[i, i]:.9g}; {hint}")
    return None


@law
def cauchy_schwarz(subject: KernelSubject) -> Violation | None:
    """|k(x, y)| ≤ √(k(x, x)·k(y, y))."""
    for gram, i, j in _beyond_rounding(subject, subject.survey, lambda g: (abs(g.values) - g.scale) / 2):
        message = f"k(x, y) = {gram.values[i, j]:.9g}, but √(k(x, x)·k(y, y)) = {gram.scale[i, j]:.9g}"
        return _at(gram, i, j, message)
    return None


@law
def pointwise(subject: KernelSubject) -> Violation | None:
    """k(X, Y)[i, j] depends on X[i] and Y[j] alone, and X and Y may differ in length."""

    def by_blocks(gram: Gram) -> Array:
        split = max(1, (len(gram.points) - 1) // 2)  # so that the block is not square
        X, Y = gram.points[:split], gram.points[split:]
        block = subject.probe.cross(X, Y)
        if np.isnan(block).all():
            why = subject.probe.last_error or "it is not finite"
            message = f"k(X, Y) fails on {len(X)} points against {len(Y)}, though it works on all against all: {why}"
            raise Violated(Violation(message, {"X": X, "Y": Y}))
        values = gram.values.copy()
        # White noise is often added to the diagonal of any result.
        np.copyto(values[:split, split:], block, where=~np.isnan(block) & (np.eye(len(X), len(Y)) == 0))
        return values

    for gram, i, j in _beyond_rounding(subject, subject.samples, lambda g: abs(by_blocks(g) - g.values) / 2):
        message = f"k(x, y) = {gram.values[i, j]:.9g} within k(X, X), but {by_blocks(gram)[i, j]:.9g} in a block"
        return _at(gram, i, j, message, X=gram.points)
    return None


@law
def diagonal(subject: KernelSubject) -> Violation | None:
    """`kernel.diagonal(X)` is the diagonal of k(X, X)."""
    kernel = subject.kernel
    if not isinstance(kernel, HasDiagonal):
        raise NotApplicable("the kernel has no method diagonal(X)")

    def stated(gram: Gram) -> Array:
        return answer(kernel.diagonal, gram.points, shape=gram.deviations.shape)

    def mismatch(gram: Gram) -> Array:
        return np.diag(np.nan_to_num(abs(stated(gram) - gram.values.diagonal()) / 2, nan=np.inf))

    for gram, i, _ in _beyond_rounding(subject, subject.samples, mismatch):
        return _at(gram, i, i, f"diagonal gives {stated(gram)[i]:.9g}, but k(x, x) = {gram.values[i, i]:.9g}")
    return None


@law
def matches_reference(subject: KernelSubject) -> Violation | None:
    """k equals the reference definition."""
    if subject.reference is None:
        raise NotApplicable("no reference was given")
    probe = Probe(subject.reference, subject.probe.low, subject.probe.high)
    if np.isnan(probe.square(subject.samples[0].points)).all():
        raise InputError(f"reference: it fails where the kernel is defined: {probe.last_error or 'not finite'}")
    rounding = Rounding(probe, subject.geometry, subject.seed)

    def mismatch(gram: Gram) -> Array:
        return np.nan_to_num(abs(probe.square(gram.points) - gram.values) / 2)

    for gram, i, j in _beyond_rounding(subject, [*subject.samples, *subject.survey[::5]], mismatch, rounding):
        expected = probe.square(gram.points)[i, j]
        return _at(gram, i, j, f"k(x, y) = {gram.values[i, j]:.9g}, but the reference gives {expected:.9g}")
    return None


@law
def translation_invariance(subject: KernelSubject) -> Violation | None:
    """If it is declared, k(x + t, y + t) = k(x, y), also far from the origin."""
    _require_declared(subject, "translation")
    direction = subject.rng().choice([-1.0, -0.75, 0.75, 1.0], subject.dim) * subject.geometry.axis_lengths
    return _moved(subject, [(np.eye(subject.dim), distance * direction) for distance in SHIFTS])


@law
def rotation_invariance(subject: KernelSubject) -> Violation | None:
    """If it is declared, k(xR, yR) = k(x, y) for every rotation R."""
    _require_declared(subject, "rotation")
    rng = subject.rng()
    return _moved(subject, [(rotation(subject.dim, rng), np.zeros(subject.dim)) for _ in range(3)])


def _require_declared(subject: KernelSubject, invariance: str) -> None:
    if invariance not in subject.declared:
        raise NotApplicable(f"{invariance!r} is not among the declared invariances")


def _moved(subject: KernelSubject, motions: list[tuple[Array, Array]]) -> Violation | None:
    """The first motion `X @ turn + shift` that changes k by more than rounding the moved points would."""
    for gram in subject.samples:
        error = subject.rounding.error(gram)
        for turn, shift in motions:
            points = gram.points @ turn + shift
            moved = Gram(points, subject.probe.square(points), gram.deviations)
            change = np.nan_to_num(abs(moved.correlations - gram.correlations))
            magnitudes = np.abs(points).max(axis=0) @ abs(turn.T)
            if change.max() <= 2 * error + _sensitivity(subject, gram, magnitudes):
                continue
            i, j = _largest(change)
            noisy = subject.rounding.explains(moved, change[i, j], change.max(axis=1))
            cause = "rounding" if noisy else "mathematics"
            message = f"k(x, y) = {gram.values[i, j]:.9g}, but {moved.values[i, j]:.9g} once both are moved"
            return _at(gram, i, j, message, cause, moved_x=points[i], moved_y=points[j])
    return None


def _sensitivity(subject: KernelSubject, gram: Gram, magnitudes: Array) -> float:
    """How far the correlations move when the points are rounded as coordinates of these sizes are."""
    nudge = UNSEEN_ROUNDINGS * subject.rounding.precision * magnitudes
    if (nudge > np.ptp(gram.points, axis=0) / 2**10).any():
        return np.inf  # the points themselves are lost
    nudged = gram.points + nudge * subject.rng().choice([-1, 1], gram.points.shape)
    return float(np.nan_to_num(abs(subject.probe.square(nudged) - gram.values) / gram.scale).max())


def _beyond_rounding(
    subject: KernelSubject, grams: Iterable[Gram], defects: Callable[[Gram], Array], *others: Rounding
) -> Iterator[Pair]:
    """Each Gram matrix's worst entry, worst first, where rounding cannot explain its defect."""
    with np.errstate(over="ignore"):
        relative = [(gram, defects(gram) / gram.scale) for gram in grams]
    for gram, defect in sorted(relative, key=lambda pair: -pair[1].max()):
        size, blame = float(defect.max()), np.maximum(defect, defect.T).max(axis=1)
        if size > subject.negligible(gram) and not any(
            rounding.explains(gram, size, blame) for rounding in (subject.rounding, *others)
        ):
            yield gram, *_largest(defect)


def _largest(matrix: Array) -> tuple[int, int]:
    return divmod(int(matrix.argmax()), len(matrix))


def _at(gram: Gram, i: int, j: int, message: str, cause: str = "mathematics", **more: Array) -> Violation:
    counterexample = {"x": gram.points[i], "y": gram.points[j], **more, "cause": cause}
    return Violation(f"{message}. The cause is {cause}", counterexample)
