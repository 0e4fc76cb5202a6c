"""What the checker must not refuse: all that the engine can certify, and learners that reduce to simpler ones."""

from importlib import import_module

import pytest
from flint import arb, arb_mat, ctx, fmpq

import grl_impl as grl
from grl_impl.stability.control import contraction, flow
from grl_impl.stability.expected import ExpectedSystem
from grl_spec import InputError
from grl_spec.checker import control
from tests.spec.test_checker_margins import lyapunov, rule, theorem, verified, walk

CONTINUING = walk([[1]], [[1]], "1/2")
checker = import_module("grl_spec.checker.verify")


def test_the_checker_follows_a_control_proof_as_large_as_the_engine_makes():
    assert control.MOST_ENTRIES >= flow.MOST_ENTRIES
    assert control.MOST_BRANCHES >= contraction.MOST_BRANCHES


@pytest.mark.parametrize("gap", [fmpq(1, 10**3), fmpq(1, 10**6), fmpq(1, 10**12)], ids=str)
def test_a_ray_beside_a_close_eigenvalue_is_enclosed_at_the_first_precision(gap):
    """The eigenvalue 1/3 + gap has the eigenvector (1, 1), and the other one is 1/3."""
    with ctx.workprec(checker.PRECISIONS[0]):
        matrix = arb_mat([[fmpq(1, 3) + gap / 2, gap / 2], [gap / 2, fmpq(1, 3) + gap / 2]])
        first, second, rate = control._eigenpair_near(matrix, [arb(1), arb(1 + 2.0**-50)])
        assert first.overlaps(second) and rate.overlaps(arb(fmpq(1, 3) + gap)) and rate > fmpq(1, 3)


def test_only_episodes_that_are_unrolled_count_against_the_limit_on_work(monkeypatch):
    monkeypatch.setattr(checker, "MOST_EPISODE_WORK", 0)
    cut = CONTINUING | {"time_limit": 2, "start": [1]}
    assert verified(lyapunov(), CONTINUING)
    assert verified(theorem("aggregation"), cut)
    with pytest.raises(InputError, match="time limit too long"):
        verified(lyapunov(), cut)


def test_emphatic_td_with_lambda_one_needs_no_finite_follow_on():
    """At β = 1 the follow-on of a continuing task is infinite, but at λ = 1 the emphasis does not read it."""
    assert verified(lyapunov(), CONTINUING, rule("etd", lam=1, beta=1))
    problem = grl.Problem(transitions=[[[1]]], discount=0.5, features=[[1]], rewards=[[1]], target_policy=[[1]])
    emphatic, plain = (ExpectedSystem(problem, each, 1).exact(1) for each in (grl.ETD(lam=1, beta=1), grl.TD(lam=1)))
    assert emphatic == plain


def test_a_one_step_return_needs_no_coverage_of_the_next_state():
    policies = {"target_policy": [[1, 0]] * 2, "behavior_policy": [[1, 0], [0, 1]]}
    problem = walk([[0, 1], [0, 1]], [[1], [1]], "1/2", state_weights=[1, 0]) | policies
    assert verified(lyapunov(), problem, rule("nstep", n=1))
    assert "never takes" in verified(lyapunov(), problem, rule("nstep", n=2)).reason
