"""RF-Q-learning and RF-SARSA: what a user asks of an agent, and how it is saved."""

import copy
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any, ClassVar, Self

import numpy as np

from grl_impl.agents.loop import TrainingLoop
from grl_impl.agents.replay import Transitions
from grl_impl.agents.saving import damaged, flatten, part, read_save, write_save
from grl_impl.agents.settings import LITERAL
from grl_impl.agents.world import Episode, World
from grl_impl.kernels.foreign import KernelLike
from grl_impl.kernels.inputs import as_count
from grl_impl.numerics.matrices import Array
from grl_impl.problems.environment_trials import declared_time_limit
from grl_impl.system.files import FileName
from grl_spec.errors import InputError

SAMPLED_STATES = 8
LONGEST_EVALUATION = 10_000  # steps of an episode, where the environment sets no limit


class Agent(TrainingLoop):
    """`env` is a Gymnasium environment or its id. The keywords are the fields of `Settings`."""

    @classmethod
    def literal(cls, env: Any, seed: int = 0, **settings: Any) -> Self:
        """The published algorithm, which can diverge. Keywords switch safeguards on."""
        return cls(env, seed, **{**LITERAL, **settings})

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.num_timesteps:,} steps, {len(self.field)} particles>"

    @property
    def env(self) -> Any:
        return self.world.env

    @property
    def baseline(self) -> float:
        """The field's prior mean."""
        return self.critic.baseline

    @property
    def candidates(self) -> Array:
        """The actions that a backup compares, in the field's coordinates."""
        return self.world.actions.candidates

    @property
    def transitions(self) -> Transitions:
        """A copy of those remembered, oldest first, in the field's coordinates."""
        return self._replay.latest(len(self._replay))

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, None]:
        """The action for one observation or a batch, and None, as in Stable-Baselines3. Training is not affected."""
        if self.world.observations.is_batch(observation):
            return np.array([self.predict(each, deterministic=deterministic)[0] for each in observation]), None
        point = self.world.observations.read(observation, "observation")
        action = self._policy.greedy(point) if deterministic else self._policy.sample(point, self._predict_rng)
        return self.world.actions.for_environment(action), None

    def q_values(self, observation: Any) -> Array:
        """Q for each of the `candidates`."""
        return np.asarray(self.critic.values(self.world.observations.read(observation, "observation")[None])[0])

    def evaluate(self, episodes: int = 50, seed: int = 0, env: Any = None) -> Array:
        """The returns of greedy episodes, in `env` or a copy of the agent's own."""
        world, first = World(self._copy_of_env() if env is None else env), as_count("seed", seed, least=0)
        if world.signature != self.world.signature:
            raise InputError("env has other spaces than the agent's own environment")
        if world.env.unwrapped is self.env.unwrapped:
            self._running = None  # the episode under way is about to be reset
        return np.array([self._greedy_return(world, first + index) for index in range(as_count("episodes", episodes))])

    def save(self, path: FileName) -> None:
        header = {
            "agent": type(self).__name__,
            "settings": self.settings.as_json(),
            "spaces": self.world.signature,
            "generators": [rng.bit_generator.state for rng in (self._rng, self._predict_rng)],
            "schedule": [self._next_refit, self._next_ard],
            "level": [self.critic.baseline, self.critic.scale],
            "diverged": self.diverged,
            "history": [astuple(episode) for episode in self.history],
        }
        if not isinstance(self.settings.kernel, str):
            header["own_kernel"] = self._kernel_sample().tolist()
        parts = {"geometry": self._geometry.state(), "replay": self._replay.state(), "critic": self.critic.state()}
        write_save(path, header, flatten({**parts, "scout": self._scout.state()}))

    @classmethod
    def load(cls, path: FileName, env: Any, kernel: KernelLike | None = None) -> Self:
        """A saved agent, in `env`. It starts a new episode. A `kernel` of your own is code, so pass it again."""
        (header, arrays), world = read_save(path), World(env)
        if header.get("agent") != cls.__name__:
            raise InputError(f"{path} holds an {header.get('agent')}, not an {cls.__name__}")
        if header.get("spaces") != world.signature:
            raise InputError(f"{path} was trained in an environment with other spaces")
        if ("own_kernel" in header) != (kernel is not None):
            needs = (
                "a kernel of your own; pass it as `kernel`" if kernel is None else "its own kernel, and takes no other"
            )
            raise InputError(f"{path} was trained with {needs}")
        try:
            agent = cls(world.env, **header["settings"] | ({} if kernel is None else {"kernel": kernel}))
            agent._restore(header, arrays)
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            raise damaged(path, error) from None
        if kernel is not None and not np.allclose(agent._kernel_sample(), header["own_kernel"], rtol=1e-6, atol=0):
            raise InputError(f"{path} was trained with another kernel: {header['settings']['kernel']}")
        return agent

    def _kernel_sample(self) -> Array:
        """Enough to tell one kernel from another."""
        states = self._replay.stored.states[:SAMPLED_STATES]
        return self._geometry.state_kernel(states).ravel()

    def _restore(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        self._rng.bit_generator.state, self._predict_rng.bit_generator.state = header["generators"]
        self._next_refit, self._next_ard = map(int, header["schedule"])
        self.critic.baseline, self.critic.scale = map(float, header["level"])
        self.diverged, self.history = bool(header["diverged"]), [Episode(*row) for row in header["history"]]
        self._geometry.restore(part(arrays, "geometry"))
        self._replay.restore(part(arrays, "replay"))
        self.critic.restore(part(arrays, "critic"))
        self._scout.restore(part(arrays, "scout"))
        self.critic.values(np.zeros((1, self.world.observations.size)))  # fails now if the shapes do not fit

    def _copy_of_env(self) -> Any:
        try:
            return copy.deepcopy(self.env)
        except TypeError as error:
            raise InputError(f"the environment cannot be copied ({error}); pass one as `env`") from None

    def _greedy_return(self, world: World, seed: int) -> float:
        state, total = world.reset(seed), 0.0
        for number in range(declared_time_limit(world.env) or LONGEST_EVALUATION):
            state, reward, terminated, truncated = world.step(self._policy.greedy(state), number + 1)
            total += reward
            if terminated or truncated:
                break
        return total


class RFQ(Agent):
    """RF-Q-learning: it bootstraps from the best action."""

    batch_defaults: ClassVar[Mapping[str, Any]] = {**Agent.batch_defaults, "lam": 0.85, "lam_delay": 5000, "sweeps": 20}


class RFSarsa(Agent):
    """RF-SARSA: it bootstraps from an action of its behaviour. Its memory is short, so as to stay near that policy."""

    defaults: ClassVar[Mapping[str, Any]] = {"backup": "sarsa", "capacity": 5000}
    # It explores more, or its memory would hold no failure to learn from. That adds noise, so it smooths more.
    batch_defaults: ClassVar[Mapping[str, Any]] = {**Agent.batch_defaults, "noise": 0.05, "epsilon": 0.25}
