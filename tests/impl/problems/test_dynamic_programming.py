from itertools import product

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import grl_impl as grl
from grl_impl.numerics.sparse_solver import SparseSolver
from grl_spec import InputError
from grl_spec.strategies.problems import small_problems

each_solver = pytest.mark.parametrize("solve", [grl.policy_iteration, grl.value_iteration])


@given(small_problems(discounted=True))
def test_both_solvers_match_the_best_of_all_policies(document):
    problem = grl.Problem(**document)
    policies = product(range(problem.n_actions), repeat=problem.n_states)
    best = np.max([grl.evaluate_policy(problem, list(policy)) for policy in policies], axis=0)
    solution = grl.policy_iteration(problem)
    assert solution.values == pytest.approx(best, abs=1e-10)
    assert grl.evaluate_policy(problem, solution.policy) == pytest.approx(best, abs=1e-10)
    assert grl.value_iteration(problem, tolerance=1e-6).values == pytest.approx(best, abs=1e-6)


@given(small_problems(discounted=True))
def test_values_solve_the_bellman_equation(document):
    report = grl.analyze(grl.Problem(**document))
    values = report.system.updates.true_values
    assert report.bellman(values) == pytest.approx(values, abs=1e-12)


@each_solver
def test_a_row_of_zeros_is_no_free_self_loop(solve):
    problem = grl.Problem(transitions=[[[0, 1], [0, 0]], [[1, 0], [0, 1]]], rewards=[[-1, 0], [-1, -2]], discount=0.5)
    assert solve(problem).values == pytest.approx([-2, -2])


def test_a_time_limit_is_no_ending():
    assert grl.evaluate_policy(
        grl.Problem(transitions=[[[1]]], rewards=[[1]], discount=0.9, time_limit=5)
    ) == pytest.approx([10])


def test_a_discount_that_rounds_to_one():
    problem = grl.Problem(transitions=[[[1]]], rewards=[[1]], discount="0.999999999999999999")
    assert grl.policy_iteration(problem).values == pytest.approx([1e18])


@each_solver
@pytest.mark.parametrize(("exit_reward", "value", "action"), [(1, 1, 1), (-1, 0, 0)])
def test_undiscounted_waiting_is_chosen_only_if_it_is_better(solve, exit_reward, value, action):
    solution = solve(grl.Problem(transitions=[[[1], [0]]], rewards=[[0, exit_reward]], episodic=True, discount=1))
    assert (solution.values[0], solution.policy[0]) == (value, action)


@pytest.mark.parametrize(("rewards", "cause"), [([[1, 0]], "without end"), ([[-1, -1]], "no finite value")])
def test_infinite_values_are_refused(rewards, cause):
    with pytest.raises(InputError, match=cause):
        grl.policy_iteration(grl.Problem(transitions=[[[1], [1]]], rewards=rewards, discount=1))


def test_rewards_by_outcome_are_averaged():
    problem = grl.Problem(transitions=[[[0.25, 0.75]], [[0, 1]]], rewards=[[[4, 8]], [[9, 0]]], discount=0)
    assert grl.evaluate_policy(problem).tolist() == [7, 0]


@pytest.mark.slow
@pytest.mark.parametrize("ending", [1e-5, 1e-14])
@pytest.mark.parametrize("can_eliminate", [True, False])
def test_values_of_very_long_walks_are_right_or_refused(ending, can_eliminate, monkeypatch):
    """Iteration loses a digit for each digit of the walk's length."""
    if not can_eliminate:
        monkeypatch.setattr("grl_impl.numerics.dissection.plan_for", lambda moves: None)
    size = 3000
    successors = np.random.default_rng(0).integers(size, size=8 * size)
    moves = sparse.csr_array((np.full(8 * size, 0.125), (np.arange(size).repeat(8), successors)))
    stop = sparse.csr_array((size, size))
    problem = grl.Problem(transitions=[moves, stop], episodic=True, discount=1, rewards=np.ones((size, 2)))
    policy = np.tile([1 - ending, ending], (size, 1))
    if can_eliminate or ending > 1e-8:
        assert np.allclose(grl.evaluate_policy(problem, policy), 1 / ending, rtol=1e-6, atol=0)
    else:
        with pytest.raises(InputError, match="too slow to iterate"):
            grl.evaluate_policy(problem, policy)


@pytest.mark.parametrize(("odd_state", "discount"), [("hub", 1 - 2.0**-23), ("sticky", 1)])
def test_one_odd_state_does_not_get_accurate_values_refused(odd_state, discount, monkeypatch):
    """A hub's long row rounds badly but is seldom met. A sticky state lasts long but adds nothing to the error."""
    monkeypatch.setattr(SparseSolver, "elimination", None)
    size = 3000
    successors = np.random.default_rng(0).integers(1, size, size=8 * size)
    moves = sparse.csr_array((np.full(8 * size, 0.125), (np.arange(size).repeat(8), successors)))[1:]
    if odd_state == "hub":
        first, rewards, values = np.full(size, 1 / size), np.ones(size), 2.0**23
    else:
        rewards = np.sign(np.arange(size))
        first, moves, values = (1 - rewards) * (1 - 2.0**-40), moves / 2, 2 * rewards
    chain = sparse.vstack([sparse.csr_array(first[None]), moves], format="csr")
    problem = grl.Problem(
        transitions=[chain], episodic=odd_state == "sticky", discount=discount, rewards=rewards[:, None]
    )
    assert np.allclose(grl.evaluate_policy(problem), values, rtol=1e-6, atol=0)
