from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import grl_impl as grl
from grl_impl.numerics import dissection, transient
from grl_impl.problems.updates import Updates
from grl_spec import InputError

EPS = np.finfo(float).eps


def queue(size, up):
    moves = sparse.diags_array([np.full(size - 1, up), np.full(size - 1, 1 - up)], offsets=[1, -1]).tolil()
    moves[0, 0], moves[-1, -1] = 1 - up, up
    return moves.tocsr()


def bounds(transitions, **keys):
    return grl.analyze(
        grl.Problem(transitions=[transitions], discount=0.9, features="tabular", **keys)
    ).system.updates.weights


@pytest.mark.parametrize("size", [20, 300])
def test_rare_states_keep_their_digits_in_any_order(size):
    order = np.random.default_rng(0).permutation(size)
    exact = np.array([float(Fraction(8, 9) / 9**state) for state in range(size)])
    found = grl.stationary_distribution(queue(size, 0.1).toarray()[order][:, order])
    assert found == pytest.approx(exact[order], rel=10 * size * EPS, abs=0)


@pytest.mark.parametrize("size", [1000, 4000])
def test_weights_that_underflow_are_still_enclosed(size):
    found = bounds(queue(size, 0.9))
    exact = np.array([float(Fraction(8, 9) / 9 ** min(size - 1 - state, 400)) for state in range(size)])
    assert ((found.low <= exact) & (exact <= found.high)).all()
    assert (found.high - found.low).sum() < 1e-12


def test_a_large_random_graph_is_solved_without_fill_in():
    random, size = np.random.default_rng(0), 20_000
    moves = sum(sparse.eye_array(size, format="csr")[random.permutation(size)] for _ in range(4)) / 4
    found = bounds(moves)  # doubly stochastic, so the weights are equal
    assert ((found.low <= 1 / size) & (1 / size <= found.high)).all()
    assert (found.high - found.low).sum() < 1e-8


def test_a_nearly_reducible_chain_falls_back_on_exact_weights():
    found = bounds(sparse.csr_array([[1, 1e-20], [3e-20, 1]]))
    assert found.low == pytest.approx([0.75, 0.25], rel=1e-14) and found.high == pytest.approx([0.75, 0.25], rel=1e-14)


def test_closed_classes_are_weighted_by_the_start_and_never_picked_silently():
    moves = [[0.5, 0.125, 0.375], [0, 1, 0], [0, 0, 1]]
    assert grl.stationary_distribution(moves, start=0).tolist() == [0, 0.25, 0.75]
    with pytest.raises(InputError, match="2 closed classes"):
        grl.stationary_distribution(moves)


def test_a_periodic_chain():
    assert grl.stationary_distribution([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]]).tolist() == [0.25, 0.5, 0.25]


@pytest.mark.parametrize("limit", [1, 7, 10**6])
def test_a_time_limit(limit):
    found = bounds(sparse.csr_array([[0, 1], [0, 1]]), start=0, time_limit=limit)
    exact = np.array([1 / limit, (limit - 1) / limit])
    assert ((found.low <= exact) & (exact <= found.high)).all()
    assert found.mid == pytest.approx(exact, rel=1e-14)


@pytest.mark.parametrize("keys", [{"episodic": True}, {"time_limit": 5}])
def test_episodes_need_a_start(keys):
    with pytest.raises(InputError, match="give 'start'"):
        bounds(sparse.csr_array([[0.5, 0.5], [0.5, 0.25 if "episodic" in keys else 0.5]]), **keys)


def walk(up, down):
    return sparse.csr_array(sparse.diags_array([down[1:], 1 - up - down, up[:-1]], offsets=[-1, 0, 1]))


def two_wells(size, uphill):
    """Each half draws the walk to its end, and has half the weight."""
    up = np.where(np.arange(size) < size // 2, uphill, 0.5)
    up[-1] = 0
    return walk(up, up[::-1])


@pytest.mark.parametrize("dense_states", [0, 2500])
def test_a_barrier_is_crossed_or_refused(dense_states, monkeypatch):
    monkeypatch.setattr(transient, "DENSE_STATES", dense_states)
    assert grl.stationary_distribution(two_wells(200, 1e-3))[:100].sum() == pytest.approx(0.5, rel=1000 * EPS)
    for uphill in (3e-4, 1e-5):  # the barrier's weight is subnormal, or zero
        with pytest.raises(InputError, match="range of floating point"):
            grl.stationary_distribution(two_wells(200, uphill))


def test_an_iteration_with_no_bound_gives_no_figures(monkeypatch):
    monkeypatch.setattr(transient, "DENSE_STATES", 0)
    part, link = queue(60, 0.1), sparse.eye_array(60) * 1e-20
    moves = sparse.block_array([[part, link], [3 * link, part]], format="csr")
    assert grl.stationary_distribution(moves)[:60].sum() == pytest.approx(0.75, rel=1000 * EPS)
    monkeypatch.setattr(dissection, "plan_for", lambda moves: None)
    with pytest.raises(InputError, match="mixes too slowly"):
        grl.stationary_distribution(moves)
    report = grl.analyze(grl.Problem(transitions=[moves], discount=0.9, features=np.ones((120, 1))), exact_budget=0)
    assert (report.verdict, report.fixed_point) == ("converges", None)


def test_visits_whose_sum_overflows_do_not_bound_the_weights_by_zero():
    """Each of the last 1,584 states is visited about 3e306 times in an episode."""
    up, down = np.full((2, 2600), 0.25)
    up[:1016], up[-1] = 0.5, 0
    problem = grl.Problem(transitions=[walk(up, down)], episodic=True, start=0, features="tabular", discount=0.9)
    assert Updates(problem, 0).weights.high.sum() >= 1


def test_a_rare_action_that_ends_the_episode_leaves_the_bound_tight(monkeypatch):
    monkeypatch.setattr(transient, "DENSE_STATES", 0)
    problem = grl.Problem(
        transitions=[queue(200, 0.5), sparse.csr_array((200, 200))],
        episodic=True,
        start=0,
        features="tabular",
        discount=0.9,
        behavior_policy=np.tile([1, 1e-30], (200, 1)),
        target_policy=np.zeros(200, int),
    )
    weights = Updates(problem, 0).weights
    assert ((weights.low < 1 / 200) & (weights.high > 1 / 200)).all()
    assert (weights.high - weights.low).sum() < 1e-9
