"""Laws about the functions f = Σ cᵢ k(·, zᵢ) of a kernel's RKHS.

An inner product ⟨f, g⟩ is a sum of entries of k, so its rounding is at most their error times
size(f)·size(g), where size(f) = Σ |cᵢ| √k(zᵢ, zᵢ). Norms are compared as squares for that reason.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from hypothesis import strategies as st
from scipy.linalg import block_diag

from grl_spec.kernel_protocols import Array, RKHSFunction
from grl_spec.laws.calls import answer, attempt
from grl_spec.laws.kernel_subject import KernelSubject
from grl_spec.laws.law import NotApplicable, Violation, law, search
from grl_spec.laws.slopes import wrong_gradient
from grl_spec.strategies.kernel_particles import Particles, particle_sets

EXAMPLES = 30


@dataclass(frozen=True, eq=False)
class Pair:
    """Two expansions, with what the definitions say about them."""

    f: RKHSFunction
    g: RKHSFunction
    points: Array  # of g
    values: Array  # of f there
    products: Array  # the matrix of ⟨f, f⟩, ⟨f, g⟩ and ⟨g, g⟩
    error: float  # of any of these


Complaints = Callable[[KernelSubject, Pair], Iterator[str]]


@law
def reproducing_property(subject: KernelSubject) -> Violation | None:
    """f(x) = Σ cᵢ k(x, zᵢ) = ⟨f, k(·, x)⟩, and so ⟨f, g⟩ = Σ cᵢ dⱼ k(zᵢ, wⱼ)."""
    return _search(subject, _reproduction)


@law
def norm_axioms(subject: KernelSubject) -> Violation | None:
    """‖f‖² = ⟨f, f⟩, ‖af‖ = |a|·‖f‖, ‖f ± g‖² = ‖f‖² ± 2⟨f, g⟩ + ‖g‖², and distance is ‖f − g‖.

    With a positive semidefinite kernel, the triangle inequality follows.
    """
    return _search(subject, _norms)


@law
def expansion_gradient(subject: KernelSubject) -> Violation | None:
    """`f.gradient(X)` is the gradient of f."""
    return _search(subject, _gradient)


def _reproduction(subject: KernelSubject, pair: Pair) -> Iterator[str]:
    values = answer(pair.f, pair.points, shape=pair.values.shape)
    if not (abs(values - pair.values) <= pair.error).all():
        yield f"f gives {values} at the points of g, but its terms sum to {pair.values}"
    product = float(answer(pair.f.inner, pair.g))
    if not abs(product - pair.products[0, 1]) <= pair.error:
        yield f"⟨f, g⟩ = {product:.9g}, but f at the points of g gives {pair.products[0, 1]:.9g}"


def _norms(subject: KernelSubject, pair: Pair) -> Iterator[str]:
    f, g = pair.f, pair.g
    norms: dict[str, tuple[tuple[int, int], Callable[[], float]]] = {
        "‖f‖": ((1, 0), f.norm),
        "‖−3f‖": ((-3, 0), lambda: (-3.0 * f).norm()),
        "‖f + g‖": ((1, 1), lambda: (f + g).norm()),
        "‖f − g‖": ((1, -1), lambda: (f - g).norm()),
        "the distance from f to g": ((1, -1), lambda: f.distance(g)),
        "the distance from f to f": ((0, 0), lambda: f.distance(f)),
    }
    for name, (factors, compute) in norms.items():
        norm, square = float(answer(compute)), float(factors @ pair.products @ factors)
        # No factor is above 3, and so no error above 3² of an inner product's.
        if not (norm >= 0 and abs(norm**2 - square) <= 9 * pair.error):
            yield f"{name} is {norm:.9g}, but the inner product gives √{square:.9g}"


def _gradient(subject: KernelSubject, pair: Pair) -> Iterator[str]:
    if not hasattr(pair.f, "gradient"):
        raise NotApplicable("the expansion has no method gradient(X)")
    X = pair.points
    lengths, precision = subject.geometry.axis_lengths, subject.rounding.precision
    if complaint := wrong_gradient(pair.f, pair.f.gradient, X, np.full(len(X), pair.error), lengths, precision):
        yield complaint


def _search(subject: KernelSubject, complaints: Complaints) -> Violation | None:
    if subject.expansion is None:
        raise NotApplicable("no expansion was given")
    make, pool = partial(attempt, subject.expansion, subject.kernel), subject.samples[0]
    entry_error = subject.rounding.error(pool)

    def violation_in(example: tuple[Particles, Particles]) -> Violation | None:
        first, second = example
        split = len(first.values)
        gram = subject.probe.square(np.concatenate([first.points, second.points]))
        terms = block_diag(first.values, second.values)
        size = (1 + np.abs(terms).sum()) * pool.deviations.max()
        pair = Pair(
            f=make(first.points, first.values),
            g=make(second.points, second.values),
            points=second.points,
            values=gram[split:, :split] @ first.values,
            products=terms @ gram @ terms.T,
            error=2 * entry_error * size**2,  # theirs and ours
        )
        counterexample = {"f": vars(first), "g": vars(second)}
        return next((Violation(message, counterexample) for message in complaints(subject, pair)), None)

    expansions = particle_sets(pool.points, max_size=4)
    return search(st.tuples(expansions, expansions), violation_in, seed=subject.seed, max_examples=EXAMPLES)
