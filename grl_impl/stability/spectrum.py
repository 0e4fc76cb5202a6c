"""The eigenvalues of A, and the mode that grows. These are figures for the reader; no verdict rests on them."""

import warnings
from dataclasses import dataclass

import numpy as np
from flint import acb, fmpq_poly
from scipy import linalg

from grl_impl.numerics.matrices import Array, add_to_diagonal, multiply
from grl_impl.numerics.rationals import enclosed_roots
from grl_impl.problems.updates import Updates
from grl_impl.stability.expected import ExpectedSystem
from grl_spec.precision import working_precision
from grl_spec.verdict import Kind

DRIVERS_SHOWN = 8


@dataclass(frozen=True)
class Driver:
    """A row whose updates push the mode outwards, and its share of all that do."""

    where: dict[str, str | int]
    share: float


@dataclass(frozen=True)
class UnstableMode:
    """With step size α, the mode doubles in about `doubling_time`/α steps; for a map, in that many rounds.

    It is None if the mode only circles. `drivers` are known for TD(0).
    """

    eigenvalue: complex
    weights: Array
    values: Array | None
    drivers: tuple[Driver, ...]
    doubling_time: float | None


def exact_roots(polynomial: fmpq_poly) -> Array:
    """The roots as doubles, with even a tiny real part right in sign and size."""
    for precision in (64, 256, 1024, 4096):
        with working_precision(precision):
            roots = enclosed_roots(polynomial)
        if all(root.real.rel_accuracy_bits() > 40 for root in roots):
            break
    return by_real_part(np.array([_to_complex(root) for root in roots], dtype=complex))


def _to_complex(root: acb) -> complex:
    return complex(0 if root.real.contains(0) else float(root.real.mid()), float(root.imag.mid()))


def by_real_part(values: Array) -> Array:
    return values[np.lexsort((-values.imag, values.real))]


def unstable_mode(matrix: Array, eigenvalue: complex, system: ExpectedSystem) -> UnstableMode:
    """`eigenvalue` is the matrix's. For a map, the result has the map's, which is 1 minus it."""
    updates, weights = system.updates, _eigenvector(matrix, eigenvalue)
    parts = []
    if system.has_weights:
        weights = weights[: system.problem.n_features]
        parts = [multiply(updates.feature_matrix, part.copy()) for part in (weights.real, weights.imag)]
    shown = 1 - eigenvalue.conjugate() if system.kind == "map" else eigenvalue
    rate = growth_rates(np.array([eigenvalue]), system.kind)[0]
    doubling = float(np.log(2) / rate) if rate > 0 else None
    drivers = _drivers(parts, updates) if system.is_one_step_td else ()
    return UnstableMode(shown, weights, parts[0] + 1j * parts[1] if parts else None, drivers, doubling)


def growth_rates(eigenvalues: Array, kind: Kind) -> Array:
    """For each unit of step size times steps, or for each application of a map."""
    if kind != "map":
        return np.asarray(-eigenvalues.real)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log1p(np.maximum(np.abs(eigenvalues) ** 2 - 2 * eigenvalues.real, -1)) / 2)


def _drivers(parts: list[Array], updates: Updates) -> tuple[Driver, ...]:
    # For an eigenvector v with values u, Re λ·‖v‖² is the sum over rows of d·Re(ū(u − Pu)).
    pushes = -updates.weights.mid * sum(part * (part - updates.expected_next(part)) for part in parts)
    outward = np.maximum(pushes, 0)
    rows = [
        row
        for row in np.argsort(-np.round(outward / (outward.max() or 1), 9), kind="stable")[:DRIVERS_SHOWN].tolist()
        if outward[row] > 0
    ]
    return tuple(Driver(updates.label(row), float(outward[row] / outward.sum())) for row in rows)


def _eigenvector(matrix: Array, eigenvalue: complex) -> Array:
    """By inverse iteration, scaled so that its largest entry is 1."""
    scale = np.abs(matrix).max() or 1.0
    shifted = matrix / scale + (0j if eigenvalue.imag else 0)
    add_to_diagonal(shifted, -(eigenvalue if eigenvalue.imag else eigenvalue.real) / scale)
    with warnings.catch_warnings(action="ignore", category=linalg.LinAlgWarning):  # singular, as it should be
        factors, pivots = linalg.lu_factor(shifted, overwrite_a=True)
    add_to_diagonal(factors, np.where(np.abs(factors.diagonal()) < 1e-30, 1e-30, 0))
    vector = np.random.default_rng(0).standard_normal(len(matrix))
    for _ in range(3):
        vector = linalg.lu_solve((factors, pivots), vector, check_finite=False)
        vector /= vector[np.abs(vector).argmax()]
    return vector.astype(complex)


def expected_step_limit(eigenvalues: Array) -> float | None:
    """Below it, |1 − αλ| < 1 for each of these eigenvalues, which must all be right of the axis."""
    sizes = np.abs(eigenvalues)
    return float((2 * (eigenvalues.real / sizes) / sizes).min()) if len(sizes) else None
