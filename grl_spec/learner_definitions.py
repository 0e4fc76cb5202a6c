"""The sampled rules, in their plainest form. They run on any numbers that add and multiply."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from grl_spec.learner_protocols import Vector
from grl_spec.learner_rule import Rule, Step, Vectors


@dataclass(frozen=True, kw_only=True)
class TD(Rule):
    """What it remembers of the past is one flat vector, which is zero when an episode starts."""

    lam: Any = 0

    def blank(self, n_features: int) -> Vector:
        return np.zeros(n_features, dtype=object)

    def carry(self, step: Step) -> Any:
        return step.rho

    def trace(self, kept: Vector, step: Step, emphasis: Any = 1) -> tuple[Any, Any]:
        """This step's trace, before its own ratio, and what the next step inherits of it."""
        if self.action_features:
            z = kept * self.carry(step) + step.x * emphasis
            return z, z * step.discount * self.lam
        z = kept + step.x * emphasis
        return z, z * step.discount * self.lam * self.carry(step)

    def advance(self, u: Vectors, memory: Vector, step: Step) -> tuple[Vectors, Vector]:
        z, memory = self.trace(memory, step)
        return self.along(u, z * self.ratio(step), step), memory

    def along(self, u: Vectors, z: Vector, step: Step) -> Vectors:
        return (z * step.error(u[0]),)

    def direction(self, u: Vectors, episode: Sequence[Step], t: int) -> Vectors:
        memory = self.blank(len(u[0]))
        for step in episode[: t + 1]:
            direction, memory = self.advance(u, memory, step)
        return direction


@dataclass(frozen=True, kw_only=True)
class TreeBackup(TD):
    keywords = ("target_probability",)

    def carry(self, step: Step) -> Any:
        return step.target_probability


@dataclass(frozen=True, kw_only=True)
class Retrace(TD):
    def carry(self, step: Step) -> Any:
        return min(1, step.rho)


@dataclass(frozen=True, kw_only=True)
class VTrace(TD):
    takes_action_features = False

    trace_clip: Any = 1
    ratio_clip: Any = 1

    def carry(self, step: Step) -> Any:
        return min(self.trace_clip, step.rho)

    def ratio(self, step: Step) -> Any:
        return min(self.ratio_clip, step.rho)


@dataclass(frozen=True, kw_only=True)
class ETD(TD):
    """The last entry of its memory is what the follow-on trace inherits."""

    beta: Any = None

    def blank(self, n_features: int) -> Vector:
        return super().blank(n_features + 1)

    def advance(self, u: Vectors, memory: Vector, step: Step) -> tuple[Vectors, Vector]:
        follow_on = memory[-1] * (step.rho if self.action_features else 1) + 1
        z, kept = self.trace(memory[:-1], step, self.lam + (1 - self.lam) * follow_on)
        inherited = follow_on * self.ratio(step) * (step.discount if self.beta is None else self.beta)
        return self.along(u, z * self.ratio(step), step), np.array([*kept, inherited], dtype=object)


@dataclass(frozen=True, kw_only=True)
class TDC(TD):
    vectors = 2

    step_ratio: Any = 1

    def along(self, u: Vectors, z: Vector, step: Step) -> Vectors:
        w, h = u
        td, estimate = z * step.error(w), step.x * (h @ step.x)
        return td - step.successor * (h @ z) * (1 - self.lam), (td - estimate) * self.step_ratio


@dataclass(frozen=True, kw_only=True)
class GTD2(TDC):
    def along(self, u: Vectors, z: Vector, step: Step) -> Vectors:
        h = u[1]
        return step.x * (h @ step.x) - step.successor * (h @ z) * (1 - self.lam), super().along(u, z, step)[1]


@dataclass(frozen=True, kw_only=True)
class TDRC(TDC):
    beta: Any = 1

    def along(self, u: Vectors, z: Vector, step: Step) -> Vectors:
        for_w, for_h = super().along(u, z, step)
        return for_w, for_h - u[1] * self.beta * self.step_ratio


@dataclass(frozen=True, kw_only=True)
class HTD(TD):
    """The second half of its memory is the trace with no ratios."""

    vectors = 2
    takes_action_features = False

    step_ratio: Any = 1

    def blank(self, n_features: int) -> Vector:
        return super().blank(2 * n_features)

    def advance(self, u: Vectors, memory: Vector, step: Step) -> tuple[Vectors, Vector]:
        (w, h), (corrected, plain) = u, np.split(memory, 2)
        z, kept = self.trace(corrected, step)
        z, y, difference = z * step.rho, plain + step.x, step.x - step.successor
        td = z * step.error(w)
        direction = td + difference * (h @ (z - y)), (td - difference * (h @ y)) * self.step_ratio
        return direction, np.concatenate([kept, y * step.discount * self.lam])


@dataclass(frozen=True, kw_only=True)
class ResidualSingle(Rule):
    def expected_successor(self, step: Step) -> Any:
        return step.successor

    def direction(self, u: Vectors, episode: Sequence[Step], t: int) -> Vectors:
        step = episode[t]
        return ((step.x - self.expected_successor(step)) * step.error(u[0]) * self.ratio(step),)


@dataclass(frozen=True, kw_only=True)
class Residual(ResidualSingle):
    keywords = ("second_x_next", "second_discount", "second_rho")

    def expected_successor(self, step: Step) -> Any:
        return step.second_x_next * step.second_discount * (1 if self.action_features else step.second_rho)


@dataclass(frozen=True, kw_only=True)
class WeightedMonteCarlo(Rule):
    @property
    def horizon(self) -> float:
        return np.inf

    def direction(self, u: Vectors, episode: Sequence[Step], t: int) -> Vectors:
        return (episode[t].x * self.error(u[0], episode[t : int(min(t + self.horizon, len(episode)))]),)

    def error(self, w: Vector, steps: Sequence[Step]) -> Any:
        total = w @ steps[-1].x_next
        for step in reversed(steps):
            total = step.reward + step.discount * total
        return self.weighed(self.ratio(steps[0]) * prod(step.rho for step in steps[1:]), total, w @ steps[0].x)

    def weighed(self, ratio: Any, total: Any, value: Any) -> Any:
        return ratio * (total - value)


@dataclass(frozen=True, kw_only=True)
class MonteCarlo(WeightedMonteCarlo):
    def weighed(self, ratio: Any, total: Any, value: Any) -> Any:
        return ratio * total - value


@dataclass(frozen=True, kw_only=True)
class NStep(WeightedMonteCarlo):
    n: int = 1

    @property
    def horizon(self) -> float:
        return self.n

    def error(self, w: Vector, steps: Sequence[Step]) -> Any:
        if not self.action_features:
            return super().error(w, steps)
        later = 0
        for step in reversed(steps[1:]):
            later = step.rho * (step.error(w) + step.discount * later)
        return steps[0].error(w) + steps[0].discount * later


RULES: dict[str, type[Rule]] = {
    "td": TD,
    "nstep": NStep,
    "monte-carlo": MonteCarlo,
    "monte-carlo-weighted": WeightedMonteCarlo,
    "etd": ETD,
    "tree-backup": TreeBackup,
    "retrace": Retrace,
    "vtrace": VTrace,
    "gtd2": GTD2,
    "tdc": TDC,
    "tdrc": TDRC,
    "htd": HTD,
    "residual": Residual,
    "residual-single": ResidualSingle,
}
