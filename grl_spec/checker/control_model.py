"""What a control learner updates on a problem, in plain rationals and balls."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
from flint import arb, fmpq

from grl_spec.certificate import ExplicitProblem, Rule
from grl_spec.model import Model, Row, explicit_problem, read_model, require
from grl_spec.reference_weights import BALLS, choices, long_run_classes, mixture, state_weights

SARSAS, DOUBLE_Q = ("sarsa", "expected-sarsa"), "double-q-learning"
LEARNERS = (*SARSAS, "q-learning", DOUBLE_Q)
MOST_PAIRS = 20_000_000


@dataclass(frozen=True)
class ControlModel(Model):
    """Its target is the uniform policy, and so is its behaviour if the problem has none."""

    has_behavior: bool


def read_control_model(problem: ExplicitProblem | Mapping[str, Any]) -> ControlModel:
    given = problem if isinstance(problem, ExplicitProblem) else explicit_problem({**problem, "target_policy": []})
    pairs = {(step.state, step.action) for step in given.transitions}
    require(
        given.states <= len(pairs) and given.states * given.actions <= MOST_PAIRS,
        "a state has no action, or there are too many",
    )
    rows = [[(s, a) in pairs for a in range(given.actions)] for s in range(given.states)]
    uniform: Any = [[f"1/{count}" if x else 0 for x in row] for row, count in zip(rows, map(sum, rows), strict=True)]
    start = [1] if given.states == 1 else given.start
    completed = msgspec.structs.replace(
        given, target_policy=uniform, behavior_policy=given.behavior_policy or uniform, start=start
    )
    return ControlModel(**vars(read_model(completed)), has_behavior=bool(given.behavior_policy))


def _passed_but_deciding(model: Model, explores: bool) -> list[int]:
    """A state with no weight still sways the weights if it picks the closed class, or if a greedy learner can stay."""
    if model.state_weights or model.time_limit:
        return []
    classes, passed = long_run_classes(model)
    return [] if explores and len(classes) == 1 else [state for state in passed if state != model.n_states]


class Learning:
    """What the learner updates."""

    def __init__(self, model: Model, rule: Rule, backup: str) -> None:
        assert isinstance(model, ControlModel)
        given = {key: fmpq(value) for key, value in rule.parameters.items()}
        is_known = rule.name in LEARNERS and given.keys() <= {"ridge", "epsilon", "temperature", "beta"}
        require(is_known and rule.base is None and not {"epsilon", "temperature"} <= given.keys(), "unknown learner")
        in_range = given.get("temperature", 1) > 0 and given.get("beta", 1) > 0 and given.get("ridge", 0) >= 0
        require(in_range and 0 <= given.get("epsilon", 0) <= 1, "a parameter is out of range")
        require(("beta" in given) == (backup != "max"), "beta goes with a smooth backup")
        self.model, self.ridge, self.is_double = model, given.get("ridge", fmpq()), rule.name == DOUBLE_Q
        self.is_sarsa = rule.name in SARSAS
        follows = model.has_behavior and not given.keys() & {"epsilon", "temperature"}
        self.backup = ("boltzmann" if "temperature" in given else "mixture") if self.is_sarsa else backup
        self.available = [list(row) for row in choices(model, model.target)]
        acting = model if follows else replace(model, behavior=model.target)
        by_state = state_weights(acting, BALLS)
        self.weights: dict[int, arb] = mixture(by_state, choices(model, acting.behavior))
        deciding = [*by_state, *_passed_but_deciding(acting, explores=given.get("epsilon") != 0)]
        self.is_fixed = follows or given.get("epsilon") == 1 or all(len(self.available[s]) == 1 for s in deciding)
        require(self.is_fixed or given.get("epsilon") != 0, "the learner does not explore")
        self.next_states = sorted({s for pair in self.weights for s in model.moves[pair] if model.discount})
        self.choices = [pair for state in self.next_states for pair in self.available[state]]
        self.width = model.n_features * (1 if model.of_actions else model.n_actions)

    def features(self, pair: int) -> Row:
        model, (state, action) = self.model, divmod(pair, self.model.n_actions)
        if model.of_actions:
            return model.features[pair]
        return {action * model.n_features + column: x for column, x in model.features[state].items()}

    @property
    def modulus(self) -> Any:
        """Of γV in the sup norm. No slope of the Boltzmann backup is below −1/e², and one at least is positive."""
        rivals = max((len(self.available[state]) - 1 for state in self.next_states), default=0)
        return self.model.discount * (1 + 2 * rivals * arb(-2).exp() if self.backup == "boltzmann" and rivals else 1)
