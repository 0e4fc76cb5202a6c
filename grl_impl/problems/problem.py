"""The question that a user asks: an MDP, features, two policies, and how often each state is updated."""

import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from os import PathLike
from typing import Any, Self

import numpy as np

from grl_impl.numerics.matrices import Array, Mask
from grl_impl.numerics.rationals import Numbers
from grl_impl.problems.arrays import Written, expect_shape, read_numbers
from grl_impl.problems.distributions import Distributions
from grl_impl.problems.dynamics import Dynamics, from_arrays
from grl_impl.problems.features import Features, read_coordinates, read_features
from grl_impl.problems.json_file import write_json
from grl_impl.problems.keys import HOW_TO_GIVE, MODEL_KEYS, missing, refuse_unknown
from grl_impl.problems.outcomes import TransitionColumns, from_columns
from grl_impl.problems.policies import Task, read_policy, read_start, read_state_vector, uniform
from grl_impl.problems.recipes import unit_number, whole_number
from grl_impl.problems.transition_list import is_transition_list, read_transition_list
from grl_spec.errors import InputError, unknown_name


@dataclass(frozen=True)
class Interpreted:
    """An array of `transitions`, with what a reader took it and its neighbours to mean. The report repeats that."""

    transitions: Any
    assumptions: tuple[str, ...]


class Problem:
    """Takes the keys of the problem file, which `docs/problems.md` describes, and checks them.

    Tables may be nested lists, NumPy arrays or SciPy sparse matrices, and are copied. A float means its
    shortest decimal, and `Fraction(1, 7)` or "1/7" is exact. A problem never changes: see `replace`.
    """

    def __init__(self, /, **keys: Any) -> None:
        refuse_unknown(keys)
        given = {key: value for key, value in keys.items() if value is not None}
        self.dynamics, defaults = _read_model(**{key: given.pop(key) for key in MODEL_KEYS if key in given})
        self._configure(defaults | given)

    def replace(self, /, **changes: Any) -> Self:
        """The same MDP with other settings. Named policies and features are worked out again."""
        refuse_unknown(changes)
        for key in changes.keys() & set(MODEL_KEYS):
            raise InputError(f"{key} is part of the MDP itself: make a new Problem")
        changed = copy.copy(self)
        changed._configure(self._settings | changes)
        return changed

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a problem file with every number exact, so that loading it gives the same verdict."""
        from grl_impl.problems.explicit import file_document

        write_json(path, file_document(self))

    @property
    def n_states(self) -> int:
        return self.dynamics.states.count

    @property
    def n_actions(self) -> int:
        return self.dynamics.actions.count

    @property
    def n_features(self) -> int:
        return self.required_features().numbers.shape[1]

    @property
    def discount(self) -> Fraction:
        return Fraction(int(self.exact_discount.p), int(self.exact_discount.q))

    def policy(self, value: Any, place: str = "policy") -> Distributions:
        return value if isinstance(value, Distributions) else read_policy(value, place, self._task)

    def name_given_for(self, key: str) -> str | None:
        """Such as "optimal", if this key was given by name."""
        value = self._settings.get(key)
        return value if isinstance(value, str) else None

    def required_features(self) -> Features:
        if self.features is None:
            raise missing("features", self._lacking(self._settings))
        return self.features

    def required_policy(self, key: str) -> Distributions:
        policy = self.target if key == "target_policy" else self.behavior
        if policy is None:
            raise missing(key, self._lacking(self._settings))
        return policy

    def __repr__(self) -> str:
        sizes = f"{self.n_states} states, {self.n_actions} actions"
        features = "" if self.features is None else f", {self.n_features} feature{'s' * (self.n_features != 1)}"
        return f"<Problem {self.name!r}: {sizes}{features}, discount {self.discount}>"

    def _configure(self, settings: dict[str, Any]) -> None:
        given = {key: value for key, value in settings.items() if value is not None}
        if "discount" not in given:
            raise missing("discount", self._lacking(given))
        self.name = str(given.get("name", "problem"))
        self.notes = given.get("notes")
        self.exact_discount = unit_number(given["discount"], "discount")
        self._task = Task(self.dynamics, self.exact_discount)
        self.time_limit = _read_time_limit(given.get("time_limit", "none"))
        start = given.get("start")
        self.start = start if isinstance(start, Distributions) else read_start(start, self.dynamics.states)
        self.state_weights = _read_state_weights(given.get("state_weights", "behavior"), self.dynamics)
        coordinates = given.get("coordinates")
        if coordinates is not None and not isinstance(coordinates, Numbers):
            coordinates = read_coordinates(coordinates, self.dynamics)
        self.coordinates: Numbers | None = coordinates
        features = given.get("features")
        if features is not None and not isinstance(features, Features):
            features = read_features(features, self.dynamics, coordinates)
        self.features: Features | None = features
        self.target, self.behavior = (self._read_policy(given, key) for key in ("target_policy", "behavior_policy"))
        self.initial_weights = self._read_initial_weights(given.get("initial_weights"))
        self.require_coverage(None if self.state_weights is None else self.state_weights.support[0])
        # Kept as they were read, so that `replace` never sees a table that the user has changed since.
        tables = {
            "features": self.features,
            "coordinates": coordinates,
            "target_policy": self.target,
            "behavior_policy": self.behavior,
            "state_weights": self.state_weights,
            "start": self.start,
            "initial_weights": self.initial_weights,
        }
        self._settings: dict[str, Any] = given | {
            key: table for key, table in tables.items() if key in given and not isinstance(given[key], str)
        }

    def _read_policy(self, given: dict[str, Any], key: str) -> Distributions | None:
        if key in given:
            return self.policy(given[key], key)
        return None if _has_choices(self.dynamics) else uniform(self.dynamics)

    def _lacking(self, given: dict[str, Any]) -> list[str]:
        """What a verdict on state values needs, and `given` does not hold."""
        weights = given.get("state_weights", "behavior")
        needs_policy = _has_choices(self.dynamics)
        needs_behavior = needs_policy and isinstance(weights, str) and weights == "behavior"
        needed = {"target_policy": needs_policy, "behavior_policy": needs_behavior}
        return [key for key in HOW_TO_GIVE if key not in given and needed.get(key, True)]

    def _read_initial_weights(self, value: Any) -> Array | None:
        if value is None or self.features is None:
            return None
        numbers = read_numbers(value, "initial_weights")
        expect_shape(numbers, "initial_weights", {"[feature]": (self.n_features,)})
        weights: Array = numbers.floats
        return weights

    def require_coverage(self, states: Mask | None) -> None:
        """State values need the ratio π/μ in these states, or in all. Action values do not."""
        if self.target is None or self.behavior is None or (self.features and self.features.of_actions):
            return
        uncovered = self.target.support & ~self.behavior.support
        uncovered[list(self.dynamics.terminal)] = False
        if states is not None:
            uncovered &= states[:, None]
        for state, action in np.argwhere(uncovered)[:1]:
            where = f"{self.dynamics.actions.mention(action)} in {self.dynamics.states.mention(state)}"
            raise InputError(
                f"target_policy takes {where}, which behavior_policy never takes, "
                "so no importance ratio can correct for it"
            )


def _has_choices(dynamics: Dynamics) -> bool:
    available = np.delete(dynamics.available, dynamics.terminal, axis=0) if dynamics.terminal else dynamics.available
    return bool(np.count_nonzero(available) > len(available))  # each state has at least one action


def _read_model(**given: Any) -> tuple[Dynamics, dict[str, Any]]:
    """The dynamics, and the settings that come with them."""
    if "environment" in given:
        from grl_impl.problems.environment import read_environment

        _refuse_beside("environment", given, MODEL_KEYS)
        environment = read_environment(given["environment"])
        return environment.dynamics, environment.defaults
    if "transitions" not in given:
        raise InputError("the problem has neither 'transitions' nor 'environment'")
    transitions, episodic = given["transitions"], given.get("episodic", False)
    if not isinstance(episodic, bool | np.bool_):
        raise InputError(f"episodic must be true or false, not {episodic!r:.40}")
    if isinstance(transitions, Interpreted):
        dynamics, defaults = _read_model(**given | {"transitions": transitions.transitions})
        return replace(dynamics, assumptions=transitions.assumptions + dynamics.assumptions), defaults
    if isinstance(transitions, TransitionColumns):
        _refuse_beside("a table of transitions", given, ("rewards", "available", "states", "actions"))
        return from_columns(transitions, bool(episodic)), {}
    names = given.get("states"), given.get("actions")
    listed = transitions.lists if isinstance(transitions, Written) else transitions
    if is_transition_list(listed):
        _refuse_beside("a list of transitions", given, ("rewards", "available"))
        return from_columns(read_transition_list(listed, *names), bool(episodic)), {}
    return from_arrays(transitions, given.get("rewards"), given.get("available"), bool(episodic), *names), {}


def _refuse_beside(source: str, given: dict[str, Any], keys: tuple[str, ...]) -> None:
    for key in keys:
        if key in given and key != source:
            raise InputError(f"{key!r} cannot be given with {source}, which settles it already")


def _read_time_limit(value: object) -> int | None:
    return None if isinstance(value, str) and value == "none" else whole_number(value, "time_limit", 1)


def _read_state_weights(value: Any, dynamics: Dynamics) -> Distributions | None:
    if isinstance(value, Distributions):
        return value
    if isinstance(value, str):
        if value == "behavior":
            return None
        if value != "uniform":
            raise InputError(f"state_weights: {unknown_name('name', value, ['uniform', 'behavior'])}")
        numbers = Numbers(np.ones((1, dynamics.states.count)))
        numbers.floats[0, list(dynamics.terminal)] = 0
    else:
        numbers = read_state_vector(value, "state_weights", dynamics.states)
    if not numbers.floats.any():
        raise InputError("state_weights are all zero, so no state would be updated")
    return Distributions.proportional_to(numbers)


def require_problem(given: object, taker: str) -> None:
    if not isinstance(given, Problem):
        raise InputError(f"{taker} takes a Problem, from grl.load or grl.Problem, not {type(given).__name__}")
