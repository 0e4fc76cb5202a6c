"""What running an environment shows: whether it follows its table, where it starts, and when it is cut short."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from grl_spec.errors import InputError

STEPS_PER_PAIR = 8
FEWEST_STEPS, MOST_STEPS = 1000, 30_000
TRIAL_RESETS = 200
FALSE_ALARM = 1e-9  # the most chance that the draws of a true table are taken to refute it
KEEP_THE_MODEL = wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker


def declared_time_limit(env: Any) -> int | None:
    """Not `spec.max_episode_steps`: only a registered environment has that, and it tells of the outermost limit."""
    limits = (layer._max_episode_steps for layer in _wrappers(env) if isinstance(layer, wrappers.TimeLimit))
    return min(limits, default=None)


def _wrappers(env: Any) -> Iterator[Any]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


class Trial:
    """Runs an environment whose table is `unwrapped.P`, and refuses it if the two disagree."""

    def __init__(self, env: Any, name: str) -> None:
        self._env, self._table, self._name = env, env.unwrapped.P, name
        self._shape = int(env.observation_space.n), int(env.action_space.n)
        self._successors: defaultdict[tuple[int, int], Counter[Any]] = defaultdict(Counter)
        self.steps = 0
        self.time_limit = self._roam()
        self.starts = Counter(int(env.reset()[0]) for _ in range(TRIAL_RESETS))
        self._visit_every_pair()
        self._check_frequencies()

    def _roam(self) -> int | None:
        """Takes each state's least tried action, to reach rare transitions soon. Returns the time limit in force."""
        n_states, n_actions = self._shape
        tries = [[0 if len(self._table[s][a]) else MOST_STEPS for a in range(n_actions)] for s in range(n_states)]
        state, age = self._env.reset(seed=0)[0], 0
        earliest_cut, longest_uncut = None, 0
        for _ in range(min(max(STEPS_PER_PAIR * n_states * n_actions, FEWEST_STEPS), MOST_STEPS)):
            action = tries[state].index(min(tries[state]))
            tries[state][action] += 1
            state, terminated, truncated = self._step(state, action)
            age += 1
            if not (terminated or truncated):
                longest_uncut = max(longest_uncut, age)
                continue
            if not terminated:
                earliest_cut = min(earliest_cut or age, age)
            state, age = self._env.reset()[0], 0
        if earliest_cut and earliest_cut <= longest_uncut:
            raise InputError(
                f"{self._name} truncates one episode after {earliest_cut} steps, but not another, "
                "which no time limit describes; make such endings `terminated` in its table, or remove them"
            )
        limit = earliest_cut or declared_time_limit(self._env)
        return limit if limit and limit > longest_uncut else None

    def _visit_every_pair(self) -> None:
        """A wrapper may change only a step that is hard to reach. Gymnasium's own tasks can be put in any state."""
        core = self._env.unwrapped
        is_plain = all(type(layer) in KEEP_THE_MODEL for layer in _wrappers(self._env))
        if is_plain or not type(core).step.__module__.startswith("gymnasium.envs.toy_text."):
            return
        declared = getattr(core, "initial_state_distrib", None)
        for state, action in product(self._reachable(), range(self._shape[1])):
            core.initial_state_distrib = np.eye(1, self._shape[0], state)[0]  # so that the wrappers see the state too
            for _ in range(STEPS_PER_PAIR * (len(self._table[state][action]) - 1) + 1):
                self._env.reset()
                core.s = state
                self._step(state, action)
        core.initial_state_distrib = declared

    def _reachable(self) -> list[int]:
        """The states in which an episode can take a step. What a wrapper would do in the others means nothing."""
        found, fresh = set[int](), set(self.starts)
        while fresh:
            found |= fresh
            rows = (self._table[state][action] for state, action in product(fresh, range(self._shape[1])))
            fresh = {int(after) for row in rows for p, after, _, end in row if p > 0 and not end} - found
        return sorted(found)

    def _step(self, state: int, action: int) -> tuple[int, bool, bool]:
        after, reward, terminated, truncated, _ = self._env.step(action)
        for p, listed, r, end in self._table[state][action]:
            if p > 0 and end == terminated and listed == after and math.isclose(r, reward, rel_tol=1e-6):
                self._successors[int(state), action][listed] += 1  # an ending may list anything, such as None
                self.steps += 1
                return after, terminated, truncated
        raise self._untrue(
            f"action {action} in state {state} led to state {after} "
            f"with reward {reward} and terminated={terminated}, which P[{state}][{action}] rules out"
        )

    def _check_frequencies(self) -> None:
        for (state, action), seen in self._successors.items():
            chances: defaultdict[Any, float] = defaultdict(float)
            for chance, after, _, _ in self._table[state][action]:
                chances[after] += float(chance)
            if refutes(seen, chances, FALSE_ALARM / math.prod(self._shape)):
                counts = ", ".join(f"to state {after} in {count}" for after, count in seen.most_common())
                raise self._untrue(
                    f"action {action} in state {state} led {counts} of {seen.total()} steps, "
                    f"and those shares are far from those of P[{state}][{action}]"
                )

    def _untrue(self, evidence: str) -> InputError:
        return InputError(f"{self._name} does not follow its own table: {evidence}")


def refutes(seen: Counter[int], chances: Mapping[int, float], level: float = FALSE_ALARM) -> bool:
    """Whether the draws are 1/`level` times likelier under a uniform prior on the chances than under these ones.

    That ratio is a martingale of mean 1, so true chances are refuted with at most that chance, whenever draws stop.
    """
    total = sum(chances.values())
    possible = {outcome: chance / total for outcome, chance in chances.items() if chance > 0}
    if seen.keys() - possible.keys():
        return True
    prior = math.lgamma(len(possible)) - math.lgamma(len(possible) + seen.total())
    ratio = prior + sum(math.lgamma(count + 1) - count * math.log(possible[each]) for each, count in seen.items())
    return ratio > -math.log(level)
