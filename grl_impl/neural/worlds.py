"""Where a DQN's transitions come from: a Problem, or a Gymnasium environment."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from grl_impl.kernels.inputs import as_number, as_numbers
from grl_impl.learners.sampling import ENDED, outcomes_of
from grl_impl.numerics.matrices import Array, Mask, densified
from grl_impl.problems.problem import Problem
from grl_spec.errors import InputError

MOST_ENTRIES = 20_000_000  # of the features, as a dense table


class View(NamedTuple):
    """A state as the learner sees it. `inputs` is [feature], or [action][feature]."""

    inputs: Array
    available: Mask
    behavior: Array | None = None


class World(Protocol):
    def reset(self) -> View: ...

    def step(self, action: int) -> tuple[View, float, bool, bool]:
        """The next state, the reward, and whether the episode terminated or was cut."""


class ProblemWorld:
    """With `state_weights`, each step draws its state afresh, as in `simulate`."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        features, origin = problem.required_features(), problem.state_weights or problem.start
        if origin is None and problem.n_states > 1 and (problem.time_limit or problem.dynamics.can_end.any()):
            raise InputError("episodes end, so a run needs to know where they begin: give 'start'")
        if np.prod(features.numbers.shape) > MOST_ENTRIES:
            raise InputError(f"the features have more than {MOST_ENTRIES:,} entries")
        shape = problem.dynamics.available.shape if features.of_actions else (problem.n_states,)
        self.inputs = densified(features.numbers.floats).reshape(*shape, -1).astype(np.float32)
        self._problem, self._rng, self._outcomes = problem, rng, outcomes_of(problem.dynamics)
        self._starts = origin.probabilities[0] if origin else np.ones(problem.n_states)
        self._limit = 1 if problem.state_weights else problem.time_limit
        self._state = self._age = 0

    def reset(self) -> View:
        self._state, self._age = drawn(self._starts, self._rng), 0
        return self._view()

    def step(self, action: int) -> tuple[View, float, bool, bool]:
        outcomes, pair = self._outcomes, self._state * self._problem.n_actions + action
        first, stop = np.searchsorted(outcomes.pairs, [pair, pair + 1])
        item = first + drawn(outcomes.chances[first:stop], self._rng)
        ended = bool(outcomes.next_states[item] == ENDED)
        self._state, self._age = self._state if ended else int(outcomes.next_states[item]), self._age + 1
        return self._view(), float(outcomes.rewards[item]), ended, self._age == self._limit

    def _view(self) -> View:
        problem, state = self._problem, self._state
        behavior = problem.behavior.probabilities[state] if problem.behavior else None
        return View(self.inputs[state], problem.dynamics.available[state], behavior)


class GymWorld:
    """Observations are flattened, so a discrete one is one-hot."""

    def __init__(self, env: Any, seed: int) -> None:
        from gymnasium import spaces

        if not isinstance(getattr(env, "action_space", None), spaces.Discrete):
            raise InputError(f"train_dqn takes a Problem, or an environment with Discrete actions, not {env!r:.60}")
        if not env.observation_space.is_np_flattenable:
            raise InputError(f"the observation space {env.observation_space} cannot be flattened to one vector")
        self._env, self._flatten = env, spaces.flatten
        self._seed: int | None = seed

    def reset(self) -> View:
        observation, self._seed = self._env.reset(seed=self._seed)[0], None
        return self._view(observation)

    def step(self, action: int) -> tuple[View, float, bool, bool]:
        observation, reward, terminated, truncated, _ = self._env.step(int(self._env.action_space.start + action))
        return self._view(observation), as_number("the environment's reward", reward), bool(terminated), bool(truncated)

    def _view(self, observation: Any) -> View:
        flat = self._flatten(self._env.observation_space, observation)
        inputs = as_numbers("the environment's observation", flat).astype(np.float32)
        return View(inputs, np.ones(self._env.action_space.n, bool))


def drawn(weights: Array, rng: np.random.Generator) -> int:
    totals = np.cumsum(weights)
    return int(np.searchsorted(totals, (1 - rng.random()) * totals[-1]))
