"""Sequences of transitions to drive a learner with. Every number in them is exact in single precision."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from hypothesis import strategies as st

from grl_spec.learner_rule import Step

# Each begins with the value that a failure shrinks to.
ENTRIES = (1.0, 0.0, -1.0, 0.5, -0.25)
REWARDS = (0.0, 1.0, -2.0, 0.5, 24.0)
DISCOUNTS = (0.5, 1.0, 0.875, 0.25)
RATIOS = (1.0, 2.0, 0.5, 0.0, 3.0, 0.25, 1.25, 12.0)
MOST_FEATURES = 3
STEP_SIZES = (0.125, 0.03125, 0.5)


@dataclass(frozen=True)
class Episode:
    """It terminates if its last discount is 0, and is cut otherwise. `weights` are assigned before it."""

    weights: list[float] | None
    steps: list[Step]


@dataclass(frozen=True)
class Run:
    step_size: float
    episodes: list[Episode]

    @property
    def n_features(self) -> int:
        return len(self.episodes[0].steps[0].x)


@cache
def runs(
    *,
    steps: int,
    episodes: int = 1,
    off_policy: bool = True,
    varying_discounts: bool = True,
    action_features: bool = False,
    keywords: tuple[str, ...] = (),
) -> st.SearchStrategy[Run]:
    """At most so many episodes, of at most so many steps. Episodes terminate only if discounts vary.

    Of a step's optional fields, only those in `keywords` vary.
    """
    vectors = st.sampled_from([np.array(entries[::-1]) for entries in product(ENTRIES, repeat=MOST_FEATURES)])
    ratios = st.sampled_from(RATIOS if off_policy else [1.0])
    optional: dict[str, Any] = {
        "target_probability": st.sampled_from([1.0, 0.5, 0.25]),
        "second_x_next": vectors,
        "second_discount": st.sampled_from([*DISCOUNTS, 0.0]),
        "second_rho": st.just(1.0) if action_features else ratios,
    }
    usual = vectors, st.sampled_from(REWARDS), st.sampled_from(DISCOUNTS), vectors, ratios
    transitions = st.builds(Step, *usual, **{name: optional[name] for name in keywords})
    parts = st.tuples(st.lists(transitions, min_size=1, max_size=steps), st.booleans())

    def assembled(n_features: int, step_size: float, weights: Any, drawn: list[Any]) -> Run:
        constant = {} if varying_discounts else {"discount": drawn[0][0][0].discount}
        made: list[Episode] = []
        for listed, ends in drawn:
            cropped = [replace(_cropped(step, n_features), **constant) for step in listed]
            joined = _joined(cropped, ends and varying_discounts, action_features)
            made.append(Episode(None if made else weights[:n_features].tolist(), joined))
        return Run(step_size, made)

    sizes = st.integers(1, MOST_FEATURES), st.sampled_from(STEP_SIZES)
    return st.builds(assembled, *sizes, vectors, st.lists(parts, min_size=min(2, episodes), max_size=episodes))


def _cropped(step: Step, n_features: int) -> Step:
    return Step(*(v[:n_features] if isinstance(v, np.ndarray) else v for v in vars(step).values()))


def long_run(steps: int, seed: int, action_features: bool) -> Run:
    """One long episode and a short one, with ratios and a step size under which nothing blows up."""
    rng = np.random.default_rng(seed)

    def vector() -> Any:
        return rng.choice(ENTRIES, 5)

    def step() -> Step:
        reward, discount, rho = (float(rng.choice(v)) for v in ([1, -2], [1, 0.9375], [0.75, 1, 1.25]))
        return Step(vector(), reward, discount, vector(), rho, 1.0, vector(), discount, 1.0)

    first, second = (_joined([step() for _ in range(count)], True, action_features) for count in (steps, 3))
    return Run(2.0 ** -(steps.bit_length() + 3), [Episode(vector().tolist(), first), Episode(None, second)])


def magnified(run: Run, rewards: float, ratios: float) -> Run:
    """The same run, with its rewards and the ratio of each episode's second step multiplied."""

    def larger(step: Step, time: int) -> Step:
        return replace(step, reward=step.reward * rewards, rho=step.rho * (ratios if time == 1 else 1))

    episodes = [replace(each, steps=[larger(step, t) for t, step in enumerate(each.steps)]) for each in run.episodes]
    return replace(run, episodes=episodes)


def _joined(steps: list[Step], terminates: bool, action_features: bool) -> list[Step]:
    """As a real trajectory would have them: a state follows from the last, and π = ρμ with μ at most 1."""
    joined: list[Step] = []
    for step in steps:
        x = joined[-1].x_next if joined and not action_features else step.x
        chance = (step.target_probability or 1.0) * min(1.0, step.rho)
        joined.append(replace(step, x=x, target_probability=chance))
    return [*joined[:-1], replace(joined[-1], discount=0.0)] if terminates else joined
