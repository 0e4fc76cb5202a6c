import warnings

import numpy as np
from numpy.testing import assert_allclose

import grl_impl as grl
from grl_impl.logs.moments import OneStep

RNG = np.random.default_rng(0)
FEATURES, CHAIN = RNG.normal(size=(16, 4)), RNG.dirichlet([0.2] * 16, 16)


def moments(features):
    return np.array([features.T @ features, 0.9 * features.T @ CHAIN @ features])


def test_nearly_dependent_features_keep_the_spectrum_of_their_span():
    alike = np.column_stack([FEATURES[:, :3], FEATURES[:, 0] + 1e-5 * FEATURES[:, 3]])
    matrices = OneStep.of(grl.Fitted()).matrix(np.array([moments(FEATURES), moments(alike)]))
    plain, strained = np.sort(np.abs(1 - np.linalg.eigvals(matrices)))
    assert_allclose(strained, plain, rtol=0, atol=np.linalg.cond(alike) ** 2 * np.finfo(float).eps)


def test_a_period_that_overflows_does_so_quietly():
    with warnings.catch_warnings(action="error"):
        matrix = OneStep.of(grl.PeriodicTarget(period=10**6, step_size=5)).matrix(moments(FEATURES))
    assert not np.isfinite(matrix).all()
