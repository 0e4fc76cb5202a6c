"""The training loop of every agent, whose parts the settings choose."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np

from grl_impl.agents.batch import BatchCritic
from grl_impl.agents.geometry import ARD_SAMPLES, Geometry
from grl_impl.agents.online import OnlineCritic
from grl_impl.agents.policy import Policy
from grl_impl.agents.replay import Replay
from grl_impl.agents.scout import Scout
from grl_impl.agents.settings import Settings
from grl_impl.agents.targets import Diverged
from grl_impl.agents.world import Episode, Running, World
from grl_impl.fields.base import BaseField
from grl_impl.kernels.inputs import as_count
from grl_impl.numerics.matrices import Array
from grl_impl.system.progress import progress_bars, task
from grl_spec.errors import InputError

Callback = Callable[[Any], bool | None]
REFIT_SHARE = 20  # a refit costs in proportion to the memory, so it waits for this fraction of it to be new


class TrainingLoop:
    """Acts, remembers, and refits when it is due."""

    defaults: ClassVar[Mapping[str, Any]] = {}
    batch_defaults: ClassVar[Mapping[str, Any]] = {"refit_period": 80, "step_size": 0.4, "lam": 0.7}
    geometry_kind: ClassVar[type[Geometry]] = Geometry

    def __init__(self, env: Any, seed: int | None = 0, **settings: Any) -> None:
        if isinstance(seed, gymnasium.Env):
            raise InputError("the environment comes first: the field is the policy, so there is none to name")
        tuned = self.batch_defaults if settings.get("update", "batch") == "batch" else {}
        self.settings = chosen = Settings.of({**self.defaults, **tuned, **settings})
        self.world = world = World(env)
        entropy = None if seed is None else as_count("seed", seed, least=0)
        self._rng, self._predict_rng = np.random.default_rng(entropy).spawn(2)
        self._geometry = self.geometry_kind(chosen, world.observations.size, world.actions)
        action_size = world.actions.candidates.shape[1]
        self._replay = Replay(chosen.capacity, world.observations.size, action_size, chosen.discount)
        form = BatchCritic if chosen.update == "batch" else OnlineCritic
        self.critic = form(chosen, self._geometry, self._replay, self._rng)
        self._scout = Scout(self._geometry, self._replay, self._rng, active=chosen.exploration == "persistent")
        self._policy = Policy(self.critic, self._scout, world.actions)
        self._redraws = (chosen.update, chosen.backup, chosen.exploration) == ("batch", "sarsa", "persistent")
        self._running: Running | None = None
        self._next_refit, self._next_ard = chosen.refit_period, chosen.ard_period
        self.history: list[Episode] = []
        self.diverged = False  # only possible without `clip`; learning then stops

    @property
    def num_timesteps(self) -> int:
        return self._replay.count

    @property
    def between_episodes(self) -> bool:
        """Whether a save made now resumes exactly."""
        return self._running is None

    @property
    def field(self) -> BaseField:
        """Q − `baseline`, on points (state, action). With `double`, the first of the two fields."""
        return self.critic.fields[0]

    def learn(
        self, total_timesteps: int, callback: Callback | Sequence[Callback] | None = None, progress_bar: bool = False
    ) -> Self:
        """Take this many more steps. Each callback gets the agent after every step, and stops it by returning False."""
        steps = as_count("total_timesteps", total_timesteps, least=0)
        callbacks = list(callback) if isinstance(callback, Sequence) else [] if callback is None else [callback]
        if not all(map(callable, callbacks)):
            raise InputError("callback must be a function of the agent, or a list of them")
        with progress_bars() if progress_bar else nullcontext(), task("Learning") as report:
            for done in range(steps):
                if self.diverged:
                    break
                self._step_safely()
                report(done / steps)
                if False in [each(self) for each in callbacks]:
                    break
        return self

    def _step_safely(self) -> None:
        """After any error the episode is abandoned. What was learned stays, and `learn` may be called again."""
        running, self._running = self._running or self._begin(), None
        try:
            self._running = self._step(running)
        except Diverged:
            self.diverged = True

    def _begin(self) -> Running:
        self._policy.end_episode()
        state = self.world.reset(int(self._rng.integers(2**31)))  # so the environment's generator needs no saving
        action = self._policy.explore(state, self._rng)
        return Running(state, action, self._value(state, action))

    def _step(self, now: Running) -> Running | None:
        state, reward, terminated, truncated = self.world.step(now.action, self.num_timesteps + 1)
        # SARSA must choose before it learns, even where the episode is cut short. Q-learning chooses after.
        chosen = self._policy.explore(state, self._rng) if self.settings.backup == "sarsa" else None
        self._replay.add(now.state, now.action, reward, state, 0 * now.action if chosen is None else chosen, terminated)
        self.critic.observe()
        if self.num_timesteps >= self._next_refit:
            self._refit()
        now.discounted += self.settings.discount**now.length * reward
        now.length, now.total_reward, now.state = now.length + 1, now.total_reward + reward, state
        if terminated or truncated:
            self._finish(now, terminated)
            return None
        now.action = self._policy.explore(state, self._rng) if chosen is None else chosen
        return now

    def _refit(self) -> None:
        states = self._replay.stored.states
        self._next_refit = self.num_timesteps + max(self.settings.refit_period, len(states) // REFIT_SHARE)
        self._geometry.measure(states)
        if self.settings.ard_period and self.num_timesteps >= self._next_ard:
            self._next_ard = self.num_timesteps + self.settings.ard_period
            self._learn_kernel()
        if self._redraws and len(self.field):
            # Or SARSA would value the policies of the past, and improve on them only as fast as it forgets.
            self._replay.stored.next_actions[:] = self._policy.redraw(self._replay.stored.next_states, self._rng)
        self.critic.refit()
        self._scout.refit()

    def _learn_kernel(self) -> None:
        sample = self._replay.stored[self._rng.permutation(len(self._replay))[:ARD_SAMPLES]]
        self._geometry.tune(sample.states, self.critic.at(sample.points))

    def _finish(self, now: Running, terminated: bool) -> None:
        self.critic.end_episode()
        rest = 0.0 if terminated else self._value(now.state, self._policy.greedy(now.state))
        excess = now.predicted - now.discounted - self.settings.discount**now.length * rest
        field = self.field
        self.history.append(
            Episode(self.num_timesteps, now.length, now.total_reward, excess, field.rkhs_norm(), len(field))
        )

    def _value(self, state: Array, action: Array) -> float:
        return float(self.critic.at(np.append(state, action)[None])[0])
