"""`check_learner` accepts right spellings of a rule, and rejects each kind of fault in a few steps."""

from functools import partial

import numpy as np
import pytest

from grl_spec.errors import InputError
from grl_spec.laws import learner as laws
from grl_spec.laws.law import run_laws
from grl_spec.laws.learner import check_learner, learner_cases
from grl_spec.laws.learner_subject import LearnerSubject
from grl_spec.learner_algorithms import algorithm_named
from grl_spec.learner_definitions import ETD, TDC, Retrace
from grl_spec.learner_rule import Step

LAM = 0.5


class Learner:
    """TD, TDC, emphatic TD and Retrace, with the ratio outside the trace. `fault` names one slip."""

    def __init__(self, n_features, step_size, name="td", fault=None, dtype=float):
        self.name, self.fault, self.alpha = name, fault, step_size
        self._w, self.h, self.z = np.zeros((3, n_features), dtype)
        self.follow_on = self.discount = self.rho = self.steps = 0

    @property
    def weights(self):
        return self._w.astype(float)

    @weights.setter
    def weights(self, value):
        self._w[:] = value

    def start_episode(self):
        if self.fault != "trace outlives a cut":
            self.discount = 0
        if self.fault == "h is reset":
            self.h[:] = 0

    def update(self, x, reward, discount, x_next, rho):
        self.steps += 1
        reward = np.clip(reward, -1e4, 1e4) if self.fault == "clips rewards" else reward
        rho = min(rho, 100) if self.fault == "clips ratios" else rho
        ratio = rho if self.fault == "this step's ratio" else self.rho
        decay = discount * bool(self.discount) if self.fault == "this step's discount" else self.discount
        self.follow_on = 1 + decay * ratio * self.follow_on
        emphasis = LAM + (1 - LAM) * self.follow_on if self.name == "etd" else 1
        carry = {"etd": self.rho, "retrace": min(1, ratio)}.get(self.name, ratio)
        self.z[:] = decay * LAM * carry * self.z + emphasis * x
        delta = reward + discount * self._w @ x_next - self._w @ x
        sign = -1 if self.fault == "sign" else 1
        correction = sign * (1 - LAM) * discount * rho * (self.h @ self.z) * x_next
        if not (self.fault == "stops" and self.steps > 9):
            self._w += self.alpha * (rho * delta * self.z - correction)
        if self.name == "tdc":
            self.h += 2 * self.alpha * (rho * delta * self.z - sign * (self.h @ x) * x)
        if self.fault == "changes x":
            x *= 2
        self.discount, self.rho = discount, rho


class RatioInside(Learner):
    def update(self, x, reward, discount, x_next, rho):
        self.z = rho * (self.discount * LAM * self.z + x)
        self.weights = self.weights + self.alpha * (reward + self.weights @ (discount * x_next - x)) * self.z
        self.discount = discount


class TwoStep:
    def __init__(self, n_features, step_size, bootstraps_at_a_cut=True):
        self.weights, self.alpha, self.bootstraps = np.zeros(n_features), step_size, bootstraps_at_a_cut

    def start_episode(self):
        self.steps = []

    def update(self, *step):
        self.steps.append(step)
        if len(self.steps) == 2:
            self.apply(True)

    def end_episode(self):
        while self.steps:
            self.apply(self.bootstraps)

    def apply(self, bootstraps):
        total, ratio = bootstraps * self.weights @ self.steps[-1][3], 1
        for _, reward, discount, _, rho in reversed(self.steps):
            total, ratio = reward + discount * total, ratio * rho
        x = self.steps.pop(0)[0]
        self.weights += self.alpha * ratio * (total - self.weights @ x) * x


def parameters_of(name):
    return {"lam": LAM} | ({"step_ratio": 2} if name == "tdc" else {})


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (RatioInside, "td"),
        *((partial(Learner, name=n, dtype=np.float32), n) for n in ("tdc", "etd", "retrace")),
    ],
)
def test_right_spellings_pass(make, name):
    result = check_learner(make, name, **parameters_of(name))
    assert len(result.held) == len(laws.LEARNER_LAWS), result


@pytest.mark.parametrize("case", learner_cases(TwoStep, "nstep", n=2))
def test_as_pytest_cases(case):
    case()


def failure_of(law, make, name, **parameters):
    (failure,) = run_laws([law], LearnerSubject(make, algorithm_named(name, **parameters))).failures
    return failure


def steps_in(failure):
    return sum("learner.update" in str(value) for value in failure.counterexample.values())


@pytest.mark.parametrize(
    ("name", "fault", "law", "most_steps"),
    [
        ("tdc", "sign", laws.on_policy_steps, 3),
        ("etd", "this step's ratio", laws.importance_ratios, 3),
        ("retrace", "this step's ratio", laws.importance_ratios, 3),
        ("td", "this step's discount", laws.discounts, 3),
        ("td", "trace outlives a cut", laws.episode_boundaries, 3),
        ("tdc", "h is reset", laws.episode_boundaries, 3),
        ("td", "changes x", laws.on_policy_steps, 1),
        ("td", "stops", laws.long_episode, 10),
        ("td", "clips rewards", laws.large_numbers, 1),
        ("td", "clips ratios", laws.large_numbers, 2),
    ],
)
def test_faults_are_shrunk_to_a_few_steps(name, fault, law, most_steps):
    failure = failure_of(law, partial(Learner, name=name, fault=fault), name, **parameters_of(name))
    assert steps_in(failure) <= most_steps


def test_a_cut_is_not_an_ending():
    assert steps_in(failure_of(laws.discounts, partial(TwoStep, bootstraps_at_a_cut=False), "nstep", n=2)) == 1


def test_shared_state_is_found():
    shared = {}
    failure = failure_of(laws.separate_instances, partial(sharing, shared), "td", lam=LAM)
    assert "second learner" in failure.message


def sharing(shared, n_features, step_size):
    learner = Learner(n_features, step_size)
    learner.z = shared.setdefault(n_features, learner.z)
    return learner


def test_replay_must_learn_from_a_stored_transition():
    assert failure_of(laws.long_episode, Learner, "replay", capacity=3)


def test_an_exception_is_a_failure():
    assert "target_probability" in failure_of(laws.long_episode, Learner, "tree-backup").message


@pytest.mark.parametrize(
    ("name", "parameters", "complaint"),
    [
        ("tcd", {}, "unknown algorithm"),
        ("td", {"step_ratio": 2}, "no parameter step_ratio"),
        ("td", {"lam": 2}, "from 0 to 1"),
        ("nstep", {"n": 1.5}, "whole number"),
        ("target-periodic", {}, "needs period"),
        ("fitted", {"base": "tdc"}, "semi-gradient"),
    ],
)
def test_bad_input(name, parameters, complaint):
    with pytest.raises(InputError, match=complaint):
        check_learner(Learner, name, **parameters)


def test_tdc_by_hand():
    w, h, step = (
        np.array([1.0, 0]),
        np.array([0.5, 1]),
        Step(np.array([1.0, 2]), 2, 0.5, np.array([0.0, 1]), 2),
    )
    for_w, for_h = TDC(step_ratio=2).direction((w, h), [step], 0)
    assert [*(w + for_w / 8), *(h + for_h / 8)] == [1.25, 0.1875, 0.375, 0.75]


def test_follow_on_by_hand():
    steps = [Step(np.ones(1), 1, 0.5, np.ones(1), rho) for rho in (2, 0, 3, 1)]
    ratio_times_follow_on = [ETD().direction((np.zeros(1),), steps, t)[0][0] for t in range(4)]
    assert ratio_times_follow_on == [2 * 1, 0 * 2, 3 * 1, 1 * 2.5]


def test_retrace_targets_by_hand():
    q, unit = np.array([1.0, 2, 4, 3, 1, 2]), np.eye(6)
    steps = [Step(unit[t], [1, 0, 2][t], 0.5, unit[3 + t], [4, 0.5, 0.25][t]) for t in range(3)]
    rule = Retrace(lam=1, action_features=True)
    assert list(q + sum(rule.direction((q,), steps, t)[0] for t in range(3)))[:3] == [2.09375, 0.375, 3.0]


def test_a_period_of_none_is_no_period():
    with pytest.raises(InputError, match="needs period"):
        algorithm_named("target-periodic", period=None)
