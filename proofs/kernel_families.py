"""Each family of kernels is positive semidefinite: by a spectral density, a mixture or a feature map.

The profiles are those that `grl_impl` compiles. Lengthscales are a warp, which `kernel_closure` covers.
"""

from functools import cache, partial
from typing import Any

import sympy
from sympy import cos, exp, oo, pi, sin, sqrt

from grl_impl.kernels import profiles

from .proof import Formula, Proof, Scope, vanishes

BOCHNER = "Bochner's theorem, with Fourier inversion"
SCHUR = "the Schur product theorem"
MIXTURES = "non-negative mixtures and pointwise limits of positive semidefinite kernels are such kernels"

r, u, w, nu, alpha, length, period = sympy.symbols("r u w nu alpha length period", positive=True)
x, y = sympy.symbols("x y", real=True)


def _has_gaussian_spectrum(profile: Formula) -> bool:
    density = exp(-(w**2) / 2) * sqrt(2 / pi)
    on_a_line = sympy.integrate(density * cos(w * r), (w, 0, oo)) - profile(r**2)
    over_coordinates = profile(r + u) - profile(r) * profile(u)
    return bool(density.is_positive) and vanishes([on_a_line, over_coordinates, profile(0 * r) - 1])


def _mixture(density: Any, rate: Any) -> Any:
    """The mean of rbf(rate·r²) over u > 0, or NaN if `density` is not known to be positive."""
    if not density.is_positive:
        return sympy.nan
    density = sympy.expand(density).replace(exp(nu * sympy.log(u)), u**nu)
    total = sympy.integrate(density, (u, 0, oo), meijerg=True)
    return sympy.integrate(density * profiles.rbf(rate * r**2), (u, 0, oo), meijerg=True) / total


@cache
def _matern_mixture(log_density: Formula, order: Any) -> Any:
    return _mixture(log_density(sympy.log(u), order) / u, 1 / u)


def _is_matern_mixture(order: Any, profile: Formula) -> bool:
    difference = _matern_mixture(profiles.matern_mixing_density, order) - profile(r**2)
    return vanishes([sympy.expand(sympy.expand_func(difference).rewrite(exp)), profile(0 * r) - 1])


def _mixes_to_bessel_form(log_density: Formula) -> bool:
    s = sqrt(2 * nu) * r
    # K_ν(s) = π(I₋ᵥ − Iᵥ)/(2 sin πν), where π/sin πν = Γ(ν)Γ(1 − ν).
    bessel_k = sympy.gamma(nu) * sympy.gamma(1 - nu) * (sympy.besseli(-nu, s) - sympy.besseli(nu, s)) / 2
    textbook = 2 ** (1 - nu) / sympy.gamma(nu) * s**nu * bessel_k
    difference = sympy.expand(sympy.expand_func(_matern_mixture(log_density, nu) - textbook))
    return vanishes(difference)


def _is_gamma_mixture(profile: Formula) -> bool:
    ratio = _mixture(u ** (alpha - 1) * exp(-alpha * u), u) / profile(r**2, alpha)
    return vanishes([sympy.expand_log(sympy.log(sympy.simplify(ratio))), profile(0 * r, alpha) - 1])


def _is_rbf_on_a_circle(factor: Formula) -> bool:
    def on_circle(point: Any) -> Any:
        return sympy.Matrix([cos(2 * pi * point / period), sin(2 * pi * point / period)]) / length

    chord = on_circle(x) - on_circle(y)
    exponents = sympy.log(factor(x - y, period, length)) - sympy.log(profiles.rbf(chord.dot(chord)))
    return vanishes(exponents)


def _has_wendland_spectrum(factor: Formula) -> bool:
    """The spectrum is a positive multiple of h(w), which starts at 0 and whose slope is a square."""
    fraction = 1 / (1 + u)  # takes every value between 0 and 1
    inside = factor(r * length, length).replace(sympy.Max, lambda *parts: sum(parts))  # max(0, 1 − r)
    spectrum = sympy.integrate(sympy.expand(inside) * cos(w * r), (r, 0, 1))
    h = w - 3 * sin(w) / (2 + cos(w))
    return vanishes(
        [
            factor(x, length) - factor(-x, length),
            factor((1 + u) * length, length),
            factor(fraction * length, length).replace(sympy.Max, _max_of_fractions) - inside.subs(r, fraction),
            spectrum - 24 * (2 + cos(w)) * h / w**5,
            h.subs(w, 0),
            h.diff(w) - ((1 - cos(w)) / (2 + cos(w))) ** 2,
        ]
    )


def _max_of_fractions(*parts: Any) -> Any:
    """On a common denominator SymPy can tell their signs."""
    return sympy.Max(*map(sympy.together, parts))


def _is_a_repeated_product(formula: Formula) -> bool:
    degree = sympy.Symbol("degree", integer=True, nonnegative=True)
    step = formula(x, u, degree + 1) - (u + x) * formula(x, u, degree)
    return vanishes([formula(x, u, 0) - 1, step])


def _narrows_to_delta(profile: Formula) -> bool:
    return vanishes([sympy.limit(profile(r / length**2), length, 0), profile(0 * r) - 1])


def _matern_proof(order: Any, profile: Formula, twin: Formula) -> Proof[Formula]:
    return Proof(
        f"{profile.__name__}-mixture",
        f"The Matérn profile of ν = {order} is a Gamma mixture of RBF kernels, in any dimension.",
        Scope.ALL_SIZES,
        partial(_is_matern_mixture, order),
        profile,
        twin,
        (MIXTURES,),
    )


PROOFS: list[Proof[Formula]] = [
    Proof(
        "rbf-spectrum",
        "The RBF kernel is a product over the coordinates, and each factor has a Gaussian spectrum.",
        Scope.ALL_SIZES,
        _has_gaussian_spectrum,
        profiles.rbf,
        lambda r2: exp(-(r2**2) / 2),
        (BOCHNER, SCHUR),
    ),
    _matern_proof(sympy.Rational(1, 2), profiles.matern12, lambda r2: exp(-sqrt(2 * r2))),
    _matern_proof(sympy.Rational(3, 2), profiles.matern32, lambda r2: (1 + sqrt(r2)) * exp(-sqrt(3 * r2))),
    _matern_proof(sympy.Rational(5, 2), profiles.matern52, lambda r2: (1 + sqrt(5 * r2)) * exp(-sqrt(5 * r2))),
    Proof(
        "matern-mixture",
        "For ν > 0 the mixing density is positive, and mixes RBF kernels into 2^(1−ν)/Γ(ν)·s^ν·K_ν(s). "
        "This is about the integral: the accuracy of its quadrature is only tested.",
        Scope.ALL_SIZES,
        _mixes_to_bessel_form,
        profiles.matern_mixing_density,
        lambda t, order: exp(order * (2 * t - exp(t))),
        (MIXTURES, "Euler's reflection formula", "K_ν in terms of I_±ν, and its continuity at whole ν"),
    ),
    Proof(
        "rational-quadratic-mixture",
        "For α > 0 the rational quadratic profile is a Gamma mixture of RBF kernels, in any dimension.",
        Scope.ALL_SIZES,
        _is_gamma_mixture,
        profiles.rational_quadratic,
        lambda r2, shape: (1 + r2 / shape) ** -shape,
        (MIXTURES,),
    ),
    Proof(
        "periodic-warp",
        "Each coordinate's factor is the RBF kernel after a warp onto a circle.",
        Scope.ALL_SIZES,
        _is_rbf_on_a_circle,
        profiles.periodic,
        lambda difference, p, scale: exp(2 * sin(pi * difference / p) ** 2 / scale**2),
        (SCHUR,),
    ),
    Proof(
        "wendland-spectrum",
        "Each coordinate's factor is even, is 0 beyond one lengthscale, and has a non-negative spectrum.",
        Scope.ALL_SIZES,
        _has_wendland_spectrum,
        profiles.wendland,
        lambda difference, scale: sympy.Max(1 - (difference / scale) ** 2, 0),
        (BOCHNER, SCHUR, "a function with a non-negative derivative does not decrease"),
    ),
    Proof(
        "polynomial-product",
        "By induction on the degree, it is a product of copies of offset + x·y, a constant plus an inner "
        "product. The linear kernel is degree 1, with no offset.",
        Scope.ALL_SIZES,
        _is_a_repeated_product,
        profiles.polynomial,
        lambda dot, offset, degree: (dot - offset) ** degree,
        (SCHUR,),
    ),
    Proof(
        "delta-limit",
        "The kernel that is 1 for equal points and otherwise 0 is the limit of RBF kernels as the "
        "lengthscale tends to 0. That `Delta` computes it is only tested.",
        Scope.ALL_SIZES,
        _narrows_to_delta,
        profiles.rbf,
        lambda r2: (1 + profiles.rbf(r2)) / 2,
        (MIXTURES,),
    ),
]
