import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import grl_impl as grl
from grl_spec.errors import InputError

RNG = np.random.default_rng(8)
Z, X = RNG.uniform(-2, 2, (1500, 2)), RNG.uniform(-2, 2, (50, 2))


def truth(points):
    return np.sin(points[:, 0]) * np.cos(points[:, 1])


Q = truth(Z) + 0.1 * RNG.normal(size=len(Z))


def absorb(field, points, values):
    for z, value in zip(points, values, strict=True):
        field.add(z, value)
    return field


both_ways = pytest.mark.parametrize("feed", [grl.SparseField.fit, absorb])


@both_ways
def test_within_its_budget_it_is_the_exact_field(feed):
    points = np.concatenate([Z[:30], Z[:10]])
    sparse = feed(grl.SparseField(grl.Matern(), budget=30), points, Q[:40])
    exact = grl.Field(grl.Matern()).fit(points, Q[:40])
    assert_allclose(sparse.mean_and_std(X), exact.mean_and_std(X), atol=1e-10)
    assert_allclose(sparse.gradient(X), exact.gradient(X), atol=1e-10)
    assert sparse.rkhs_norm() == pytest.approx(exact.rkhs_norm(), abs=1e-10)


def test_beyond_its_budget_it_is_the_fitc_formula():
    kernel, points = grl.Matern(), Z[:100]
    field = grl.SparseField(kernel, budget=15).fit(points, Q[:100])
    landmarks = field.points
    absorb(field, landmarks[:5] + 0.01, Q[100:105])  # too near the particles to displace one
    assert_array_equal(field.points, landmarks)
    points = np.concatenate([points, landmarks[:5] + 0.01])

    def low_rank(A, B):
        return kernel(A, landmarks) @ np.linalg.solve(kernel(landmarks), kernel(landmarks, B))

    covariance, cross = low_rank(points, points), low_rank(points, X)
    np.fill_diagonal(covariance, 1 + field.noise)
    solved = np.linalg.solve(covariance, cross)
    assert_allclose(field.mean(X), Q[:105] @ solved, atol=1e-11)
    assert_allclose(field.std(X) ** 2, 1 - np.sum(cross * solved, axis=0), atol=1e-11)


def test_displacing_a_particle_keeps_the_posterior_at_the_others():
    points = [0, 0.1, 1, 3]
    sparse = absorb(grl.SparseField(grl.RBF(), budget=3), points, Q[:4])
    exact = grl.Field(grl.RBF()).fit(points, Q[:4])
    assert sparse.points.ravel().tolist() == [0, 1, 3]
    assert_allclose(sparse.mean_and_std(sparse.points), exact.mean_and_std(sparse.points), atol=1e-12)


@both_ways
@pytest.mark.parametrize("order", [np.arange(len(Z)), np.argsort(Z[:, 0])], ids=["shuffled", "sweeping"])
def test_it_averages_the_noise_away_in_constant_memory(feed, order):
    field = feed(grl.SparseField(grl.RBF(1.5), budget=40), Z[order], Q[order])
    assert len(field) == 40
    assert np.sqrt(np.mean((field.mean(X) - truth(X)) ** 2)) < 0.1 / 4
    assert len(pickle.dumps(field)) < 8 * 4 * 40**2
    assert field.std([50, 50]) == 1


@both_ways
def test_a_fine_noiseless_path_stays_accurate(feed):
    path = np.linspace(0, 6, 600)
    field = feed(grl.SparseField(grl.RBF(), noise=0, budget=100), path, np.sin(path))
    assert len(field) < 40  # the rest would be redundant
    assert_allclose(field.mean(path), np.sin(path), atol=1e-4)  # ten deviations of the least novel particle


def test_bad_input_leaves_it_as_it_was():
    field = grl.SparseField(grl.RBF() + grl.Linear(), budget=10).fit(Z[:50], Q[:50])
    before = field.mean_and_std(X)
    for z, value in ([0, np.nan], 1), ([0, 0, 0], 1), ([0, 0], np.nan), ([1e200, 0], 1):
        with pytest.raises(InputError):
            field.add(z, value)
    assert_array_equal(field.mean_and_std(X), before)
    with pytest.raises(InputError, match="budget is 0"):
        grl.SparseField(grl.RBF(), budget=0)


def test_huge_noiseless_values_do_not_overflow():
    field = grl.SparseField(grl.RBF(), noise=0).fit([0, 5], [1e305, -1e305])
    assert field.mean([0, 5]) == pytest.approx([1e305, -1e305])
