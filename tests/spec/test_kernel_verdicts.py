"""`check_kernel` with its defaults, on kernels whose validity is known from theory."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import j0, j1
from sklearn.gaussian_process import kernels as sk
from sklearn.metrics import pairwise

from grl_spec import check_kernel
from grl_spec.kernel_definitions import matern, periodic, polynomial, rational_quadratic, rbf


def radial(profile, metric="euclidean"):
    return lambda X, Y: profile(cdist(X, Y, metric))


def single(profile):
    """Every operation in float32."""

    def kernel(X, Y):
        differences = X.astype(np.float32)[:, None] - Y.astype(np.float32)
        return profile(np.sqrt((differences**2).sum(axis=-1)))

    return kernel


def expanded(profile, dtype):
    """Distances from |x|² + |y|² − 2x·y, which cancels far from the origin."""

    def kernel(X, Y):
        X, Y = X.astype(dtype), Y.astype(dtype)
        return profile(np.sqrt(np.maximum((X**2).sum(1)[:, None] + (Y**2).sum(1) - 2 * X @ Y.T, 0)))

    return kernel


def normalised(kernel):
    return lambda X, Y: kernel(X, Y) / np.sqrt(np.outer(kernel(X, X).diagonal(), kernel(Y, Y).diagonal()))


def gauss(r):
    return np.exp(-r * r / 2)


def matern32(r):
    return (1 + r) * np.exp(-r)


def askey(power):
    """Valid just when power ≥ (dim + 1)/2."""
    return radial(lambda r: np.maximum(1 - r, 0) ** power)


def spherical(r):
    """Valid just when dim ≤ 3."""
    return np.where(r < 1, 1 - 1.5 * r + 0.5 * r**3, 0)


def damped_cosine(frequency):
    """Valid just when frequency ≤ tan(π/(2·dim))."""
    return radial(lambda r: np.exp(-r) * np.cos(frequency * r))


def in_unit_cube(X, Y):
    if min(X.min(), Y.min()) < 0 or max(X.max(), Y.max()) > 1:
        raise ValueError("outside the unit cube")
    return (np.minimum(X[:, None], Y) - X[:, None] * Y).prod(axis=-1)


def arc_cosine(X, Y):
    norms = np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(Y, axis=1))
    angle = np.arccos(np.clip(X @ Y.T / norms, -1, 1))
    return norms * (np.sin(angle) + (np.pi - angle) * np.cos(angle))


def fractional_brownian(X, Y):
    origin = np.zeros((1, X.shape[1]))
    return cdist(X, origin) ** 1.6 + cdist(origin, Y) ** 1.6 - cdist(X, Y) ** 1.6


def conditioned_on_origin(X, Y):
    origin = np.zeros((1, X.shape[1]))
    return rbf()(X, Y) - rbf()(X, origin) @ rbf()(origin, Y)


def gibbs(X, Y, *, exponent):
    """A lengthscale that varies in space. Valid when the exponent is dim/2."""
    a, b = (1 + 0.5 * np.tanh(Z[:, 0]) for Z in (X, Y))
    squares = a[:, None] ** 2 + b**2
    return (2 * np.outer(a, b) / squares) ** exponent * np.exp(-cdist(X, Y, "sqeuclidean") / squares)


def only_beyond(edge, kernel):
    return lambda X, Y: np.outer(X[:, 0] > edge, Y[:, 0] > edge) * kernel(X, Y)


# Each is a dimension and a kernel.
VALID = {
    "rbf": (2, rbf()),
    "rbf in 20 dimensions": (20, rbf()),
    "tiny variance": (2, lambda X, Y: 1e-40 * rbf()(X, Y)),
    "huge variance": (2, lambda X, Y: 1e40 * rbf()(X, Y)),
    "zero": (2, radial(np.zeros_like)),
    "constant": (2, radial(np.ones_like)),
    "rough matern": (2, matern(0.3)),
    "laplace on l1": (3, radial(lambda r: np.exp(-r), "cityblock")),
    "nearly gaussian rational quadratic": (2, rational_quadratic(1e7)),
    "periodic": (2, periodic(0.7, 0.5)),
    "cosine": (1, radial(np.cos)),
    "bessel": (2, radial(j0)),
    "jinc": (2, radial(lambda r: np.where(r > 0, 2 * j1(r) / r, 1))),
    "guarded sinc": (3, radial(lambda r: np.sin(r + 1e-9) / (r + 1e-9))),
    "cancelling near zero": (1, radial(lambda r: np.where(r > 0, 2 * (1 - np.cos(r)) / r**2, 1))),
    "triangle": (1, askey(1)),
    "askey at its limit": (2, askey(1.5)),
    "damped cosine at its limit": (2, damped_cosine(1)),
    "sech, which overflows": (2, radial(lambda r: 1 / np.cosh(r))),
    "linear": (2, polynomial(1, 0)),
    "polynomial of degree 12": (2, polynomial(12, 100)),
    "polynomial that overflows": (2, polynomial(90)),
    "exponential of the dot product": (2, lambda X, Y: np.exp(X @ Y.T)),
    "normalised after overflow": (2, normalised(lambda X, Y: np.exp(X @ Y.T))),
    "underflowing envelope": (2, lambda X, Y: np.outer(gauss(X[:, 0]), gauss(Y[:, 0])) * rbf()(X, Y)),
    "arc cosine": (2, arc_cosine),
    "fractional brownian": (2, fractional_brownian),
    "conditioned": (2, conditioned_on_origin),
    "gibbs": (2, lambda X, Y: gibbs(X, Y, exponent=1)),
    "on logarithms": (2, lambda X, Y: rbf()(np.log(X), np.log(Y))),
    "brownian bridge that raises": (2, in_unit_cube),
    "on rounded inputs": (2, lambda X, Y: rbf()(X.round(), Y.round())),
    "white by value": (2, radial(lambda r: r == 0)),
    "white by isclose": (2, lambda X, Y: np.isclose(X[:, None], Y).all(axis=-1)),
    "white by identity": (2, lambda X, Y: rbf()(X, Y) + 0.1 * (X is Y) * np.eye(len(X), len(Y))),
    "white by shape": (2, lambda X, Y: rbf()(X, Y) + 0.1 * np.eye(len(X), len(Y))),
    "expanded distance": (2, expanded(lambda r: np.exp(-r), np.float64)),
    "float32": (2, single(gauss)),
    "float32 cosine": (1, single(np.cos)),
    "float32 periodic": (1, single(lambda r: np.exp(-20 * np.sin(3 * r) ** 2))),
    "float32 rational quadratic": (2, single(lambda r: (1 + r * r / 2000) ** -1000)),
    "float32 polynomial": (2, lambda X, Y: polynomial(6)(X.astype(np.float32), Y.astype(np.float32))),
    "float32 expanded distance": (2, expanded(matern32, np.float32)),
    "float32 returned as doubles": (2, lambda X, Y: 1.7 * single(gauss)(X, Y).astype(float)),
    "float32 plus float64": (2, lambda X, Y: single(gauss)(X / 50, Y / 50) + rbf()(X, Y)),
    "float16 output": (2, lambda X, Y: rbf()(X, Y).astype(np.float16)),
    "sklearn matern": (2, sk.Matern([1, 0.3], nu=1.2)),
    "sklearn sum": (2, 3 * sk.RBF() + sk.WhiteKernel() + sk.DotProduct() ** 2 * sk.RationalQuadratic()),
    "sklearn periodic on a line": (1, sk.ExpSineSquared()),
    "sklearn rbf_kernel": (2, pairwise.rbf_kernel),
    "sklearn chi2": (2, pairwise.chi2_kernel),
    "sklearn cosine similarity": (2, pairwise.cosine_similarity),
    "spherical in space": (3, radial(spherical)),
    "askey at its limit in 4 dimensions": (4, askey(2.5)),
}

INVALID = {
    "euclidean periodic": (2, sk.ExpSineSquared()),
    "euclidean periodic, nearly flat": (2, sk.ExpSineSquared(length_scale=1000)),
    "matern on l1": (2, radial(matern32, "cityblock")),
    "laplace on chebyshev": (3, radial(lambda r: np.exp(-r), "chebyshev")),
    "gaussian on a 2.001-norm": (2, lambda X, Y: gauss(cdist(X, Y, "minkowski", p=2.001))),
    "power 2.00002": (2, radial(lambda r: np.exp(-(r**2.00002)))),
    "diagonal short by 1e-5": (2, radial(lambda r: gauss(r) - 1e-5 * (r == 0))),
    "minus a narrow part": (2, radial(lambda r: gauss(r) - 1e-6 * gauss(3 * r))),
    "minus a far narrower part": (2, radial(lambda r: gauss(r) - 1e-5 * gauss(10 * r))),
    "under a large constant": (2, radial(lambda r: 1e4 + gauss(r) - 1e-5 * gauss(3 * r))),
    "a trace of matern on l1": (2, lambda X, Y: rbf()(X, Y) + 1e-4 * matern32(cdist(X, Y, "cityblock"))),
    "a trace of cosine": (2, radial(lambda r: gauss(r) + 1e-5 * np.cos(5 * r))),
    "a bump at one distance": (2, radial(lambda r: gauss(r) + 1e-5 * gauss((r - 1.37) / 0.003))),
    "truncated gaussian": (2, radial(lambda r: gauss(r) * (r < 4.8))),
    "top hat": (1, radial(lambda r: r < 1)),
    "triangle in the plane": (2, askey(1)),
    "askey in the plane": (2, askey(1.25)),
    "askey in space": (3, askey(1.2)),
    "triangle in 6 dimensions": (6, askey(1)),
    "wendland of the line": (2, radial(lambda r: np.maximum(1 - r, 0) ** 3 * (1 + 3 * r))),
    "damped cosine just over": (2, damped_cosine(1.1)),
    "bessel in space": (3, radial(j0)),
    "sinc in 4 dimensions": (4, radial(np.sinc)),
    "matern with too much slope": (2, radial(lambda r: (1 + 1.003 * r) * np.exp(-r))),
    "nugget too small to mend it": (2, radial(lambda r: np.maximum(1 - r, 0) + 0.4 * (r == 0))),
    "sigmoid": (2, lambda X, Y: np.tanh(X @ Y.T + 1)),
    "fractional polynomial": (2, polynomial(2.5)),
    "slightly negative offset": (2, polynomial(1, -1e-5)),
    "gibbs with the wrong factor": (2, lambda X, Y: gibbs(X, Y, exponent=0.5)),
    "wrong only far away": (
        2,
        lambda X, Y: rbf()(X, Y) + only_beyond(20, radial(matern32, "cityblock"))(X, Y),
    ),
    "wrong where it is defined": (2, lambda X, Y: askey(1)(np.sqrt(X), np.sqrt(Y))),
    "float32 power 2.001": (2, single(lambda r: np.exp(-(r**2.001)))),
    "rounded to 4 decimals": (2, radial(lambda r: gauss(r).round(4))),
}


def rescaled(kernel, dim, scaling):
    """The same kernel after a linear change of its inputs, which keeps it valid or invalid."""
    if scaling == "unit":
        return kernel
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((dim, dim)))[0]
    matrix = {
        "short": np.eye(dim) * 1e3,
        "long": np.eye(dim) / 1e3,
        "anisotropic": np.diag(np.geomspace(730, 1 / 610, dim)),
        "oblique": turn * np.geomspace(20, 1 / 15, dim),
    }[scaling]

    def scaled(X, Y):
        first = X @ matrix
        return kernel(first, first if Y is X else Y @ matrix)

    return scaled


SCALINGS = ("unit", "short", "long", "anisotropic", "oblique")


def cases(kernels, quick_every):
    """Every kernel at every scaling. The quick run takes a sample that is spread over both."""
    return [
        pytest.param(name, scaling, marks=[pytest.mark.slow] if number % quick_every else [])
        for number, (name, scaling) in enumerate(product(kernels, SCALINGS))
    ]


@pytest.mark.parametrize(("name", "scaling"), cases(VALID, quick_every=21))
def test_a_valid_kernel_passes(name, scaling):
    dim, kernel = VALID[name]
    result = check_kernel(rescaled(kernel, dim, scaling), dim)
    assert result.passed, str(result)
    assert "positive_semidefinite" in result.held


@pytest.mark.parametrize(("name", "scaling"), cases(INVALID, quick_every=8))
def test_an_indefinite_kernel_fails_on_points_that_show_it(name, scaling):
    dim, kernel = INVALID[name]
    kernel = rescaled(kernel, dim, scaling)
    failures = {failure.law: failure for failure in check_kernel(kernel, dim).failures}
    found = failures["positive_semidefinite"].counterexample
    X, weights = found["X"], found["weights"]
    assert found["least_eigenvalue"] < 0
    assert weights @ np.asarray(kernel(X, X), dtype=float) @ weights < 0


@pytest.mark.slow
@pytest.mark.parametrize("scaling", ["unit", "oblique"])
def test_a_narrow_dip_of_the_spectrum_shows_on_a_rod(scaling):
    kernel = rescaled(radial(spherical), 4, scaling)
    (failure,) = check_kernel(kernel, 4).failures
    X, weights = failure.counterexample["X"], failure.counterexample["weights"]
    assert weights @ kernel(X, X) @ weights < 0
