"""The field's mean is a regularised fit, and its variance is the least error of any linear prediction."""

from typing import Any

import sympy
from sympy import MatrixSymbol

from grl_impl.fields import formulas
from grl_impl.kernels.expansion import inner_product

from .proof import Formula, Proof, Scope, same_matrix, squared_length, vanishes
from .rkhs import FEATURES, Phi, n

SVD = "the singular value decomposition, which splits the problem into one for each singular value"

noise, s = sympy.symbols("noise s", positive=True)
u, w = sympy.symbols("u w", real=True)


def _minimises_the_regularised_fit(inner: Formula) -> bool:
    K, alpha, step = Phi * Phi.T, MatrixSymbol("alpha", n, 1), MatrixSymbol("step", n, 1)
    q = K * alpha + noise * alpha  # K + noise·I is invertible, so this is any q

    def loss(coefficients: Any) -> Any:
        return squared_length(q - K * coefficients) + noise * inner(coefficients, K, coefficients)

    excess = squared_length(K * step) + noise * squared_length(Phi.T * step)
    return same_matrix(loss(alpha + step) - loss(alpha), excess)


def _scales_with_the_values(inner: Formula) -> bool:
    K, alpha, q, c = Phi * Phi.T, MatrixSymbol("alpha", n, 1), MatrixSymbol("q", n, 1), sympy.Symbol("c", real=True)

    def loss(coefficients: Any, values: Any) -> Any:
        return squared_length(values - K * coefficients) + noise * inner(coefficients, K, coefficients)

    return same_matrix(loss(c * alpha, c * q), c**2 * loss(alpha, q))


def _shrinks_in_the_counted_norm(counted_noise: Formula) -> bool:
    """With D the counts, N = σ²D⁻¹. So the coefficients Dβ fit the values q = KDβ + σ²β, and the mean is KDβ."""
    root, beta = MatrixSymbol("S", n, n), MatrixSymbol("beta", n, 1)
    projected = Phi.T * root.T * root * beta
    mean = Phi * projected
    lost = squared_length(root * (mean + noise * beta)) - squared_length(root * mean)
    squares = 2 * noise * squared_length(projected) + noise**2 * squared_length(root * beta)
    return vanishes(counted_noise(noise, s) * s - noise) and same_matrix(lost, squares)


def _is_the_least_error(variance: Formula) -> bool:
    L, prior = MatrixSymbol("L", n, n), MatrixSymbol("prior", 1, 1)
    best, step = MatrixSymbol("best", n, 1), MatrixSymbol("step", n, 1)
    whitened = L.T * best  # L is invertible, so this is any column
    cross, weights = L * whitened, best + step
    error = prior - weights.T * cross - cross.T * weights + weights.T * L * L.T * weights
    return same_matrix(error, variance(prior, squared_length(whitened)) + squared_length(L.T * step))


def _bounds_the_variance(least_variance: Formula) -> bool:
    # Any Gram matrix of a query and two particles has these features.
    a, b, c, d, e, f = sympy.symbols("a:f", real=True)
    first, second = sympy.symbols("first second", positive=True)
    features = sympy.Matrix([[b, c, 0], [d, e, f]])
    cross, system = a * features[:, 0], features * features.T + sympy.diag(first, second)
    variance = formulas.posterior_variance(a**2, (cross.T * system.adjugate() * cross)[0] / system.det())
    signal = (b**2 + c**2) / first + (d**2 + e**2 + f**2) / second

    # The slack, as sums of squares over positive numbers.
    unseen, area = c**2 / first + (e**2 + f**2) / second, (c * f) ** 2 / (first * second)
    p, q = b * c / first + d * e / second, d * f / second
    excess = (1 + unseen + area) * unseen + p**2 + q**2 + (c * q) ** 2 / first + (e * q - f * p) ** 2 / second
    determinant = 1 + signal + ((b * e - c * d) ** 2 + (b * f) ** 2 + (c * f) ** 2) / (first * second)
    slack = a**2 * excess / (determinant * (1 + signal))
    residual, _ = sympy.fraction(sympy.together(variance - least_variance(a**2, signal) - slack))
    return bool(slack.is_nonnegative) and vanishes(sympy.poly(residual, a, b, c, d, e, f, first, second).as_expr())


def _completes_the_square(pair: tuple[Formula, Formula]) -> bool:
    gain, variance = (formula(s, noise) for formula in pair)
    prior_and_likelihood = w**2 + (u - s * w) ** 2 / noise
    return vanishes(sympy.diff(prior_and_likelihood - (w - gain * u) ** 2 / variance, w))


def _tends_to_the_pseudoinverse(gain: Formula) -> bool:
    return vanishes([sympy.limit(gain(s, noise), noise, 0) - 1 / s, gain(0 * s, noise)])


PROOFS: list[Proof[Any]] = [
    Proof(
        "loss-is-homogeneous",
        "Scaling the values and the coefficients by c scales the regularised loss by c², so its minimiser by c.",
        Scope.ALL_SIZES,
        _scales_with_the_values,
        inner_product,
        lambda left, gram, right: inner_product(left, gram, right) ** 2,
        (FEATURES,),
    ),
    Proof(
        "counted-smoother",
        "With noise σ²/count, the values' squared norm exceeds that of the mean at the particles by a sum of "
        "squares, when both are weighted by the counts.",
        Scope.ALL_SIZES,
        _shrinks_in_the_counted_norm,
        formulas.counted_noise,
        lambda variance, count: variance,
        (FEATURES,),
    ),
    Proof(
        "regularised-fit",
        "α = (K + σ²I)⁻¹q minimises ‖q − Kα‖² + σ²‖f‖²: any step from it adds a sum of squares.",
        Scope.ALL_SIZES,
        _minimises_the_regularised_fit,
        inner_product,
        lambda left, gram, right: left.T * right,
        (FEATURES,),
    ),
    Proof(
        "least-error",
        "The mean squared error of any linear prediction of f(z) is the posterior variance plus a sum of "
        "squares, which is 0 for the field's mean. So it is not negative, and no particle raises it.",
        Scope.ALL_SIZES,
        _is_the_least_error,
        formulas.posterior_variance,
        lambda prior, explained: prior + explained,
        ("a positive definite matrix has a Cholesky factor",),
    ),
    Proof(
        "variance-floor",
        "With 2 particles and any kernel, the posterior variance is at least k(z, z)/(1 + Σ Kᵢᵢ/Nᵢᵢ).",
        Scope.FIXED_SIZE,
        _bounds_the_variance,
        formulas.least_variance,
        lambda prior, signal_to_noise: prior / signal_to_noise,
        ("a positive semidefinite matrix has a triangular factor",),
    ),
    Proof(
        "weight-posterior",
        "With finitely many features and equal noise, prior times likelihood is the Gaussian whose mean "
        "and covariance are given by `weight_gain` and `weight_variance`.",
        Scope.ALL_SIZES,
        _completes_the_square,
        (formulas.weight_gain, formulas.weight_variance),
        (formulas.weight_gain, lambda singular_value, variance: 1 / (singular_value**2 + variance)),
        (SVD,),
    ),
    Proof(
        "vanishing-noise",
        "As the noise tends to 0, the gain tends to 1/s for a singular value s > 0, and is 0 for s = 0.",
        Scope.ALL_SIZES,
        _tends_to_the_pseudoinverse,
        formulas.weight_gain,
        lambda singular_value, variance: 1 / (singular_value + variance),
        (SVD, "the pseudoinverse gives the least-squares solution of least norm"),
    ),
]
