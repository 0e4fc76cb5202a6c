import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import grl_impl as grl
from grl_spec.errors import InputError

RNG = np.random.default_rng(4)
X = RNG.normal(size=(40, 2))


def test_nystrom_is_exact_at_landmarks_and_never_overstates_a_variance():
    kernel = grl.Matern(1.5)
    features = grl.NystromFeatures(kernel, X, count=12)
    assert features(X).shape == (40, 12)
    assert_allclose(features(X) @ features(features.landmarks).T, kernel(X, features.landmarks), atol=1e-14)
    assert np.linalg.eigvalsh(kernel(X) - features(X) @ features(X).T)[0] > -1e-13


@pytest.mark.parametrize(
    ("kernel", "points", "rank"),
    [(grl.RBF(), np.tile(X[:5], (3, 1)), 5), (grl.Linear(), X, 2), (grl.Polynomial(2), X, 6)],
)
def test_nystrom_takes_no_redundant_landmark(kernel, points, rank):
    features = grl.NystromFeatures(kernel, points)(points)
    assert features.shape[1] == rank
    assert_allclose(features @ features.T, kernel(points), atol=1e-13 * kernel.diagonal(points).max())


def test_nystrom_survives_a_numerically_singular_gram_matrix():
    points = np.linspace(0, 3, 200)
    features = grl.NystromFeatures(grl.RBF(), points)(points)
    assert_allclose(features @ features.T, grl.RBF()(points), atol=2e-12)  # twice the share left unexplained


@pytest.mark.parametrize(
    "kernel",
    [
        grl.RBF([0.5, 2]),
        *[grl.Matern(nu, 1.5) for nu in (0.5, 3.3, np.inf)],
        grl.RationalQuadratic(0.5, 0.7),
        grl.Periodic([1.5, 3], 1.2),
        grl.Wendland([2, 4]),
        3 * grl.RBF().on(1) * grl.Periodic(2).on(0) + 1,
    ],
    ids=str,
)
def test_fourier_features_estimate_the_kernel(kernel):
    pairs = 40_000
    features = grl.FourierFeatures(kernel, 2 * pairs, dimension=2)(X[:12])
    # By Hoeffding's bound, a mean of cosines misses by 6/√pairs with chance 2·exp(−18).
    assert_allclose(features @ features.T, kernel(X[:12]), rtol=0, atol=6 / np.sqrt(pairs) * kernel(X[:1]).item())


@pytest.mark.parametrize("offset", [0, -1e9])
def test_the_fastest_waves_of_a_rough_kernel_keep_their_variance(offset):
    count, kernel, points = 40_000, grl.Matern(0.02), X[:12] + offset
    features = grl.FourierFeatures(kernel, count, dimension=2)(points)
    # Hoeffding's bound again, for pairs whose terms lie within ±2.
    assert_allclose(features @ features.T, kernel(points), rtol=0, atol=12 / np.sqrt(count / 2))


@pytest.mark.parametrize(("kind", "arguments"), [(grl.NystromFeatures, (range(5), 3)), (grl.FourierFeatures, (3, 1))])
def test_features_serve_the_analyzer(kind, arguments):
    features = kind(grl.RBF(), *arguments)
    ring = np.roll(np.eye(5), 1, axis=1)[:, None]
    problem = grl.Problem(
        transitions=ring,
        features=features(range(5)),
        discount=0.9,
        target_policy="uniform",
        behavior_policy="uniform",
    )
    assert grl.analyze(problem).verdict == "converges"  # as on-policy TD must


def test_fourier_features_follow_their_seed_and_may_be_odd_in_number():
    first, again, other = (grl.FourierFeatures(grl.RBF([1, 2]), 7, seed=seed)(X) for seed in (0, 0, 1))
    assert first.shape == (40, 7)
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: grl.FourierFeatures(grl.Linear(), 10, 2), "no spectrum"),
        (lambda: grl.FourierFeatures(grl.RBF(), 10), "give the dimension"),
        (lambda: grl.FourierFeatures(grl.RBF([1, 2]), 10, 3), "needs 2"),
        (lambda: grl.NystromFeatures(grl.RBF(), X, count=0), "count is 0"),
        (lambda: grl.NystromFeatures(grl.RBF(), []), "no landmark"),
        (lambda: grl.NystromFeatures(grl.Linear(), [0, 0]), "no landmark"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
