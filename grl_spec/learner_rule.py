"""What a sampled rule is: it says in which direction one step of an episode moves u.

u holds the weights, and perhaps a second vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from grl_spec.learner_protocols import Vector

Vectors: TypeAlias = tuple[Vector, ...]


@dataclass(frozen=True)
class Step:
    x: Vector
    reward: Any
    discount: Any
    x_next: Vector
    rho: Any
    target_probability: Any = None
    second_x_next: Any = None
    second_discount: Any = None
    second_rho: Any = None

    @property
    def successor(self) -> Any:
        """x′, which holds the discount."""
        return self.x_next * self.discount

    def error(self, w: Vector) -> Any:
        return self.reward + w @ self.successor - w @ self.x


@dataclass(frozen=True, kw_only=True)
class Rule:
    vectors: ClassVar[int] = 1
    keywords: ClassVar[tuple[str, ...]] = ()  # the fields of a step that it needs beyond the usual five
    takes_action_features: ClassVar[bool] = True

    action_features: bool = False

    @property
    def horizon(self) -> float:
        """How many steps an update waits for, its own included."""
        return 1

    def ratio(self, step: Step) -> Any:
        """The value of an action does not depend on how likely the action was."""
        return 1 if self.action_features else step.rho

    def direction(self, u: Vectors, episode: Sequence[Step], t: int) -> Vectors:
        """Of the update that belongs to step t, for each unit of step size."""
        raise NotImplementedError
