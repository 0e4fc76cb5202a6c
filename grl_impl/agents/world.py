"""An environment whose answers are checked, and a record of its episodes."""

from dataclasses import dataclass
from typing import Any

import gymnasium

from grl_impl.agents.spaces import LARGEST, Actions, Observations
from grl_impl.kernels.inputs import as_number
from grl_impl.numerics.matrices import Array
from grl_impl.problems.environment import make_registered
from grl_spec.errors import InputError

STEP_ANSWER = ("observation", "reward", "terminated", "truncated", "info")


@dataclass(frozen=True)
class Episode:
    """A training episode, and the field at its end."""

    step: int
    length: int
    total_reward: float
    overestimation: float  # Q of its first step, less the discounted return that followed
    rkhs_norm: float
    particles: int


@dataclass
class Running:
    """An episode under way."""

    state: Array
    action: Array
    predicted: float
    length: int = 0
    total_reward: float = 0.0
    discounted: float = 0.0


class World:
    def __init__(self, env: Any) -> None:
        self.env = make_registered(env)[0] if isinstance(env, str) else env
        if not isinstance(self.env, gymnasium.Env):
            hint = "; make an instance of it" * isinstance(env, type)
            raise InputError(f"env must be one Gymnasium environment or its id, not {env!r:.60}{hint}")
        self.observations = Observations(self.env.observation_space)
        self.actions = Actions(self.env.action_space)

    @property
    def signature(self) -> list[int]:
        """What must match for a saved field to fit this environment."""
        return [self.observations.size, int(self.actions.continuous), *self.actions.candidates.shape]

    def reset(self, seed: int) -> Array:
        observation, _ = _answer(self.env.reset(seed=seed), "reset", ("observation", "info"))
        return self.observations.read(observation, "after a reset, the environment's observation")

    def step(self, action: Array, number: int) -> tuple[Array, float, bool, bool]:
        answer = self.env.step(self.actions.for_environment(action))
        observation, reward, terminated, truncated, _ = _answer(answer, "step", STEP_ANSWER)
        place = f"at step {number}, the environment's"
        state = self.observations.read(observation, f"{place} observation")
        return state, as_number(f"{place} reward", reward, -LARGEST, LARGEST), bool(terminated), bool(truncated)


def _answer(given: Any, method: str, parts: tuple[str, ...]) -> Any:
    """The older Gym returns fewer parts."""
    if not isinstance(given, tuple | list) or len(given) != len(parts):
        raise InputError(f"the environment's {method} must return ({', '.join(parts)}), as Gymnasium's does")
    return given
