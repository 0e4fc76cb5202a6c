"""The model of a Gymnasium environment that has a transition table, checked against the real thing."""

import copy
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any

import gymnasium
import numpy as np
from flint import fmpq
from gymnasium.utils import EzPickle

from grl_impl.problems.arrays import read_number
from grl_impl.problems.dynamics import Dynamics
from grl_impl.problems.environment_trials import Trial, refutes
from grl_impl.problems.names import Names
from grl_impl.problems.number_columns import column_of_values
from grl_impl.problems.outcomes import ENDS, TransitionColumns, from_columns
from grl_spec.errors import InputError, unknown_name

SIMPLE_DENOMINATOR = 10_000


@dataclass(frozen=True)
class Environment:
    """The dynamics, and the values that the environment supplies for other keys of a problem."""

    dynamics: Dynamics
    defaults: dict[str, Any]


def read_environment(source: Any) -> Environment:
    """`source` is an environment, a registered id, or {"id": ..., "arguments": {...}}."""
    is_live = isinstance(source, gymnasium.Env)
    env, name = _copy_of(source) if is_live else make_registered(source)
    with env:
        dynamics = from_columns(_columns(_table(env, name), env, name), episodic=False)
        trial = Trial(env, name)
        start, start_note = _start(env.unwrapped, trial.starts)
        defaults = {
            "name": name,
            "start": start,
            "time_limit": trial.time_limit,
            "coordinates": _coordinates(env.unwrapped, dynamics.states.count),
        }
    note = f"the model is the environment's table, which {trial.steps} real steps agreed with"
    notes = (note, *start_note, *dynamics.assumptions)
    return Environment(replace(dynamics, assumptions=notes), defaults)


def _copy_of(env: Any) -> tuple[Any, str]:
    """The trial steps and reseeds an environment, so it gets a copy, which draws nothing. Also its name."""
    core = env.unwrapped
    name = str(env.spec.id if env.spec else type(core).__name__)
    _table(env, name)
    copies: dict[int, Any] = {}
    try:
        if isinstance(core, EzPickle):  # its own copy is built anew from its arguments, without any later edit
            twin = copies[id(core)] = copy.deepcopy(core)
            edited = {key: value for key, value in vars(core).items() if _can_copy(value)}
            vars(twin).update(copy.deepcopy(edited, copies))
        env = copy.deepcopy(env, copies)
    except TypeError as error:
        raise InputError(f"{name} cannot be copied ({error}), and its table is checked on a copy") from None
    if env.render_mode == "human":
        env.unwrapped.render_mode = None
    return env, name


def _can_copy(value: Any) -> bool:
    try:
        copy.deepcopy(value)
    except TypeError:
        return False
    return True


def make_registered(source: Any) -> tuple[Any, str]:
    if isinstance(source, gymnasium.vector.VectorEnv):
        raise InputError("this is a vector of environments; give one of them, or its id")
    source = {"id": source} if isinstance(source, str) else source
    if not isinstance(source, Mapping) or not isinstance(source.get("id"), str):
        raise InputError('environment must be {"id": "FrozenLake-v1", "arguments": {...}}')
    for key in source.keys() - {"id", "arguments"}:
        raise InputError(f"environment: {unknown_name('key', key, ['id', 'arguments'])}")
    name, arguments = source["id"], source.get("arguments", {})
    # Only a registered id: `gymnasium.make` would import the module named in "module:Id".
    if name not in gymnasium.registry:
        raise unknown_name("Gymnasium id", name, gymnasium.registry)
    if not isinstance(arguments, Mapping) or "render_mode" in arguments:
        raise InputError("environment.arguments must be an object, and cannot set render_mode")
    try:
        env = gymnasium.make(name, **{"disable_env_checker": True, **arguments})
    except Exception as error:  # an environment may raise anything for a bad argument
        cause = str(error).partition(" was raised from")[0]
        raise InputError(f"{name} could not be made: {type(error).__name__}: {cause}") from error
    settings = ", ".join(f"{key}={value}" for key, value in arguments.items() if len(str(value)) < 30)
    return env, f"{name} ({settings})" if settings else name


def _table(env: Any, name: str) -> Any:
    spaces = env.observation_space, env.action_space
    discrete = all(isinstance(space, gymnasium.spaces.Discrete) and space.start == 0 for space in spaces)
    if not (discrete and hasattr(env.unwrapped, "P")):
        raise InputError(f"{name} has no transition table: it needs Discrete spaces from 0, and `unwrapped.P`")
    return env.unwrapped.P


def _float(number: Any) -> float:
    """A narrow float means its own shortest decimal."""
    return float(str(number) if isinstance(number, np.floating) else number)


def _chances(numbers: Sequence[Any]) -> list[float]:
    """Narrow floats stay as they are if they sum to 1 only so, as exact ones such as 1/4096 do."""
    decimals, stored = list(map(_float, numbers)), list(map(float, numbers))
    return stored if sum(stored) == 1 and not math.isclose(sum(decimals), 1, rel_tol=1e-14) else decimals


@cache
def _intended(probability: float) -> fmpq:
    """The simple fraction that a computed probability stands for: 0.33333333333333337 is 1/3."""
    as_decimal = read_number(probability, "a probability in the table")
    if as_decimal < 0:
        raise InputError(f"a probability in the table is {probability}, but must not be negative")
    simple = Fraction(probability).limit_denominator(SIMPLE_DENOMINATOR)
    return fmpq(*simple.as_integer_ratio()) if math.isclose(simple, probability, rel_tol=1e-14) else as_decimal


def _columns(table: Any, env: Any, name: str) -> TransitionColumns:
    states, actions = Names("state", int(env.observation_space.n)), Names("action", int(env.action_space.n))
    positions, chances, rewards = [], [], []
    for state, action in np.ndindex(states.count, actions.count):
        place = f"{name}: P[{state}][{action}]"
        try:
            listed = [(after, _float(r), bool(end)) for _, after, r, end in table[state][action]]
            probabilities = _chances([p for p, *_ in table[state][action]])
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{place} must list (probability, next state, reward, terminated)") from error
        for probability, (after, reward, terminated) in zip(probabilities, listed, strict=True):
            positions.append((state, action, ENDS if terminated else states.index(after, place)))
            chances.append(_intended(probability))
            rewards.append(reward)

    def place_of(row: int) -> str:
        return "{}: P[{}][{}]".format(name, *positions[row][:2])

    sources, choices, successors = np.array(positions, np.intp).reshape(-1, 3).T
    numbers = column_of_values(chances, place_of), column_of_values(rewards, place_of)
    return TransitionColumns(states, actions, sources, choices, successors, *numbers, place_of)


def _start(core: Any, seen: Counter[int]) -> tuple[Any, tuple[str, ...]]:
    """The start distribution if it can be known, and what that assumes."""
    declared = getattr(core, "initial_state_distrib", None)
    chances = [] if declared is None else _chances(declared)
    if not refutes(seen, dict(enumerate(chances))):
        return list(map(_intended, chances)), ()
    if len(seen) > 1:
        return None, ()
    ((state, resets),) = seen.items()
    return state, (f"all of {resets} resets gave state {state}, so it is the environment's start",)


def _coordinates(core: Any, n_states: int) -> Any:
    """Where each state lies, if the environment says so in one of the ways that Gymnasium's own do."""
    if hasattr(core, "decode"):
        return [list(core.decode(state)) for state in range(n_states)]
    shape = (core.nrow, core.ncol) if hasattr(core, "ncol") else getattr(core, "shape", None)
    if isinstance(shape, tuple) and math.prod(shape) == n_states:
        return np.column_stack(np.unravel_index(np.arange(n_states), shape))
    return None
