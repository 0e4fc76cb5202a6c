"""Exact counterexamples about kernels and fields."""

from typing import Any

import sympy
from sympy import Matrix, Rational

from grl_impl.fields.formulas import counted_noise
from grl_impl.kernels import profiles
from grl_impl.kernels.expansion import inner_product
from grl_impl.learners.td import TD

from .exact_fields import EXACT_TEST, NOISE, diverges, influence, narrow_rbf, rbf_gram
from .learner_processes import SymbolicProcess
from .proof import Formula, Proof, Scope, exact, positive, vanishes

DISCOUNT = Rational(19, 20)
TO_THE_ENDS = Matrix(4, 4, lambda state, after: int(after == (0, 0, 3, 3)[state]))


def _table_matrix(chain: Any, weights: Any) -> Any:
    """D(I − γ·chain)."""
    process: Any = SymbolicProcess([[row] for row in chain.tolist()], sympy.eye(chain.rows), weights, DISCOUNT)
    return TD().expected_system(process)[0]


def _overshoots(profile: Formula) -> bool:
    gram = rbf_gram(profile, Rational(7, 8), range(3), range(3))
    return positive(sum(influence(gram, gram, [NOISE] * 3).row(1)) - Rational(101, 100))


def _amplifies(profile: Formula) -> bool:
    gram, cross = (rbf_gram(profile, Rational(31, 32), points, (0, 1)) for points in ((0, 1), (3,)))
    return positive(influence(cross, gram, [NOISE] * 2)[1] - Rational(19, 10))


def _reaches_past_the_support(factor: Formula) -> bool:
    Z, query = (Rational(0), Rational(1, 2)), Rational(1)
    gram, cross = (Matrix([[factor(x - z, 1) for z in Z] for x in points]) for points in (Z, (query,)))
    return vanishes(cross[0]) and positive(-influence(cross, gram, [NOISE] * 2)[0])


def _penalises_an_offset(inner: Formula) -> bool:
    (distance, noise), offset = sympy.symbols("distance noise", positive=True), sympy.Symbol("c")
    k = sympy.Symbol("k", positive=True)
    gram = Matrix(2, 2, lambda i, j: profiles.rbf(abs(i - j) * distance**2)).subs(profiles.rbf(distance**2), k)
    alpha = (gram + noise * sympy.eye(2)).inv() * (Matrix(sympy.symbols("q:2")) + offset * sympy.ones(2, 1))
    return vanishes(inner(alpha, gram, alpha)[0].diff(offset, 2) / 2 - 2 * (1 + k) / (1 + k + noise) ** 2)


def _kernel_td_diverges(profile: Formula) -> bool:
    gram = rbf_gram(profile, Rational(7, 8), range(4), range(4))
    is_definite = positive(*(gram[:size, :size].det() for size in range(1, 5)))
    return is_definite and diverges(gram * _table_matrix(TO_THE_ENDS, (2, 5, 7, 1)))


def _bootstrapping_diverges(noise_of: Formula) -> bool:
    chain = TO_THE_ENDS * Rational(49, 50) + sympy.ones(4, 4) / 200
    (counts,) = (chain.T - sympy.eye(4)).nullspace()
    gram = rbf_gram(profiles.rbf, Rational(31, 32), range(4), range(4))
    smoother = influence(gram, gram, [noise_of(Rational(1, 1000), count) for count in counts])
    return diverges(_table_matrix(chain * smoother, counts))


def _has_a_null_function(inner: Formula) -> bool:
    features = Matrix(sympy.symarray("phi", (3, 2)))
    minors = features[:, 0].cross(features[:, 1])  # if these vanish too, the rank is lower still
    return vanishes(inner(minors, features * features.T, minors).expand())


def _collapses_to_the_sum(inner: Formula) -> bool:
    first, second, prior = sympy.symbols("first second prior", real=True)
    weights = Matrix([first, second])
    return vanishes(inner(weights, prior * sympy.ones(2, 2), weights)[0] - prior * (first + second) ** 2)


def _leads_with_the_mean(kernel: Formula) -> bool:
    points = Matrix([[2, 1], [2, -1]])
    gram = exact((points * points.T).applyfunc(lambda dot: kernel(dot, 0, 1)))
    _, _, (leading,) = max(gram.eigenvects(), key=lambda found: found[0])
    first, second = gram * leading
    return vanishes(first - second)


def _has_a_negative_norm(factor: Formula) -> bool:
    distances = Matrix([[0, 1, 1], [1, 0, Rational(1, 2)], [1, Rational(1, 2), 0]])
    gram, coefficients = distances.applyfunc(lambda r: factor(r, 1, 1)), Matrix([2, -1, -1])
    return vanishes(inner_product(coefficients, gram, coefficients)[0] - 2 * (sympy.exp(-2) - 1))


def _without_the_kernel(left: Any, gram: Any, right: Any) -> Any:
    return left.T * right


PROOFS: list[Proof[Any]] = [
    Proof(
        "field-overshoots",
        "With RBF particles at 0, 1 and 2, k = 7/8 between neighbours, noise 1/100 and every value 1, "
        "the mean at the middle exceeds 101/100.",
        Scope.INSTANCE,
        _overshoots,
        profiles.rbf,
        narrow_rbf,
    ),
    Proof(
        "influence-exceeds-one",
        "With RBF particles at 0 and 1, k = 31/32 between them and noise 1/100, a change in the second value "
        "moves the mean at 3 by more than 19/10 times as much.",
        Scope.INSTANCE,
        _amplifies,
        profiles.rbf,
        narrow_rbf,
    ),
    Proof(
        "influence-outside-support",
        "With Wendland particles at 0 and 1/2, the first value moves the mean at 1, where its kernel is 0.",
        Scope.INSTANCE,
        _reaches_past_the_support,
        profiles.wendland,
        lambda difference, scale: profiles.wendland(2 * difference, scale),
    ),
    Proof(
        "offset-raises-norm",
        "For any 2 RBF particles with kernel value k, adding c to both values makes the squared norm a "
        "quadratic in c, with leading coefficient 2(1 + k)/(1 + k + σ²)².",
        Scope.FIXED_SIZE,
        _penalises_an_offset,
        inner_product,
        lambda left, gram, right: inner_product(left, Matrix([[1, -1], [-1, 1]]), right),
    ),
    Proof(
        "kernel-td-unstable",
        "States 0 to 3 lead to 0, 0, 3 and 3, with γ = 19/20 and weights 2 : 5 : 7 : 1. The RBF Gram matrix K "
        "with k = 7/8 between neighbours is positive definite, and KD(I − γP) is unstable.",
        Scope.INSTANCE,
        _kernel_td_diverges,
        profiles.rbf,
        narrow_rbf,
        (EXACT_TEST,),
    ),
    Proof(
        "equal-noise-unstable",
        "States 0 to 3 lead to 0, 0, 3 and 3 with chance 49/50, and otherwise anywhere; γ = 19/20. With the "
        "stationary D, k = 31/32 between RBF neighbours and S = K(K + I/1000)⁻¹, D(I − γPS) is unstable.",
        Scope.INSTANCE,
        _bootstrapping_diverges,
        lambda noise, count: counted_noise(noise, Rational(1)),
        counted_noise,
        (EXACT_TEST,),
    ),
    Proof(
        "feature-gram-singular",
        "For any 2 features and any 3 points, some non-zero coefficients give a function of norm 0.",
        Scope.FIXED_SIZE,
        _has_a_null_function,
        inner_product,
        _without_the_kernel,
    ),
    Proof(
        "collapsed-norm",
        "Two particles with the same features make a function of squared norm k(z, z)(w₁ + w₂)².",
        Scope.FIXED_SIZE,
        _collapses_to_the_sum,
        inner_product,
        _without_the_kernel,
    ),
    Proof(
        "uncentred-axis",
        "With the linear kernel on (2, 1) and (2, −1), both points have the same coordinate along the Gram "
        "matrix's leading eigenvector. So they do not vary along it at all.",
        Scope.INSTANCE,
        _leads_with_the_mean,
        profiles.polynomial,
        lambda dot, offset, degree: profiles.polynomial(dot, offset, degree) - 4,  # centred
    ),
    Proof(
        "periodic-triangle",
        "On a triangle with sides 1, 1 and 1/2, with period and lengthscale 1, the coefficients (2, −1, −1) "
        "have the squared norm 2(e⁻² − 1) < 0.",
        Scope.INSTANCE,
        _has_a_negative_norm,
        profiles.periodic,
        lambda distance, period, scale: profiles.rbf(distance**2),
    ),
]
