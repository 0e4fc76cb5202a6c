"""Each law of a kernel has a broken twin that it rejects, and a right one that it accepts."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import ExpSineSquared, Matern
from sklearn.metrics.pairwise import rbf_kernel

from grl_spec import InputError, check_kernel, kernel_cases
from grl_spec.kernel_definitions import matern, periodic, polynomial, rbf
from grl_spec.laws.kernel import KERNEL_LAWS
from grl_spec.laws.kernel_hunt import descend
from grl_spec.laws.kernel_spectra import least_eigenpair
from grl_spec.laws.kernel_subject import KernelSubject
from grl_spec.laws.law import run_laws

LAWS = {law.name: law for law in KERNEL_LAWS}


def run(name, kernel, dim=2, **options):
    return run_laws([LAWS[name]], KernelSubject(kernel, dim, **options))


def counterexample(name, kernel, dim=2, **options):
    (failure,) = run(name, kernel, dim, **options).failures
    return failure.counterexample


@dataclass(frozen=True)
class Matern32:
    """A kernel with every optional method."""

    lengthscale: float = 0.7
    invariances: frozenset = frozenset({"translation", "rotation"})

    def scaled(self, X, Y):
        return np.sqrt(3) * cdist(X, Y) / self.lengthscale

    def __call__(self, X, Y):
        s = self.scaled(X, Y)
        return (1 + s) * np.exp(-s)

    def diagonal(self, X):
        return np.ones(len(X))

    def input_gradient(self, X, Y):
        return -3 * np.exp(-self.scaled(X, Y))[..., None] * (X[:, None] - Y) / self.lengthscale**2

    @property
    def parameters(self):
        return np.log([self.lengthscale])

    def with_parameters(self, parameters):
        return replace(self, lengthscale=np.exp(parameters[0]))

    def parameter_gradient(self, X, Y):
        s = self.scaled(X, Y)
        return (s * s * np.exp(-s))[..., None]


@dataclass(frozen=True)
class Expansion:
    kernel: Matern32
    points: np.ndarray
    coefficients: np.ndarray

    def __call__(self, X):
        return self.kernel(X, self.points) @ self.coefficients

    def gradient(self, X):
        return np.einsum("ijd,j->id", self.kernel.input_gradient(X, self.points), self.coefficients)

    def inner(self, other):
        return self(other.points) @ other.coefficients

    def norm(self):
        return np.sqrt(max(self.inner(self), 0))

    def distance(self, other):
        return (self - other).norm()

    def __add__(self, other):
        points = np.concatenate([self.points, other.points])
        return replace(self, points=points, coefficients=np.append(self.coefficients, other.coefficients))

    def __sub__(self, other):
        return self + -1 * other

    def __rmul__(self, factor):
        return replace(self, coefficients=factor * self.coefficients)


def twin(base, **methods):
    return type(f"Broken{base.__name__}", (base,), methods)


def through_the_square_root(kernel, X, Y):
    """The chain rule by way of r = √r², which is 0/0 at x = y."""
    s, differences = kernel.scaled(X, Y)[..., None], X[:, None] - Y
    return -s * np.exp(-s) * np.sqrt(3) / kernel.lengthscale * differences / cdist(X, Y)[..., None]


def matern52_without_its_last_term(X, Y):
    s = np.sqrt(5) * cdist(X, Y) / 2
    return (1 + s) * np.exp(-s)


def matern52_with_one_term_unscaled(X, Y):
    r = cdist(X, Y)
    return (1 + np.sqrt(5) * r / 2 + 5 * r**2 / 3) * np.exp(-np.sqrt(5) * r / 2)


def with_expansion(**methods):
    return Matern32(), {"expansion": twin(Expansion, **methods)}


def with_method(name, method):
    return twin(Matern32, **{name: method})(), {}


# The law, then a kernel and options that break it.
TWINS = [
    ("finite", lambda X, Y: np.sin(cdist(X, Y)) / cdist(X, Y), {}),
    ("finite", lambda X, Y: np.sqrt(X) @ np.sqrt(Y).T, {"bounds": (-1, 1)}),
    ("symmetry", lambda X, Y: rbf()(X, 1.00001 * Y), {}),
    ("pointwise", lambda X, Y: rbf(1 + np.median(cdist(X, Y)))(X, Y), {}),
    ("pointwise", lambda X, Y: rbf()(Y, X), {}),
    ("pointwise", lambda X, Y: rbf()(X, Y) + 1e-6 * np.eye(len(X)), {}),
    ("positive_semidefinite", ExpSineSquared(), {}),
    ("nonnegative_diagonal", polynomial(1, -1e-5), {}),
    ("cauchy_schwarz", lambda X, Y: rbf()(X, Y) - 1e-5 * (cdist(X, Y) == 0), {}),
    ("cauchy_schwarz", cdist, {}),
    ("diagonal", *with_method("diagonal", lambda self, X: np.full(len(X), 1.00001))),
    ("diagonal", *with_method("diagonal", lambda self, X: np.ones((len(X), 1)))),
    ("diagonal", *with_method("diagonal", lambda self, X: 1 / 0)),
    ("translation_invariance", polynomial(2), {"invariances": ["translation"]}),
    ("rotation_invariance", rbf([1, 1.0001]), {"invariances": ["rotation"]}),
    ("matches_reference", matern52_without_its_last_term, {"reference": matern(2.5, 2)}),
    ("matches_reference", matern52_with_one_term_unscaled, {"reference": matern(2.5, 2)}),
    ("input_gradient", *with_method("input_gradient", through_the_square_root)),
    ("input_gradient", *with_method("input_gradient", lambda *call: 1.001 * Matern32.input_gradient(*call))),
    (
        "parameter_gradient",  # by the lengthscale, and not by its logarithm
        *with_method("parameter_gradient", lambda *call: Matern32.parameter_gradient(*call) / 0.7),
    ),
    ("reproducing_property", *with_expansion(inner=lambda f, g: f.coefficients.sum() * g.coefficients.sum())),
    ("norm_axioms", *with_expansion(norm=lambda f: f.inner(f))),
    ("norm_axioms", *with_expansion(distance=lambda f, g: abs(f.norm() - g.norm()))),
    ("expansion_gradient", *with_expansion(gradient=lambda f, X: -Expansion.gradient(f, X))),
]


@pytest.mark.parametrize(
    "case", kernel_cases(Matern32(), 2, reference=matern(1.5, 0.7), expansion=Expansion, bounds=(-1e9, 1e9))
)
def test_the_right_twin_obeys_each_law(case):
    case()


@pytest.mark.parametrize(("name", "kernel", "options"), TWINS, ids=[name for name, *_ in TWINS])
def test_a_law_rejects_its_broken_twin(name, kernel, options):
    assert [failure.law for failure in run(name, kernel, **options).failures] == [name]


def test_every_law_has_a_broken_twin():
    assert {name for name, *_ in TWINS} == set(LAWS)


def test_matern_on_the_l1_distance_is_shrunk_and_blamed_on_mathematics():
    def kernel(X, Y):
        s = np.sqrt(3) * cdist(X, Y, "cityblock")
        return (1 + s) * np.exp(-s)

    found = counterexample("positive_semidefinite", kernel)
    assert (found["cause"], len(found["X"])) == ("mathematics", 4)
    assert np.linalg.eigvalsh(kernel(found["X"], found["X"]))[0] == pytest.approx(found["least_eigenvalue"])


@pytest.mark.parametrize("decimals", [3, 5])
def test_values_cut_to_a_few_decimals_are_blamed_on_rounding(decimals):
    assert counterexample("positive_semidefinite", lambda X, Y: rbf()(X, Y).round(decimals))["cause"] == "rounding"


def test_cancellation_far_from_the_origin_is_blamed_on_rounding():
    assert counterexample("translation_invariance", rbf_kernel, invariances="translation")["cause"] == "rounding"
    assert counterexample("translation_invariance", polynomial(2), invariances="translation")["cause"] == (
        "mathematics"
    )


@pytest.mark.parametrize("kernel", [Matern(0.003, nu=0.5), Matern(700, nu=2.5), periodic(0.3)])
def test_rounding_the_shifted_points_is_not_held_against_a_kernel(kernel):
    assert run("translation_invariance", kernel, invariances=["translation"]).held


def test_the_gradient_is_blamed_at_equal_points():
    found = counterexample("input_gradient", twin(Matern32, input_gradient=through_the_square_root)())
    assert np.array_equal(found["x"], found["y"])


def test_no_gradient_is_owed_at_a_cusp():
    def laplace(X, Y):
        return np.exp(-cdist(X, Y))

    laplace.input_gradient = lambda X, Y: (laplace(X, Y) / cdist(X, Y))[..., None] * (Y - X[:, None])
    assert run("input_gradient", laplace).held


def test_only_a_reference_sees_a_missing_term():
    result = check_kernel(matern52_without_its_last_term, 1, reference=matern(2.5, 2))
    assert [failure.law for failure in result.failures] == ["matches_reference"]


def test_the_definitions_give_known_values():
    assert matern(2.5, 2)(np.zeros((1, 1)), np.ones((1, 1))) == pytest.approx(0.8286491424181253, rel=1e-14)
    assert rbf()(np.array([[1e8]]), np.array([[1e8 + 1]])) == pytest.approx(0.6065306597126334, rel=1e-15)
    corners = np.array([[0.0, 0], [1, 0], [0, 1]])
    assert periodic()(corners, corners) == pytest.approx(np.ones((3, 3)), rel=1e-15)


def test_bounds_confine_the_search():
    def brownian(X, Y):
        lowest.append(min(X.min(), Y.min()))
        return np.minimum(X, Y.T)

    lowest = []
    assert not check_kernel(brownian, 1).passed
    lowest.clear()
    result = check_kernel(brownian, 1, bounds=(0, np.inf))
    assert result.passed and "finite" in result.held
    assert min(lowest) >= 0


def test_points_left_out_are_mentioned():
    assert "undefined" in run("finite", lambda X, Y: np.sqrt(X) @ np.sqrt(Y).T).skipped["finite"]


def test_the_tolerance_sets_what_is_too_slight_to_report():
    def kernel(X, Y):
        return rbf()(X, Y) - 1e-9 * (cdist(X, Y) == 0)

    assert run("positive_semidefinite", kernel, 1).passed
    assert not run("positive_semidefinite", kernel, 1, tolerance=0).passed


def test_descent_finds_a_fault_from_points_that_show_none():
    subject = KernelSubject(lambda X, Y: np.exp(-(cdist(X, Y) ** 2.5)), 2)
    start = subject.probe.gram(np.array([[0, 0], [0.8, 0.1], [0.2, 0.9], [0.9, 0.8], [0.5, 1.5]]))
    end = descend(subject, start, subject.geometry.frame, subject.rng())
    assert least_eigenpair(end.values)[0] < -0.01 < 0 < least_eigenpair(start.values)[0]


def test_the_work_is_bounded_and_repeatable():
    def calls(seed):
        seen = []
        check_kernel(lambda X, Y: (seen.append((len(X), len(Y), X.sum())), rbf()(X, Y))[1], 2, seed=seed)
        return seen

    first = calls(0)
    assert first == calls(0) != calls(1)
    assert len(first) < 700
    assert sum(rows * columns for rows, columns, _ in first) < 4e6
    assert len({call[:2] for call in first}) <= 5  # each shape costs a compilation in JAX


@pytest.mark.parametrize(
    ("kernel", "options", "message"),
    [
        (3, {}, "kernel: must be callable"),
        (Matern32, {}, "Matern32 is a class"),
        (lambda x, y: 1.0, {}, r"shape \(\), not real numbers"),
        (lambda X, Y: 1j * X @ Y.T, {}, "complex128"),
        (rbf([1, 2, 3]), {}, "with ValueError.*check dim and bounds"),
        (rbf(), {"dim": 0}, "dim: must be an integer"),
        (rbf(), {"dim": 2.5}, "dim: must be an integer"),
        (rbf(), {"seed": -1}, "seed: must be"),
        (rbf(), {"tolerance": np.nan}, "tolerance: must be"),
        (rbf(), {"bounds": (1, 0)}, "low must be below high"),
        (rbf(), {"bounds": ([0, 0, 0], 1)}, r"bounds: must be \(low, high\)"),
        (rbf(), {"invariances": ["translate"]}, "did you mean 'translation'"),
        (rbf(), {"reference": "rbf"}, "reference: must be callable"),
        (rbf(), {"reference": rbf([1, 2, 3])}, "reference: it fails"),
    ],
)
def test_bad_input_names_the_place_and_the_cause(kernel, options, message):
    with pytest.raises(InputError, match=message):
        run("matches_reference", kernel, **options)
