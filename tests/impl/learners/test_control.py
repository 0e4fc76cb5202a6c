"""Each learner and backup compiles its own loops, so most of their combinations are marked slow."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import grl_impl as grl
from grl_impl.learners.backups import backup, softmax
from grl_impl.learners.control.learners import CONTROL_LEARNERS, DoubleQLearning, ExpectedSarsa, QLearning, Sarsa
from grl_spec.errors import InputError

EXAMPLES = Path(__file__).parents[3] / "examples"
AVAILABLE = np.array([[1, 1, 0], [0, 1, 1], [1, 1, 1]], bool)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def maze(**keys):
    """Every reward is negative, so an unavailable action, whose value stays 0, would look best."""
    rng = np.random.default_rng(0)
    given = {
        "transitions": rng.dirichlet(np.ones(4), (3, 3))[..., :3],
        "rewards": -rng.uniform(1, 3, (3, 3)),
        "features": "tabular",
        "start": [1, 0, 0],
    }
    return grl.Problem(available=AVAILABLE, episodic=True, discount=0.8, **given | keys)


def fixed_point(problem, state_value):
    moves = problem.dynamics.transitions.probabilities.reshape(3, 3, 3)
    values = np.zeros((3, 3))
    for _ in range(80):
        ahead = [state_value(row[usable]) for row, usable in zip(values, AVAILABLE, strict=True)]
        values = problem.dynamics.expected_rewards + 0.8 * moves @ ahead
    return values[AVAILABLE]


def half_greedy(values):
    return (values.max() + values.mean()) / 2


def assert_learns(problem, learner, state_value, **options):
    runs = grl.simulate(problem, learner, step_size=0.002, steps=300_000, runs=8, **options)
    # Each value ends about √(α/2) ≈ 0.03 of the targets' deviation from its mean, and eight runs are
    # averaged.
    assert runs.action_values.mean(axis=0)[AVAILABLE] == pytest.approx(fixed_point(problem, state_value), abs=0.08)
    assert (runs.action_values[:, ~AVAILABLE] == -np.inf).all()
    return runs


@pytest.mark.parametrize(
    ("learner", "state_value"),
    [
        (QLearning(), np.max),
        (QLearning(epsilon=0.5), np.max),
        (QLearning(temperature=2), np.max),
        (Sarsa(), np.mean),
        (Sarsa(epsilon=0.5), half_greedy),
        (Sarsa(temperature=2), lambda values: softmax(values, 0.5) @ values),
        slow(ExpectedSarsa(), np.mean),
        slow(ExpectedSarsa(epsilon=0.5), half_greedy),
        slow(DoubleQLearning(epsilon=0.5), np.max),
        *(
            slow(kind(backup=name, beta=2), lambda values, name=name: backup(name, values, 2))
            for kind in (QLearning, DoubleQLearning)
            for name in ("mellowmax", "boltzmann", "soft")
        ),
    ],
    ids=lambda value: "" if callable(value) else repr(value),
)
def test_a_table_reaches_the_fixed_point_of_its_backup(learner, state_value):
    assert_learns(maze(behavior_policy="uniform"), learner, state_value)


@pytest.mark.parametrize(
    ("keys", "sampling"),
    [({"time_limit": 2}, "trajectory"), ({"state_weights": [1, 2, 1]}, "trajectory"), ({}, "independent")],
)
def test_a_cut_still_bootstraps(keys, sampling):
    for learner, state_value in (QLearning(), np.max), (Sarsa(), np.mean):
        assert_learns(maze(behavior_policy="uniform", **keys), learner, state_value, sampling=sampling)


def test_the_error_is_against_the_optimal_values():
    runs = assert_learns(maze(), QLearning(epsilon=1), np.max)
    assert runs.errors[:, 0] == pytest.approx(np.sqrt(np.mean(fixed_point(maze(), np.max) ** 2)))
    assert runs.errors[:, -1].max() < 0.15


@pytest.mark.slow
def test_state_features_are_copied_for_each_action():
    features, start = np.array([[0, 0.5, 1], [0, 0, 0], [1, 0, -0.5]]), [1, 2, 3]
    copied = np.einsum("ab,sk->sabk", np.eye(3), features).reshape(3, 3, 9)
    problems = [maze(features=each, initial_weights=start) for each in (features, sparse.csr_array(features))]
    problems.append(maze(features=copied, initial_weights=start * 3))
    first, *others = (grl.simulate(each, QLearning(), step_size=0.1, steps=200, runs=2) for each in problems)
    for other in others:
        np.testing.assert_array_equal(other.weights, first.weights)
        np.testing.assert_allclose(other.action_values, first.action_values)


def test_a_run_depends_only_on_the_seed_and_its_number():
    few, many, other = (
        grl.simulate(maze(), Sarsa(), step_size=0.1, steps=20_000, runs=runs, seed=seed, points=points)
        for runs, seed, points in ((2, 5, 100), (64, 5, 7), (2, 6, 100))
    )
    np.testing.assert_array_equal(few.final_weights, many.final_weights[:2])
    assert not np.array_equal(few.final_weights, other.final_weights)


def test_episodes_rewards_and_ridge_on_one_state():
    problem = grl.Problem(transitions=[[[1]]], rewards=[[3]], features=[[1]], discount=0.5, time_limit=4)
    runs = grl.simulate(problem, QLearning(ridge=1), step_size=0.5, steps=100, points=10)
    assert runs.episodes[0].tolist() == (runs.steps // 4).tolist()
    assert runs.rewards[0].tolist() == (3 * runs.steps).tolist()
    assert runs.final_weights[0, 0] == pytest.approx(3 / (1 - 0.5 + 1))


@pytest.mark.parametrize("learner", [QLearning(), Sarsa(temperature=1)], ids=repr)
def test_a_run_that_blows_up_is_reported(learner):
    runs = grl.simulate(maze(), learner, step_size=50, steps=20_000, points=2, runs=2)
    assert runs.blown_up.all() and np.isinf(runs.errors[:, -1]).all()


def test_sarsa_chatters():
    switches, (low, high) = runpy.run_path(str(EXAMPLES / "chattering.py"))["chatter"]()
    assert min(switches) > 10_000 and -2 < low < -1.5 < -1.1 < high < -0.9


@pytest.mark.slow
def test_the_maximisation_bias():
    share_going_left = runpy.run_path(str(EXAMPLES / "maximisation_bias.py"))["share_going_left"]
    single, double = (share_going_left(kind(epsilon=0.1)) for kind in (QLearning, DoubleQLearning))
    # A share of 10,000 runs has a standard error of up to 0.005, and so has the figure that it is held to.
    assert [single.max(), single[99], single[-10:].mean()] == pytest.approx([0.94, 0.46, 0.118], abs=0.02)
    assert [double.max(), double[99], double[-10:].mean()] == pytest.approx([0.51, 0.09, 0.07], abs=0.02)


def log(steps=40, actions=3, width=5):
    rng = np.random.default_rng(1)
    x, x_next = rng.normal(size=(steps, width)), rng.normal(size=(steps, actions, width))
    return (
        x,
        rng.normal(size=steps),
        rng.choice([0, 0.5, 0.9], steps),
        x_next,
        rng.integers(actions, size=steps),
    )


def test_a_stream_follows_the_rule_among_the_available_actions():
    *columns, taken = log()
    available = np.arange(3) != taken[:, None]
    weights, one_by_one, at_once = np.zeros(5), QLearning().online(5, 0.05), QLearning().online(5, 0.05)
    for x, reward, discount, x_next, usable in zip(*columns, available, strict=True):
        weights += 0.05 * (reward + discount * (x_next[usable] @ weights).max() - x @ weights) * x
        one_by_one.update(x, reward, discount, x_next, available=usable)
    at_once.update_many(*columns, available=available)
    np.testing.assert_allclose(one_by_one.weights, weights, atol=1e-13)
    np.testing.assert_array_equal(at_once.weights, one_by_one.weights)


@pytest.mark.slow
def test_sarsa_finds_its_next_action_among_the_available_ones():
    agent = Sarsa().online(3, 1)
    agent.weights = [0, 10, 20]
    agent.update([1, 0, 0], 1, 0.5, np.eye(3), next_action=2, available=[True, False, True])
    assert agent.weights.tolist() == [11, 10, 20]


@pytest.mark.slow
def test_acting_on_a_stream():
    agent = QLearning(temperature=2).online(3, 0.1)
    agent.weights = [5000, 1000, 1002]
    counts = np.bincount([agent.act(np.eye(3), [False, True, True]) for _ in range(2000)])
    assert counts[0] == 0 and counts[2] / 2000 == pytest.approx(1 / (1 + np.exp(-1)), abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTROL_LEARNERS)
def test_agreement_with_rlax(name):
    jax, rlax = pytest.importorskip("jax"), pytest.importorskip("rlax")
    jax.config.update("jax_enable_x64", True)
    agent, updated = CONTROL_LEARNERS[name](epsilon=0.2).online(5, 0.05), set()
    agent.copies[:] = np.random.default_rng(2).normal(size=agent.copies.shape)
    for x, reward, discount, x_next, taken in zip(*log(), strict=True):
        before = agent.copies.copy()
        agent.update(x, reward, discount, x_next, taken)
        (copy,) = np.flatnonzero((agent.copies != before).any(axis=1))
        own, other = x_next @ before[copy], x_next @ before[copy - 1]
        shared = np.array([x @ before[copy]]), np.array(0), reward, discount
        rule, *rest = {
            "sarsa": (rlax.sarsa, own, taken),
            "expected-sarsa": (rlax.expected_sarsa, own, 0.2 / 3 + 0.8 * (own == own.max())),
            "q-learning": (rlax.q_learning, own),
            "double-q-learning": (rlax.double_q_learning, other, own),
        }[name]
        error = float(rule(*map(jax.numpy.asarray, (*shared, *rest))))
        np.testing.assert_allclose(agent.copies[copy], before[copy] + 0.05 * error * x, atol=1e-13)
        updated.add(copy)
    assert len(updated) == len(agent.copies)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": [1, 2, 3]}, r"x must have shape \(2,\)"),
        ({"x_next": [1, 0]}, "x_next must have shape"),
        ({"x_next": [[1, np.nan]]}, r"x_next\[0\]\[1\] must be finite"),
        ({"reward": "much"}, "reward"),
        ({"discount": 1.5}, "discount must be from 0 to 1"),
        ({"available": [0, 0]}, "leaves no action"),
        ({"available": [0, 2]}, "true and false"),
        ({"available": [0, 1]}, "next_action must be"),
        ({"next_action": 2}, "next_action must be"),
        ({"next_action": None}, "needs next_action"),
    ],
)
def test_a_refused_update_changes_nothing(changes, message):
    agent, step = (
        Sarsa().online(2, 0.1),
        {"x": [1, 0], "reward": 1, "discount": 1, "x_next": np.eye(2), "next_action": 0},
    )
    with pytest.raises(InputError, match=message):
        agent.update(**step | changes)
    assert not agent.weights.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Sarsa(epsilon=2), "epsilon must be from 0 to 1"),
        (lambda: Sarsa(temperature=0), "temperature must be positive"),
        (lambda: Sarsa(epsilon=0.1, temperature=1), "not both"),
        (lambda: QLearning(backup="mellow"), "mellowmax"),
        (lambda: QLearning(beta=2), "no beta"),
        (lambda: QLearning(backup="soft"), "needs beta"),
        (lambda: QLearning(backup="soft", beta=0), "beta must be positive"),
        (lambda: grl.simulate(maze(), Sarsa()), "needs step_size"),
        (lambda: grl.simulate(maze(start=None), Sarsa(), step_size=1), "give 'start'"),
        (lambda: grl.simulate(maze(), Sarsa(), step_size=1, sampling="independent"), "need state_weights"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
