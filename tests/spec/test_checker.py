"""Forged certificates. Each is sealed again, so that it is the mathematics and not the digest that rejects it."""

import copy
import json

import numpy as np
import pytest

import grl_impl as grl
import grl_spec
from grl_impl.problems.explicit import explicit_document
from grl_spec.certificate import sealed
from grl_spec.model import read_model
from grl_spec.reference_weights import RATIONALS, episode_steps


def certificate(source, learner=None, **overrides):
    return grl.analyze(grl.load(source, **overrides), learner).certificate()


def double_instability():
    moves = np.eye(4, k=2)[:, None]
    features = [[1, 0], [0, 1], [2, 0], [0, 2]]
    problem = grl.Problem(transitions=moves, episodic=True, discount=0.9, features=features, state_weights=[1, 1, 0, 0])
    return grl.analyze(problem).certificate()


GENUINE = {
    "small-ratios": certificate("example:baird", target_policy="uniform", behavior_policy="uniform"),
    "aggregation": certificate("example:baird", features="tabular"),
    "dominance": certificate("example:kolter", state_weights="uniform"),
    "definite": certificate("example:w-2w", discount=0.4),
    "lyapunov": certificate("example:baird", discount=0.85),
    "inertia": double_instability(),
    "eigenpair": certificate("example:baird"),
    "characteristic": certificate("example:baird", discount="15/17"),
    "invertible": certificate("example:baird", grl.LSTD()),
    "rank": certificate("example:w-2w", grl.LSTD(), discount=0.5),
    "map": certificate("example:baird", grl.Fitted()),
    "two-vector": certificate("example:baird", grl.TDC()),
}
BAIRD = GENUINE["eigenpair"]["problem"]


def forged(name, path, value):
    document = place = copy.deepcopy(GENUINE[name])
    *parents, last = path
    for key in parents:
        place = place[key]
    place[last] = value(place[last]) if callable(value) else value
    return document


def test_the_genuine_ones_cover_every_witness_and_are_valid():
    kinds = {each["witness"].get("theorem", each["witness"]["kind"]) for each in GENUINE.values()}
    assert len(kinds) == 8
    assert GENUINE["inertia"]["witness"]["negative_direction"]
    for each in GENUINE.values():
        assert grl_spec.verify(json.dumps(each, indent=1, sort_keys=True).encode()).verdict == each["verdict"]


@pytest.mark.parametrize("verdict", ["converges", "diverges", "undecided"])
@pytest.mark.parametrize("name", GENUINE)
def test_only_its_own_verdict_is_accepted(name, verdict):
    assert grl_spec.verify(sealed(forged(name, ["verdict"], verdict))).valid == (verdict == GENUINE[name]["verdict"])


@pytest.mark.parametrize("name", GENUINE)
def test_even_a_harmless_edit_shows_in_the_digest(name):
    result = grl_spec.verify(forged(name, ["problem", "transitions", 0, "reward"], "1/1000"))
    assert not result and "changed" in result.reason


FORGERIES = [
    ("small-ratios", ["problem", "target_policy"], BAIRD["target_policy"], "ratio is too large"),
    ("small-ratios", ["problem", "time_limit"], 3, "not the behavior's own"),
    ("small-ratios", ["problem", "state_weights"], [1] + [0] * 6, "not the behavior's own"),
    ("small-ratios", ["learner", "parameters", "lam"], "1/2", "about TD(0)"),
    (
        "small-ratios",
        ["problem"],
        lambda p: p | {"discount": 1, "transitions": [t | {"reward": 1} for t in p["transitions"]]},
        "infinite",
    ),
    ("aggregation", ["problem", "features", 6, 6], 2, "no aggregation"),
    ("aggregation", ["problem", "features", 6, 0], 1, "no aggregation"),
    ("aggregation", ["problem", "discount"], 1, "discount is 1"),
    ("dominance", ["problem", "state_weights"], ["9/10", "1/10"], "too little weight"),
    ("dominance", ["problem", "state_weights"], [1, 0], "leaves the visited"),
    ("definite", ["problem", "discount"], "1/2", "not positive definite"),
    ("definite", ["witness", "reduction", "shift"], 1.0, "proves 'undecided'"),
    ("definite", ["witness", "reduction"], {"null_vectors": [[[0, 1]]], "null_weights": [9.0]}, "not null"),
    ("lyapunov", ["problem", "discount"], "9/10", "not positive definite"),
    ("lyapunov", ["witness", "matrix"], None, "not positive definite"),
    ("lyapunov", ["witness", "matrix", 0, 1], lambda x: x + 1e-9, "not symmetric"),
    ("lyapunov", ["witness", "matrix"], [[1.0]], "wrong shape"),
    ("lyapunov", ["witness", "reduction"], {}, "not positive definite"),
    ("lyapunov", ["witness", "reduction", "null_weights"], [], "no weight"),
    ("lyapunov", ["witness", "reduction", "dual"], True, "no dual"),
    ("lyapunov", ["witness", "reduction", "null_vectors", 0, 0, 0], 8, "too long"),
    ("lyapunov", ["witness", "negative_direction"], [1.0] * 8, "not negative"),
    ("lyapunov", ["learner", "parameters", "ridge"], "1/1000", "no null space"),
    ("inertia", ["witness", "negative_direction"], None, "X is not positive definite"),
    ("inertia", ["witness", "negative_direction"], [0.0, 0.0], "not negative"),
    ("eigenpair", ["problem", "discount"], "4/5", "residual"),
    ("eigenpair", ["witness", "value"], [-0.1, 0.0], "residual"),
    ("eigenpair", ["witness", "separation"], 10.0, "singular value"),
    ("eigenpair", ["witness", "separation"], 0.0, "residual"),
    ("eigenpair", ["witness", "vector"], [[0.0, 0.0]] * 8, ""),
    ("eigenpair", ["witness", "vector"], [[1.0, 0.0]], "wrong length"),
    ("characteristic", ["problem", "discount"], "7/8", "characteristic polynomial"),
    ("characteristic", ["witness", "coefficients", 2], 5, "characteristic polynomial"),
    ("invertible", ["witness", "reduction"], {}, "may be singular"),
    ("invertible", ["learner", "name"], "td", "wrong kind"),
    ("rank", ["witness", "rank"], 1, "not the rank"),
    ("rank", ["problem", "transitions", 0, "reward"], 1, "proves 'diverges'"),
    ("map", ["witness", "reduction", "shift"], 1.0, "only a flow"),
    ("map", ["learner", "base"], None, "wrong base"),
    ("two-vector", ["learner", "parameters", "step_ratio"], "1/10", "not positive definite"),
    ("two-vector", ["learner", "parameters", "step_ratio"], -1, "out of range"),
    ("two-vector", ["learner", "parameters", "beta"], 1, "takes"),
    ("two-vector", ["learner", "name"], "sarsa", "no learner"),
    ("two-vector", ["learner"], None, "either a learner"),
    ("eigenpair", ["problem", "discount"], 2, "discount"),
    ("eigenpair", ["problem", "transitions", 0, "probability"], "1/5", "sum to 1"),
    ("eigenpair", ["problem", "transitions", 0, "next_state"], 7, "leads nowhere"),
    ("eigenpair", ["problem", "target_policy", 0], [2, -1], "not a distribution"),
    ("eigenpair", ["problem", "behavior_policy", 0], [1, 0], "never takes"),
    ("eigenpair", ["problem", "features", 3], [1], "wrong shape"),
    ("eigenpair", ["problem", "time_limit"], 5, "start that is not given"),
]


@pytest.mark.parametrize(
    ("name", "path", "value", "cause"), FORGERIES, ids=lambda part: "change" if callable(part) else str(part)[:40]
)
def test_forgery_is_rejected(name, path, value, cause):
    result = grl_spec.verify(sealed(forged(name, path, value)))
    assert (result.valid, result.verdict) == (False, None)
    assert cause in result.reason


def test_a_stable_eigenpair_proves_nothing():
    document = copy.deepcopy(GENUINE["definite"]) | {"verdict": "diverges"}
    document["witness"] = {
        "kind": "eigenpair",
        "reduction": {},
        "value": [0.2, 0.0],
        "vector": [[1.0, 0.0]],
        "border": 1.0,
        "separation": 0.5,
    }
    assert "left of the axis" in grl_spec.verify(sealed(document)).reason


def test_it_must_be_for_the_problem_that_is_asked_about():
    assert grl_spec.verify(GENUINE["eigenpair"], explicit_document(grl.load("example:baird", name="another name")))
    other = explicit_document(grl.load("example:baird", discount=0.98))
    assert grl_spec.verify(GENUINE["eigenpair"], other).reason == "it is for another problem"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{", "not valid JSON"),
        (b"[]", "not a certificate"),
        (b'{"format": "grl-certificate", "version": 2}', "version 2"),
    ],
)
def test_what_cannot_be_judged_is_bad_input(content, cause):
    with pytest.raises(grl_spec.InputError, match=cause):
        grl_spec.verify(content)


@pytest.mark.parametrize(("shift", "text"), [(0.0144, "0.015"), (0.1, "0.1"), (0.0991, "0.1")])
def test_a_bound_on_growth_is_rounded_up(shift, text):
    stored = {"label": "", "matrix": [["-143/10000"]], "offset": [0]}
    witness = {"kind": "lyapunov", "reduction": {"shift": shift}, "matrix": None, "negative_direction": None}
    claim = GENUINE["definite"] | {"verdict": "undecided", "learner": None, "stored": stored, "witness": witness}
    assert grl_spec.verify(sealed(claim)).reason.endswith(f"below −{text}")


def test_a_time_limit_that_no_episode_reaches_costs_nothing():
    bandit = grl.Problem(transitions=[[[0]]], episodic=True, discount=1, features=[[2]], start=0)
    problem = explicit_document(bandit) | {"time_limit": 10**12}
    assert len(episode_steps(read_model(problem | {"time_limit": 9}), RATIONALS)) == 1
    witness = {"kind": "characteristic", "coefficients": [-4, 1]}
    assert grl_spec.verify(sealed(GENUINE["definite"] | {"problem": problem, "witness": witness}))
