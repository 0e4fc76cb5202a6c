"""The paths for large sparse models, forced on small hard chains, against exact arithmetic."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy import sparse

import grl_impl as grl
from grl_impl.learners import enclosed
from grl_impl.numerics import dissection, matrices, sandwich, sparse_solver, transient
from grl_impl.problems import long_run
from grl_impl.problems.updates import Updates
from grl_impl.stability.engine import decide_in_floats
from grl_impl.stability.exact import decide_exactly
from grl_impl.stability.expected import ExpectedSystem

SHAPES = ["ring", "periodic", "two parts", "reducible", "episodic", "time limit", "sticky"]
LEARNERS = [
    *(grl.TD(), grl.TD(lam=0.6), grl.TD(lam=1e-320), grl.NStep(n=3), grl.ETD(lam=0.5, beta=0.5)),
    *(grl.TDC(lam=0.5), grl.HTD(lam=0.5), grl.Retrace(lam=1), grl.TreeBackup(lam=0.9)),
]
exact = np.frompyfunc(Fraction, 1, 1)


@pytest.fixture(params=["iteration", "elimination", "parts", "sweeps"])
def method(request, monkeypatch):
    """Every model counts as large, and the methods before this one give up."""
    for module, name, value in [
        (matrices, "SMALL_ENTRIES", 0),
        (matrices, "SPARSE_SHARE", 1),
        (transient, "DENSE_STATES", 0),
        (long_run, "DENSE_STATES", 0),
        (enclosed, "STORED_TRACE", 0),
        (sandwich, "COMPILED_WORK", 0),
        (dissection, "SMALL_PIECE", 2),
        (dissection, "THIN_PIECE", 1),
        (dissection, "FEWEST_STATES", 1000),
        (sparse_solver, "MOST_STEPS", 100),
    ]:
        monkeypatch.setattr(module, name, value)
    if request.param != "iteration":
        monkeypatch.setattr(sparse_solver, "PLAIN_STEPS", 0)
    if request.param in ("parts", "sweeps"):
        monkeypatch.setattr(dissection, "plan_for", lambda moves: None)
    if request.param == "parts":
        monkeypatch.setattr(sparse_solver, "LARGE_CLASS", 2)
    return request.param


def hard_moves(shape, rare, random, size):
    """One action's transitions, some of which have a chance of about `rare`."""
    moves, states, half = np.zeros((size, size)), np.arange(size), size // 2
    part = states // half * half
    onward = part + (states + 1) % half if shape in ("two parts", "reducible") else (states + 1) % size
    moves[states, onward] = random.uniform(0.1, 1, size)
    if shape == "periodic":
        moves[states, (states + 1 + 3 * random.integers(size, size=size)) % size] += rare
    else:
        moves[states, part + random.integers(half, size=size)] += random.choice([rare, 0.5], size)
    if shape == "two parts":
        moves[1, -1], moves[-2, 2] = rare, 3 * rare
    if shape == "reducible":  # the first half leaks into the second, and into a state that absorbs
        moves[0] = states == 0
        moves[half - 1, [0, 1]] = rare, 1
        moves[2, -1] = rare
    if shape == "sticky":
        moves[::3] *= rare
        moves[states[::3], states[::3]] = 1
    moves /= moves.sum(axis=1, keepdims=True)
    if shape == "episodic":
        moves[half] *= 1 - max(rare, 1e-12)
    return sparse.csr_array(moves)


def hard_problem(shape, rare, seed, size=12, *, of_actions=False):
    random = np.random.default_rng(seed)
    rows = size * (2 if of_actions else 1)
    features = random.integers(1, 9, (rows, 3)) * (random.random((rows, 3)) < 0.6) / 7
    behavior = np.column_stack([np.ones(size), random.choice([rare, 0.1, 1], size)])
    return grl.Problem(
        transitions=[hard_moves(shape, rare, random, size) for _ in range(2)],
        features=features.reshape(size, 2, 3) if of_actions else features,
        discount=0.9,
        behavior_policy=behavior / behavior.sum(axis=1, keepdims=True),
        target_policy=random.integers(2, size=size),
        episodic=shape == "episodic",
        start=1,
        **({"time_limit": 9} if shape == "time limit" else {}),
    )


def fractions(numbers):
    return np.array([Fraction(int(number.p), int(number.q)) for number in numbers])


def bounds_weights_tightly(problem):
    """Asserts that they are bounded rightly."""
    updates = Updates(problem, 0)
    found, truth = updates.weights, fractions(updates.exact_weights(np.inf))
    truth /= truth.sum()
    assert ((exact(found.low) <= truth) & (truth <= exact(found.high))).all()
    return (found.high - found.low).sum() < 1e-6


def bounds_matrix_tightly(problem, learner):
    """Asserts that it is bounded rightly."""
    system = ExpectedSystem(problem, learner, 0)
    found, truth = system.matrix, fractions(system.exact(np.inf)[0].entries()).reshape(system.size, -1)
    with np.errstate(all="ignore"):
        if not np.isfinite(norm := found.error_norm()):
            return False
    for side, matrix in ((found, truth), (found.T, truth.T)):
        for vector in (np.ones(system.size), np.eye(system.size)[0]):
            assert (abs(matrix - exact(side.mid)) @ exact(vector) <= exact(side.error_times(vector))).all()
    return norm < 1e-4


@pytest.mark.parametrize("shape", SHAPES)
def test_the_weights_are_enclosed(shape, method):
    assert bounds_weights_tightly(hard_problem(shape, 1e-2, 0))
    bounds_weights_tightly(hard_problem(shape, 1e-13, 1, of_actions=True))


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_the_weights_of_extreme_chains_are_enclosed(shape, method):
    cases = product([1e-5, 1e-9, 1e-17, 1e-50, 1e-119, 1e-200, 1e-320], range(2))
    assert sum(bounds_weights_tightly(hard_problem(shape, rare, seed)) for rare, seed in cases)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["iteration", "elimination"], indirect=True)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_matrix_is_enclosed(shape, method):
    for seed, learner in enumerate(LEARNERS):
        of_actions = isinstance(learner, grl.Retrace | grl.TreeBackup)
        assert bounds_matrix_tightly(hard_problem(shape, 1e-2, seed, of_actions=of_actions), learner)
        bounds_matrix_tightly(hard_problem(shape, 1e-12 if seed % 3 else 1e-200, seed, size=6), learner)


def w_to_2w(discount, rare):
    """Two rings, seldom left. The target moves to the larger features, and the behaviour seldom does."""
    random, size = np.random.default_rng(0), 12
    to_large = sparse.csr_array((np.ones(size), (np.arange(size), np.arange(size) // 3 * 3)), shape=(size, size))
    sizes = np.where(np.arange(size) % 3, 1, 3)
    return grl.Problem(
        transitions=[hard_moves("two parts", rare, random, size), to_large],
        features=np.repeat(np.eye(2), size // 2, axis=0) * sizes[:, None],
        discount=discount,
        behavior_policy=np.tile([0.95, 0.05], (size, 1)),
        target_policy=np.ones(size, int),
    )


@pytest.mark.slow
@pytest.mark.parametrize("rare", [1e-2, 1e-14])
@pytest.mark.parametrize("learner", [grl.TD(), grl.TD(lam=0.1)], ids=repr)
def test_no_verdict_is_wrong_on_the_way_to_the_threshold(learner, rare, method):
    """Bisection closes in on it until the two discounts are neighbouring doubles."""
    ends, decided = {"converges": 0.5, "diverges": 0.99}, []
    for _ in range(52):
        discount = sum(ends.values()) / 2
        system = ExpectedSystem(w_to_2w(discount, rare), learner, 0)
        with np.errstate(all="ignore"):
            found = decide_in_floats(next(system.reductions()))
        truth = decide_exactly(*system.exact(np.inf), system.kind, np.inf).verdict
        ends[truth] = discount
        if found:
            assert found.verdict == truth
            decided.append(truth)
    assert 0.5 < ends["converges"] < ends["diverges"] < 0.99
    can_bound_weights = rare > 1e-3 or method in ("iteration", "elimination")
    assert set(decided) == set(ends) or not can_bound_weights
