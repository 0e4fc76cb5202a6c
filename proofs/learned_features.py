"""Encoders, and the fields on their features. The library's network runs here as it is, on arrays of symbols."""

from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy
from sympy import Matrix, Rational

from grl_impl.fields.formulas import posterior_variance
from grl_impl.kernels import profiles
from grl_impl.neural.learned.network import ACTIVATIONS, Weights, forward, jacobian

from .counterexamples import W_2W
from .exact_fields import NOISE, rbf_gram
from .proof import Formula, Proof, Scope, exact, positive, vanishes
from .verdicts import certified

NORMS = "the operator norm of a product is at most the product of the norms, and of a sum at most the sum"
MEAN_VALUE = "the mean value inequality"


class Symbols(np.ndarray):
    """An array that brings SymPy's functions, as one of JAX brings JAX's."""

    def __array_namespace__(self, *, api_version: Any = None) -> Any:
        return SimpleNamespace(tanh=np.frompyfunc(sympy.tanh, 1, 1))


ANY_WEIGHTS = Weights(
    (sympy.symarray("W", (2, 2)), sympy.symarray("V", (2, 2))),
    (sympy.symarray("b", 2), sympy.symarray("c", 2)),
    sympy.symarray("S", (2, 2)),
)
x = Matrix(sympy.symbols("x:2", real=True))


def _as_points(*rows: Any) -> Any:
    return np.array([list(row) for row in rows], dtype=object).view(Symbols)


def _rbf(left: Any, right: Any) -> Any:
    """Between features that are single numbers. It is 1/2 at a distance of 1, and so rational on whole numbers."""
    return rbf_gram(profiles.rbf, Rational(1, 2), left, right)


def _solved(features: Any, right_side: Any) -> Any:
    return (_rbf(features, features) + NOISE * sympy.eye(len(features))).inv() * right_side


def _is_the_derivative(slopes: Formula) -> bool:
    features = Matrix(forward(ANY_WEIGHTS, _as_points(x), "tanh")[0])
    return vanishes((features.jacobian(x) - Matrix(slopes(ANY_WEIGHTS, _as_points(x), "tanh")[0])).expand())


def _factorises(activation: str) -> bool:
    (first, second), (bias, _), skip = ANY_WEIGHTS
    slope, t = ACTIVATIONS[activation].slope, sympy.Symbol("t", real=True)
    middle = np.diag(slope(_as_points(x) @ first.T + bias)[0])
    rest = Matrix(jacobian(ANY_WEIGHTS, _as_points(x), activation)[0] - second @ middle @ first - skip)
    (gentle,) = slope(_as_points([t]))[0]
    return vanishes(gentle - sympy.cosh(t) ** -2) and vanishes(rest.expand())


def _collapses(weights: Weights) -> bool:
    return vanishes(Matrix(jacobian(weights, _as_points(x), "tanh")[0]))


def _is_sure_far_away(encoder: Formula) -> bool:
    far = sympy.Symbol("far", positive=True)
    features = [encoder(0, 0), encoder(1, 0)]
    column = _rbf(features, [encoder(far, -far)])
    variance = posterior_variance(sympy.S.One, (column.T * _solved(features, column))[0])
    return not variance.has(far) and positive(NOISE - variance)


def _forgets_far_away(profile: Formula) -> bool:
    far, gaps = sympy.Symbol("far", positive=True), sympy.symbols("gap:2", positive=True)
    column, inverse = Matrix([profile((far + gap) ** 2) for gap in gaps]), Matrix(sympy.symarray("m", (2, 2)))
    at_infinity = column.applyfunc(lambda entry: sympy.limit(entry, far, sympy.oo))
    return vanishes(posterior_variance(sympy.S.One, (at_infinity.T * inverse * at_infinity)[0]) - 1)


def _needs_new_weights(moved: Formula) -> bool:
    values, old, new = Matrix([1, -1]), [0, 1], [moved(0), moved(1)]
    stale, fresh = (_rbf(new, new) * _solved(features, values) for features in (old, new))
    return positive(*((stale - fresh).multiply_elementwise(values) - 2 * sympy.ones(2, 1) / 3))


def _mixes_to_no_kernel(moved: Formula) -> bool:
    gram, contrast = _rbf([moved(0), moved(1)], [0, 1]), Matrix([1, -1])
    return positive(-(contrast.T * gram * contrast)[0])


def _moves_between_anchors(moved: Formula) -> bool:
    anchors = [0, 2]
    before, after = ((_rbf([feature], anchors) * _solved(anchors, Matrix([1, 1])))[0] for feature in (1, moved(1)))
    return [moved(anchor) for anchor in anchors] == anchors and positive(before - after - Rational(9, 10))


def _ignores_the_values(sides: tuple[int, int]) -> bool:
    gram = sympy.kronecker_product(*(_rbf([0, side], [0, side]) for side in sides))
    spectrum = sorted(exact(gram).eigenvects(), key=lambda found: -found[0])
    leading = [vector for _, _, vectors in spectrum for vector in vectors][:2]
    return vanishes(Matrix([vector.dot(Matrix([1, -1, 1, -1])) for vector in leading]))


def _cannot_ignore_a_diagonal(metric: Any) -> bool:
    along, across = (profiles.rbf((step.T * metric * step)[0]) for step in (Matrix([1, 1]), Matrix([1, -1])))
    return vanishes(along - across)


def _has_every_monomial(kernel: Formula) -> bool:
    offset, y = sympy.Symbol("offset", positive=True), Matrix(sympy.symbols("y:2"))
    terms = sympy.Poly(exact(kernel(x.dot(y), offset, 3)), *x, *y).as_dict()
    wanted = {powers * 2 for powers in product(range(4), repeat=2) if sum(powers) <= 3}
    return set(terms) == wanted and positive(*terms.values())


def _keeps_its_distances(embed: Formula) -> bool:
    dimension, i = sympy.symbols("d i", integer=True, positive=True)
    near, far = (sympy.summation((embed(t, i) - embed(0, i)) ** 2, (i, 1, dimension)) for t in (1, 100))
    return vanishes(far / near - 100**2)


PROOFS: list[Proof[Any]] = [
    Proof(
        "encoder-jacobian",
        "For any tanh network of sizes 2, 2 and 2, with its skip, `jacobian` is the derivative of `forward`.",
        Scope.FIXED_SIZE,
        _is_the_derivative,
        jacobian,
        lambda weights, inputs, activation: jacobian(weights._replace(skip=0), inputs, activation),
    ),
    Proof(
        "encoder-slopes",
        "For the same network the Jacobian is V·diag(d)·W + S, where each d is 1/cosh² of a number, and so in (0, 1].",
        Scope.FIXED_SIZE,
        _factorises,
        "tanh",
        "silu",
        (NORMS, MEAN_VALUE),
    ),
    Proof(
        "bounded-and-collapsed",
        "With a zero output layer and a zero skip, which meet any bound on their norms, the features are constant.",
        Scope.FIXED_SIZE,
        _collapses,
        ANY_WEIGHTS._replace(matrices=(ANY_WEIGHTS.matrices[0], np.zeros((2, 2), dtype=int)), skip=0),
        ANY_WEIGHTS._replace(matrices=(ANY_WEIGHTS.matrices[0], np.zeros((2, 2), dtype=int))),
    ),
    Proof(
        "blind-direction",
        "With the feature x + y, RBF particles at (0, 0) and (1, 0) and noise 1/100, the variance at (t, −t) is the "
        "same for every t, and is below the noise.",
        Scope.INSTANCE,
        _is_sure_far_away,
        lambda first, second: first + second,
        lambda first, second: first,
    ),
    Proof(
        "rbf-forgets",
        "With any 2 RBF particles, the variance tends to the prior's as the distance from both grows.",
        Scope.FIXED_SIZE,
        _forgets_far_away,
        profiles.rbf,
        lambda r2: (1 + profiles.rbf(r2)) / 2,
    ),
    Proof(
        "stale-weights",
        "RBF particles with the values ±1 have the features 0 and 1, where k = 1/2, and noise 1/100. If the features "
        "double and the weights stay, the mean at each misses that of a fresh fit by more than 2/3.",
        Scope.INSTANCE,
        _needs_new_weights,
        lambda feature: 2 * feature,
        lambda feature: feature + 5,
    ),
    Proof(
        "stale-embeddings",
        "If the features of two points change from 0 and 1 to 1 and 0, the RBF matrix between the new and the old "
        "gives the coefficients (1, −1) a negative squared norm.",
        Scope.INSTANCE,
        _mixes_to_no_kernel,
        lambda feature: 1 - feature,
        lambda feature: feature,
    ),
    Proof(
        "between-anchors",
        "The feature x becomes x + 4x(2 − x), which leaves the RBF particles at 0 and 2 in place. With both values 1, "
        "k = 1/2 at a distance of 1 and noise 1/100, the mean at 1 falls by more than 9/10.",
        Scope.INSTANCE,
        _moves_between_anchors,
        lambda point: point + 4 * point * (2 - point),
        lambda point: point,
    ),
    Proof(
        "clusters-ignore-values",
        "On the corners of a 3 by 1 rectangle, with values ±1 that differ along its short sides, both leading "
        "eigenvectors of the RBF Gram matrix are orthogonal to the values.",
        Scope.INSTANCE,
        _ignores_the_values,
        (3, 1),
        (1, 3),
    ),
    Proof(
        "ard-is-upright",
        "For any two lengthscales, the RBF kernel falls equally along (1, 1) and along (1, −1).",
        Scope.FIXED_SIZE,
        _cannot_ignore_a_diagonal,
        sympy.diag(*(length**-2 for length in sympy.symbols("l:2", positive=True))),
        sympy.ones(2, 2),
    ),
    Proof(
        "polynomial-monomials",
        "In the plane, (x·y + c)³ with c > 0 is a sum of m(x)·m(y), with a positive weight for each monomial m of "
        "degree at most 3.",
        Scope.FIXED_SIZE,
        _has_every_monomial,
        profiles.polynomial,
        lambda dot, offset, degree: profiles.polynomial(dot, sympy.S.Zero, degree),
    ),
    Proof(
        "points-on-a-diagonal",
        "In any dimension, the points with every coordinate 1 and 100 are at distances from 0 in the ratio 1 : 100.",
        Scope.ALL_SIZES,
        _keeps_its_distances,
        lambda t, axis: t,
        lambda t, axis: sympy.sign(t),
    ),
    certified(
        "encoder-td",
        "Under the feature ψx and one fixed particle, Q is ψx, so TD on ψ is linear TD. From x = 1 to x = 2, with "
        "γ = 0.99, it diverges.",
        "diverges",
        W_2W,
        W_2W.on(discount="0.4"),
    ),
]
