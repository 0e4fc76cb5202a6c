"""Writes the log of a Gymnasium environment under a behaviour policy."""

import math
import tempfile
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice, repeat
from operator import add, itemgetter
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import polars as pl
from gymnasium import spaces

from grl_impl.logs.functions import Gaussian, chances_from, policy_from
from grl_impl.logs.legend import blank_problem, needs_model
from grl_impl.numerics.matrices import Array
from grl_impl.problems.environment import make_registered
from grl_impl.problems.names import Names
from grl_impl.problems.problem import Problem
from grl_impl.problems.recipes import whole_number
from grl_impl.problems.sheets import MOST_COLUMNS, write_sheet
from grl_impl.problems.sources import names_a_file, table_in
from grl_impl.system.files import FileName, writable
from grl_impl.system.progress import tracked
from grl_spec.errors import InputError

CHUNK_CELLS = 2**19
STATES_REMEMBERED = 4096
SUFFIXES = (".csv", ".tsv", ".parquet", ".pq")

Numbers = tuple[float, ...]
# From an observation's numbers to the action that is logged, and its probability or density.
Actor = Callable[[Numbers], tuple[Any, float]]


@dataclass(frozen=True)
class Recording:
    rows: int
    terminated: int
    truncated: int


def record(
    env: Any, path: FileName, steps: int, *, behavior_policy: Any = "uniform", discount: Any = None, seed: int = 0
) -> Recording:
    """Writes `steps` rows to a .csv, .tsv or .parquet file, whole or not at all. No row is spent on a reset.

    `env` is an environment or a registered id. `behavior_policy` is a name, a table with one row a state, or a function
    as `analyze_log` takes. `discount` is needed only by the policies that are made from optimal values.
    """
    steps, seed = whole_number(steps, "steps", 1, 10**12), whole_number(seed, "seed", 0, 2**63)
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a log is written to a .csv, .tsv or .parquet file")
    writable(path)
    if isinstance(env, gymnasium.vector.VectorEnv):
        raise InputError("record takes a single environment, and not a vector of them")
    is_live = isinstance(env, gymnasium.Env)
    with nullcontext(env) if is_live else make_registered(env)[0] as made, tempfile.TemporaryDirectory() as folder:
        observed = _Flat.of(made.observation_space)
        # A stream apart from the environment's, which Gymnasium seeds with `seed` alone.
        actor = _actor(made, observed, behavior_policy, discount, np.random.default_rng([seed, 1]))
        rows, size = _rows(made, observed, actor, seed), max(CHUNK_CELLS // (2 * observed.width + 8), 1)
        chunks = [Path(folder, str(start)) for start in range(0, steps, size)]
        for chunk in tracked(chunks, "Recording"):
            _frame(list(islice(rows, min(size, steps - int(chunk.name)))), observed).write_ipc(chunk)
        log = pl.scan_ipc(chunks, glob=False)
        write_sheet(path, log)
        return Recording(steps, *log.select(pl.col("terminated", "truncated").sum()).collect().row(0))


@dataclass(frozen=True)
class _Flat:
    """An observation as a vector, in which a discrete part is one number, counted from 0.

    `sizes` are how many values each number takes, if all are discrete and one integer can stand for them together.
    """

    space: spaces.Space[Any]
    width: int
    sizes: tuple[int, ...] | None

    @classmethod
    def of(cls, space: spaces.Space[Any]) -> "_Flat":
        sizes = _sizes(space)
        if 2 * len(sizes) + 8 > MOST_COLUMNS:
            raise InputError(f"an observation has {len(sizes):,} numbers, and a log at most {MOST_COLUMNS:,} columns")
        return cls(space, len(sizes), tuple(sizes) if 0 < math.prod(sizes) < 2**62 and len(sizes) < 64 else None)

    def ids(self, numbers: Array) -> Array:
        assert self.sizes is not None
        return np.asarray(np.ravel_multi_index(tuple(numbers.T.astype(np.int64)), self.sizes))

    def columns(self, name: str, numbers: Array) -> dict[str, Array]:
        parts = {f"{name}_{axis}": column for axis, column in enumerate(numbers.T)}
        if self.sizes is None:
            return parts
        return {name: self.ids(numbers)} | {key: part.astype(np.int64) for key, part in parts.items() if self.width > 1}


def _parts(space: Any) -> Iterator[tuple[Any, spaces.Space[Any]]]:
    return iter(space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces))


def _sizes(space: spaces.Space[Any]) -> list[int]:
    """Zero for a continuous number."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return [size for _, part in _parts(space) for size in _sizes(part)]
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return list(map(int, np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)))
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return [0 if isinstance(space, spaces.Box) else 2] * math.prod(space.shape)
    raise InputError(f"a log has columns of numbers, which a {type(space).__name__} space does not give")


def _reader(space: spaces.Space[Any]) -> Callable[[Any], Numbers]:
    """From an observation to its numbers. The space is looked at once, and not at each step."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        readers = [(key, _reader(part)) for key, part in _parts(space)]
        return lambda value: tuple(number for key, read in readers for number in read(value[key]))
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        return lambda value: (int(value) - first,)
    start = getattr(space, "start", 0)
    return lambda value: tuple(np.subtract(value, start).ravel().tolist())


def _rows(env: Any, observed: _Flat, actor: Actor, seed: int) -> Iterator[tuple[Any, ...]]:
    numbers, as_action = _reader(observed.space), _action_maker(env.action_space)
    now = numbers(env.reset(seed=seed)[0])
    while True:
        action, chance = actor(now)
        observation, reward, terminated, truncated, _ = env.step(as_action(action))
        later = numbers(observation)
        yield now, action, float(reward), bool(terminated), bool(truncated), chance, later
        now = numbers(env.reset()[0]) if terminated or truncated else later


def _action_maker(space: Any) -> Callable[[Any], Any]:
    """From the logged action to the environment's. A continuous one is logged unclipped, as its density is."""
    if isinstance(space, spaces.Discrete):
        return partial(add, int(space.start))
    if isinstance(space, spaces.Box):
        return lambda action: np.clip(action.reshape(space.shape), space.low, space.high).astype(space.dtype)
    sizes, start = _sizes(space), getattr(space, "start", 0)
    return lambda action: (np.reshape(np.unravel_index(action, sizes), space.shape) + start).astype(space.dtype)


def _frame(rows: list[tuple[Any, ...]], observed: _Flat) -> pl.DataFrame:
    seen, *logged, reached = (list(map(itemgetter(column), rows)) for column in range(len(rows[0])))
    now, later = (np.fromiter(chain.from_iterable(each), float).reshape(len(rows), -1) for each in (seen, reached))
    actions, rewards, terminated, truncated, chances = map(np.array, logged)
    taken = (
        {"action": actions} if actions.ndim == 1 else {f"action_{axis}": part for axis, part in enumerate(actions.T)}
    )
    before = observed.columns("state", now) | taken | {"reward": rewards} | observed.columns("next_state", later)
    return pl.DataFrame(before | {"terminated": terminated, "truncated": truncated, "behavior_prob": chances})


def _actor(env: Any, observed: _Flat, policy: Any, discount: Any, random: np.random.Generator) -> Actor:
    space = env.action_space

    def argument(now: Numbers) -> Array:
        """As `analyze_log` will give it."""
        rows = np.array([now], float)
        return observed.ids(rows) if observed.sizes and observed.width == 1 else rows

    if isinstance(space, spaces.Box):
        return _continuous_actor(space, policy, argument, random)
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        raise InputError(f"record takes discrete actions or a Box of them, and not a {type(space).__name__} space")
    count = math.prod(_sizes(space))
    table = None if callable(policy) else _table(env, observed, count, policy, discount)

    def choices(now: Numbers) -> tuple[list[float], list[float]]:
        """The actions' chances, and their running totals."""
        if table is None:
            chances = chances_from(policy, argument(now), "behavior_policy")[0]
        else:
            chances = table[observed.ids(np.array(now)) if now else 0]
        if len(chances) != count:
            raise InputError(f"behavior_policy gives {len(chances)} probabilities, and there are {count} actions")
        return chances.tolist(), chances.cumsum().tolist()

    choices_at = choices if table is None else lru_cache(STATES_REMEMBERED)(choices)
    uniforms = chain.from_iterable(random.random(1024).tolist() for _ in repeat(None))
    is_same_everywhere = table is not None and len(table) == 1

    def act(now: Numbers) -> tuple[int, float]:
        chances, totals = choices_at(() if is_same_everywhere else now)
        action = bisect(totals, next(uniforms) * totals[-1])
        return action, chances[action]

    return act


def _table(env: Any, observed: _Flat, n_actions: int, policy: Any, discount: Any) -> Array:
    """[state][action], or one row for all states."""
    if needs_model(policy):
        return Problem(environment=env, discount=discount).policy(policy, "behavior_policy").probabilities
    is_name = isinstance(policy, str) and not names_a_file(policy)
    if not is_name and observed.sizes is None:
        raise InputError("behavior_policy cannot be a table, since the observations are continuous: give a function")
    states = Names("state", 1 if is_name else math.prod(observed.sizes or ()))
    frame = blank_problem(states, Names("action", n_actions))
    table = table_in(Path(policy), "behavior_policy", frame) if names_a_file(policy) else policy
    return frame.policy(table, "behavior_policy").probabilities


def _continuous_actor(
    space: spaces.Box, policy: Any, argument: Callable[[Numbers], Array], random: np.random.Generator
) -> Actor:
    low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
    if isinstance(policy, str) and policy == "uniform" and space.is_bounded() and (high > low).all():
        density = float(1 / np.prod(high - low))
        return lambda now: (random.uniform(low, high), density)

    def act(now: Numbers) -> tuple[Array, float]:
        gaussian = policy_from(policy, argument(now), "behavior_policy") if callable(policy) else None
        if not isinstance(gaussian, Gaussian) or gaussian.mean.shape[1] != len(low):
            raise InputError(
                "with continuous actions, behavior_policy is 'uniform', if they are bounded, "
                f"or a function that gives the means and standard deviations of their {len(low)} axes"
            )
        action = random.normal(gaussian.mean, gaussian.deviation)
        return action[0], float(gaussian.density(action)[0])

    return act
