import dataclasses
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from flint import fmpq, fmpz_poly

import grl_impl as grl
from grl_impl.stability.sweeps import line as sweeping
from grl_impl.stability.sweeps.axes import Setting
from grl_impl.stability.sweeps.exact import interpolated
from grl_impl.stability.sweeps.pieces import Point, irreducible_factors, points_between
from grl_spec.errors import InputError

CASES = Path(__file__).parents[2] / "cases"
BAIRD, THETA = grl.load("example:baird"), grl.load("example:theta-2theta")


def outcome_of(found, value):
    """None if the value is too near an irrational end to place it."""
    for piece in found.pieces:
        above = piece.low.high < value or (piece.includes_low and piece.low.exact == value)
        if above and (value < piece.high.low or (piece.includes_high and piece.high.exact == value)):
            return piece.outcome
    return None


def assert_agrees_with_the_engine(found, values, distance=Fraction(1, 10**9)):
    setting = Setting.read(found.problem, found.learner, 30)
    beside = [point.low + sign * distance for point in found.thresholds for sign in (-1, 1)]
    for value in [*values, *beside]:
        if found.axis.low <= value <= found.axis.high:
            assert outcome_of(found, value) == setting.outcome_at({found.axis.key: value}), (found, value)


@pytest.mark.parametrize(
    ("source", "learner", "vary", "threshold", "converges_below"),
    [
        ("baird", grl.TD(), "discount", "15/17", True),
        ("baird6", grl.TD(), "discount", "14/15", True),
        ("theta-2theta", grl.TD(), "lambda", "4/9", False),
        ("theta-2theta", grl.ETD(), "beta", "1/3", False),
        ("theta-2theta", grl.TDC(), "step-ratio", "2/25", False),
        ("theta-2theta", grl.TDRC(), "beta", "1/5", True),
        ("touati", grl.TreeBackup(), "discount", "5/6", True),
        ("touati", grl.TreeBackup(lam="1/2"), "discount", "20/23", True),  # λ = (12γ − 10)/γ
    ],
)
def test_published_thresholds_come_out_exactly(source, learner, vary, threshold, converges_below):
    found = grl.sweep(grl.load(f"example:{source}"), learner, vary=vary)
    assert [point.exact for point in found.thresholds] == [Fraction(threshold)]
    edge = float(Fraction(threshold))
    assert found.converges_on == [(0, edge) if converges_below else (edge, found.axis.high)]
    assert_agrees_with_the_engine(found, [Fraction(threshold)])


@pytest.mark.parametrize(
    ("learner", "vary", "ends"),
    [
        (grl.TD(), "lambda", [0.92424, 1]),
        (grl.ETD(), "beta", [0.83945, 1]),
        (grl.TDC(), "step_ratio", [0.14243, 100]),
        (grl.HTD(), "step_ratio", [8.40482, 100]),
        (grl.TD(), "ridge", [0.23925, 100]),
        (grl.PolyakTarget(), "step_ratio", [0, 2.01982]),
        (grl.PolyakTarget(), "ridge", [0, 0.02218, 0.23925, 100]),
    ],
)
def test_what_makes_baird_stable(learner, vary, ends):
    found = grl.sweep(BAIRD, learner, vary=vary)
    assert np.ravel(found.converges_on) == pytest.approx(ends, abs=1e-5)  # the figures have five places
    assert found.converges_beyond == {1: None, 100: True}.get(ends[-1], False)


def test_whole_numbers_are_decided_one_by_one():
    assert grl.sweep(BAIRD, grl.NStep(), vary="n", between=(1, 20)).converges_on == [(13, 20)]
    periodic = grl.PeriodicTarget(period=1, step_size="0.01")
    assert grl.sweep(BAIRD, periodic, vary="period", between=(70, 80)).converges_on == [(77, 80)]


def test_an_irrational_end_has_its_polynomial_and_is_decided():
    diverging, converging = grl.sweep(BAIRD, vary="ridge").pieces
    assert converging.low.polynomial == (26, -1281, 4900)  # 49x² + (119γ − 105)x + 26(1 − γ) at x = −ridge
    # There the zero eigenvalue is harmless with no rewards, and causes drift with them.
    assert converging.includes_low and not diverging.includes_high
    keys = grl.EXAMPLES["baird"].keys | {"rewards": [[0, 1]] * 7}
    assert not grl.sweep(grl.Problem(**keys), vary="ridge").pieces[1].includes_low


def test_least_squares_fails_at_one_point_that_no_grid_would_find():
    found = grl.sweep(grl.load("example:kolter"), grl.LSTD(), vary="discount")
    assert [piece.outcome for piece in found.pieces] == ["converges", "diverges", "converges"]
    assert found.pieces[1].low == found.pieces[1].high
    assert_agrees_with_the_engine(found, [found.pieces[1].low.exact])


def test_the_state_weights_follow_the_mix():
    # With d = ((1 − m)/2, (1 + m)/2), A = −0.8·d₀ + 0.4·d₁.
    assert grl.sweep(THETA, vary="mix").thresholds == [Point.at(Fraction(1, 3))]
    given = grl.sweep(THETA.replace(state_weights="uniform"), vary="mix")
    assert given.converges_on == [] and "do not follow" in given.notes[0]


def test_a_policy_that_depends_on_the_discount_is_held_and_the_sweep_says_so():
    # Staying pays 1 now; moving on pays 0 now and 2 from then on. So the optimal action changes at 1/2.
    keys = {"transitions": [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], "rewards": [[1, 0], [2, 2]], "features": [[1], [2]]}
    keys |= {"state_weights": [1, 0], "target_policy": "optimal"}
    staying, moving = (grl.sweep(grl.Problem(discount=d, **keys), vary="discount") for d in (0.1, 0.9))
    assert (staying.converges_on, moving.converges_on) == ([(0, 1)], [(0, 0.5)])
    assert "held as it is at discount 0.1" in staying.notes[0]


@pytest.mark.parametrize(
    ("learner", "vary"),
    [(grl.TD(), "discount"), (grl.TD(), "mix"), (grl.ETD(), "beta"), (grl.PolyakTarget(), "ridge")],
)
def test_enclosures_hold_the_exact_thresholds(learner, vary, monkeypatch):
    exact = grl.sweep(BAIRD, learner, vary=vary, between=("0.01", "0.99"))
    monkeypatch.setattr(sweeping, "_exactly", lambda *_: None)
    enclosed = grl.sweep(BAIRD, learner, vary=vary, between=("0.01", "0.99"))
    assert enclosed.method == "intervals" and len(enclosed.undecided_on) == len(exact.thresholds) > 0
    for point, enclosure in zip(exact.thresholds, enclosed.thresholds, strict=True):
        assert enclosure.low < point.low <= point.high < enclosure.high <= enclosure.low + Fraction(1, 10**10)


def large_problem(states, width):
    rng = np.random.default_rng(0)
    features, moves = 1 + rng.normal(size=(states, width)) / 2, rng.dirichlet(np.full(states, 0.05), (states, 2))
    features[0] *= 3
    moves[:, 0] = 0.3 * moves[:, 0] + 0.7 * np.eye(states)[0]  # the target heads for the large features
    policies = {"target_policy": "constant:0", "behavior_policy": [[0.02, 0.98]] * states}
    return grl.Problem(transitions=moves, features=features, discount=0.99, **policies)


@pytest.mark.slow
@pytest.mark.parametrize("vary", ["discount", "lambda"])
def test_a_large_problem_is_enclosed_to_ten_places(vary):
    found = grl.sweep(large_problem(70, 50), vary=vary)
    assert found.method == "intervals" and found.thresholds
    assert all(high - low <= 1e-10 for low, high in found.undecided_on)
    # Much nearer the threshold the engine has no proof of its own, so the enclosure is held to the eigenvalues.
    assert_agrees_with_the_engine(found, [Fraction(k, 7) for k in range(8)], distance=Fraction(1, 10**5))
    (enclosure,), setting = found.thresholds, Setting.read(found.problem, None, 30)
    matrices = [setting.at({found.axis.key: end}).system().matrix.mid for end in (enclosure.low, enclosure.high)]
    assert np.prod([np.linalg.eigvals(matrix).real.min() for matrix in matrices]) < 0


@pytest.mark.slow
@pytest.mark.parametrize("vary", ["mix", "ridge"])
def test_exact_constants_close_a_gap_that_rounding_left(vary):
    found = grl.sweep(large_problem(70, 50), vary=vary)
    (enclosure,), setting = found.thresholds, Setting.read(found.problem, None, 30)
    assert found.method == "intervals" and enclosure.high - enclosure.low <= 1e-10
    matrices = [setting.at({vary: end}).system().matrix.mid for end in (enclosure.low, enclosure.high)]
    assert np.prod([np.linalg.eigvals(matrix).real.min() for matrix in matrices]) < 0


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(CASES.glob("hard/*.json"))[::2], ids=lambda path: path.stem)
def test_hard_cases_agree_with_the_engine(path):
    found = grl.sweep(grl.load(path), vary="discount", budget=2)
    values = [found.problem.discount, *(Fraction(k, 5) for k in range(6))]
    decided = dataclasses.replace(found, pieces=tuple(p for p in found.pieces if p.outcome != "undecided"))
    setting = Setting.read(found.problem, None, 30)
    assert all(outcome_of(decided, value) in (None, setting.outcome_at({"discount": value})) for value in values)


def test_what_the_budget_does_not_reach_is_undecided():
    found = grl.sweep(BAIRD, vary="discount", budget=0)
    assert found.undecided_on == [(0, 1)] and "budget" in found.notes[0]
    assert grl.sweep(BAIRD, grl.NStep(), vary="n", budget=0).undecided_on == [(1, 100)]


def test_a_value_that_the_learner_refuses_is_undefined():
    last = grl.sweep(THETA.replace(discount=1), vary="lambda").pieces[-1]
    assert (last.outcome, last.low.exact) == ("undefined", 1)


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        (grl.TD(), {"vary": "beta"}, "td has no parameter beta; with it you can vary discount, lambda, ridge, mix"),
        (grl.TD(), {"vary": "discont"}, "did you mean 'discount'"),
        (grl.TD(), {"vary": "discount", "between": (0, 2)}, "low < high ≤ 1"),
        (grl.TD(), {"vary": "ridge", "between": (2, 1)}, "low < high"),
        (grl.TD(), {"vary": "ridge", "between": 3}, "two numbers"),
        (grl.NStep(), {"vary": "n", "between": (1, 2.5)}, "whole numbers"),
        (grl.QLearning(), {"vary": "discount"}, "linear prediction learner"),
    ],
)
def test_bad_input_is_refused(learner, options, message):
    with pytest.raises(InputError, match=message):
        grl.sweep(BAIRD, learner, **options)


def test_interpolation_recovers_a_polynomial():
    polynomial = fmpz_poly([3, -(10**30), 0, 7])
    assert interpolated([polynomial(node) for node in range(6)]) == polynomial


def test_roots_closer_than_a_double_can_tell_are_kept_apart():
    near = fmpz_poly([-(10**40 + 1), 0, 2 * 10**40])
    factors = irreducible_factors([fmpz_poly([-1, 0, 2]) ** 2 * fmpz_poly([-1, 3]), near, fmpz_poly()])
    _, third, first, second, _ = points_between(factors, Fraction(0), Fraction(1))
    assert third.exact == Fraction(1, 3) and first.polynomial == (-1, 0, 2) and first.high < second.low
    assert near(fmpq(*second.low.as_integer_ratio())) < 0 < near(fmpq(*second.high.as_integer_ratio()))


def test_the_budget_may_be_named_as_analyze_names_it():
    assert grl.sweep(BAIRD, grl.NStep(), vary="n", exact_budget=0).undecided_on == [(1, 100)]
    assert grl.stability_map(BAIRD, x="lambda", y="ridge", points=2, exact_budget=0).verdicts[0, 0] == "undecided"
