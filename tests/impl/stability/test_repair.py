from fractions import Fraction

import numpy as np
import pytest

import grl_impl as grl
import grl_spec
from grl_impl.stability.expected import ExpectedSystem
from grl_impl.stability.repairs import weights as remedy_weights
from grl_impl.stability.repairs.cost import Cost, Yardstick
from grl_impl.stability.repairs.remedy import Change, learner_of, options_of
from grl_impl.stability.repairs.search import Ladder, Search
from grl_spec.errors import InputError


@pytest.fixture(scope="module")
def baird():
    return grl.repair(grl.load("example:baird"))


def two_states(**keys):
    """TD's A is (3 − 4γ)/2 + 1 − γ, which is positive for γ < 5/6."""
    return grl.load("example:theta-2theta").replace(**keys)


def of_kind(repairs, kind):
    return next(remedy for remedy in repairs.remedies if remedy.kind == kind)


def test_every_kind_of_remedy_is_found(baird):
    kinds = {remedy.kind for remedy in baird.remedies}
    assert kinds >= {"discount", "lambda", "n", "ridge", "learner", "target", "behavior", "state-weights"}
    assert kinds >= {"scaled-features", "whitened-features"}


def test_the_independent_checker_accepts_every_remedy(baird):
    for remedy in baird.remedies:
        result = grl_spec.verify(grl.analyze(remedy.problem, remedy.learner).certificate())
        assert (result.valid, result.verdict) == (True, "converges"), remedy.description


def test_remedies_are_near_the_known_thresholds_but_clear_of_them(baird):
    assert 0.75 <= of_kind(baird, "discount").problem.discount < Fraction(15, 17) - 0.02
    assert 0.92424 + 0.01 < of_kind(baird, "lambda").learner.lam < 0.99
    assert 0.23925 * 1.3 < of_kind(baird, "ridge").learner.ridge < 1
    assert 13 < of_kind(baird, "n").learner.n <= 30


def test_those_stable_only_in_the_mean_are_flagged_and_come_last(baird):
    flags = [remedy.cost.mean_only for remedy in baird.remedies]
    assert flags == sorted(flags)
    assert of_kind(baird, "lambda").cost.mean_only
    assert of_kind(baird, "n").cost.mean_only  # finite, but 7 to the power of n
    assert not of_kind(baird, "discount").cost.mean_only


def test_errors_are_measured_against_the_original_values_and_weights():
    moves = np.array([[[0, 1], [1, 0]]] * 2)
    keys = {"features": [[1], [2]], "target_policy": "constant:0", "behavior_policy": "uniform"}
    repairs = grl.repair(grl.Problem(transitions=moves, rewards=[[1, 0], [1, 0]], discount=0.9, **keys))
    assert len(repairs.remedies) > 10
    for remedy in repairs.remedies:
        values = remedy.problem.features.numbers.floats @ grl.analyze(remedy.problem, remedy.learner).limit.weights
        assert remedy.cost.value_error == pytest.approx(np.sqrt(np.mean((values - 10) ** 2)), abs=1e-5)


def test_ranking_is_by_variance_then_error_then_rate():
    best_first = [
        Cost(1.05, 10, (), False),
        Cost(1.0, 500, (), False),
        Cost(1.0, None, (), False),
        Cost(2.0, 1, (), False),
        Cost(None, 1, (), False),
        Cost(0.0, 1, (), True),
    ]
    yardstick = Yardstick(ExpectedSystem(two_states(), grl.TD(), 1).updates)
    assert yardstick.ranked(best_first[::-1], lambda cost: cost) == best_first


def test_the_rate_gains_nothing_from_the_scale_of_the_features():
    problem = grl.load("example:baird")
    longer = problem.replace(features=problem.features.numbers.floats * 10)

    def halving(problem):
        search = Search(ExpectedSystem(problem, grl.TD(), 1))
        return search.climb(Ladder.of(Change("", "", {}, {"discount": "0.5"}))).cost.halving_steps

    assert halving(longer) == pytest.approx(halving(problem))


@pytest.mark.parametrize(
    ("rungs", "chosen"), [(["0.89", "0.88"], None), (["0.85", "0.83", "0.8", "0.7"], "0.8"), (["0.85", "0.8"], "0.8")]
)
def test_a_ladder_gives_the_rung_after_the_first_that_converges(rungs, chosen):
    search = Search(ExpectedSystem(two_states(), grl.TD(), 1))
    remedy = search.climb(Ladder(rungs, lambda rung: Change("discount", rung, {}, {"discount": rung})))
    assert (remedy and remedy.description) == chosen


def test_the_nearest_safe_weights_are_the_nearest():
    # With weights p and 1 − p, A = 0.4 − 1.2p and C = 4 − 3p. The margin asks for A ≥ 0.05·C.
    weights = remedy_weights.nearest_safe_weights(ExpectedSystem(two_states(), grl.TD(), 1).updates)
    assert weights == pytest.approx([4 / 21, 17 / 21], abs=1e-4)


def test_without_the_solver_the_other_remedies_still_come(monkeypatch):
    monkeypatch.setattr(remedy_weights, "find_spec", lambda name: None)
    repairs = grl.repair(two_states())
    assert len(repairs.remedies) > 10
    assert "state-weights" not in {remedy.kind for remedy in repairs.remedies}
    assert ["pip install clarabel cvxpy" in note for note in repairs.notes] == [True]


def test_a_change_too_near_singular_to_judge_gets_the_least_ridge():
    rng = np.random.default_rng(0)
    moves, features = rng.dirichlet(np.ones(40), (40, 1)), np.exp(-((rng.random((40, 1)) - rng.random(20)) ** 2))
    problem = grl.Problem(transitions=moves, features=features, discount=0.9, state_weights="uniform")
    system, ladder = ExpectedSystem(problem, grl.TD(), 0.1), Ladder.of(Change("", "", {"lam": "0.5"}))
    assert Search(system).climb(ladder) is None
    remedy = Search(system, "1e-08").climb(ladder)
    assert remedy.arguments == ["--lambda", "0.5", "--ridge", "1e-08"]
    assert grl.analyze(problem, remedy.learner).verdict == "converges"


def test_what_converges_needs_no_repair():
    repairs = grl.repair(two_states(), grl.GTD2())
    assert (repairs.verdict, repairs.remedies) == ("converges", ())
    assert "converges already" in repairs.notes[0]


@pytest.mark.parametrize("name", grl.LEARNERS)
def test_options_describe_every_learner(name):
    for learner in grl.LEARNERS[name].examples():
        assert learner_of(options_of(learner)) == learner


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: grl.repair("example:baird"), "takes a Problem"),
        (lambda: grl.repair(two_states(), grl.QLearning()), "linear prediction"),
        (lambda: grl.repair(two_states(), grl.TD), "linear prediction"),
        (lambda: grl.repair(two_states(), step_size=0), "step_size must be positive"),
        (lambda: grl.repair(two_states(), grl.Replay(base=grl.TD(ridge="0.01"))), "no flags describe"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
