"""A one-step learner's expected system, from the second moments of a log's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, cast

import numpy as np

from grl_impl.learners.base import Learner, System
from grl_impl.learners.catalogue import LEARNERS
from grl_impl.learners.clipped import VTrace
from grl_impl.learners.control.learners import ControlLearner
from grl_impl.learners.gradient import TwoVectorLearner
from grl_impl.learners.process import Operand, Process
from grl_impl.learners.replay import Replay
from grl_impl.learners.residual import Residual
from grl_impl.learners.targets import TargetLearner
from grl_impl.learners.td import TD
from grl_impl.numerics.composites import geometric_sum
from grl_impl.numerics.matrices import Array
from grl_spec.errors import InputError

# For a Gram matrix with a unit diagonal: well above the rounding errors of summing a long log.
RANK_CUT = 1e-12
# `MomentProcess` knows which terms of these carry a ratio. Any other learner would silently be judged as one of them.
WORKED_OUT = (
    *("td", "nstep", "etd", "tree-backup", "retrace", "vtrace", "gtd2", "tdc", "tdrc", "htd", "residual-single"),
    *("lstd", "fitted", "target-periodic", "target-polyak", "replay"),
)


class Moments(NamedTuple):
    """Means over rows. x′ holds the discount, and is zero where the episode terminated."""

    weighted: Operand  # ρxxᵀ
    cross: Operand  # ρxx′ᵀ
    gram: Operand  # xxᵀ
    plain_cross: Operand  # xx′ᵀ


@dataclass(frozen=True)
class OneStep:
    """What a learner amounts to when its update needs a single row. V-trace is TD with its ratios clipped."""

    learner: Learner
    ratio_clip: Fraction | None = None

    @classmethod
    def of(cls, learner: object) -> "OneStep":
        learner = _require_one_step(learner)
        if isinstance(learner, Replay):
            return cls.of(learner.replayed)
        if isinstance(learner, TargetLearner):
            if isinstance(learner.base, VTrace):
                raise InputError(f"on a log, {learner.title} cannot have V-trace as its base")
            return cls(type(learner)(**learner.parameters | {"base": cls.of(learner.base).learner}))
        if isinstance(learner, TwoVectorLearner | Residual) or learner.kind == "solve":
            return cls(learner)
        return cls(TD(ridge=learner.ridge), learner.ratio_clip if isinstance(learner, VTrace) else None)

    @property
    def needs_plain_moments(self) -> bool:
        """Whether a part of the update carries no ratio. If none does, the first two moments are all that it takes."""
        return isinstance(self.learner, TwoVectorLearner)

    def matrix(self, moments: Array) -> Array:
        """From the moments, stacked. Any further leading axes are kept."""
        size, parts = moments.shape[-1], list(map(_Floats, np.moveaxis(moments, -3, 0)))
        process = _FloatProcess(Moments(*(parts * 2)[:4]), _Floats(np.zeros((size, 1))), _Floats(np.eye(size)))
        with np.errstate(over="ignore", invalid="ignore"):  # a long period can overflow, which the caller reads
            matrix: Array = process.system_of(self.learner)[0].entries
        return matrix


def _require_one_step(learner: object) -> Learner:
    if isinstance(learner, ControlLearner):
        raise InputError(f"{learner.title} changes its policy as it learns, and a log is judged for a fixed target")
    if not isinstance(learner, Learner) or type(learner) not in LEARNERS.values():
        raise InputError("a log is analysed for one of the library's learners, such as grl.TD(), and no other rule")
    if learner.looks_ahead:
        raise InputError(
            f"{learner.title} with a trace, an emphasis or a return multiplies ratios along an episode, and their "
            "variance can be infinite, so a log bounds nothing: use a learner that takes one row at a time, "
            "or analyse a model"
        )
    if type(learner) is Residual:
        raise InputError("residual needs two successors of a state, and a row has one: use residual-single")
    if learner.name not in WORKED_OUT:
        raise InputError(f"the update of {learner.title} on a log has not been worked out: analyse a model")
    return learner


def span_of(gram: Array) -> Array:
    """An orthonormal basis of its range, as columns. The rank does not depend on how the features are scaled."""
    lengths = np.sqrt(gram.diagonal())
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh(gram / lengths / lengths[:, None])
    null = vectors[:, values <= RANK_CUT * values[-1]] / lengths[:, None]
    return np.linalg.qr(null, mode="complete")[0][:, null.shape[1] :] if null.size else np.eye(len(gram))


@dataclass(frozen=True)
class _Trace:
    """An operator is held as its two moments: with the ratio, and without."""

    side: int
    offset: Operand

    def moment(self, operator: "_Operator") -> Operand:
        return operator.sides[self.side]

    def mean(self, column: None) -> Operand:
        return self.offset


@dataclass(frozen=True)
class _Operator:
    sides: tuple[Operand, Operand]

    def __sub__(self, other: "_Operator") -> "_Operator":
        return _Operator((self.sides[0] - other.sides[0], self.sides[1] - other.sides[1]))


class MomentProcess:
    """As much of `Process` as a one-step learner uses. `offset` is the mean of ρRx.

    On a finite sample the ratios of a state do not average to 1, so it matters which terms carry them.
    """

    discount = 0  # it enters only the decay of a trace: the moments hold their own
    target = corrected = "target"
    behavior = "behavior"

    def __init__(self, moments: Moments, offset: Operand, eye: Operand) -> None:
        self._moments, self._offset, self.eye = moments, offset, eye
        self.identity = _Operator((moments.weighted, moments.gram))
        self.current = _Trace(1, offset)

    def system_of(self, learner: Learner) -> System:
        return learner.expected_system(cast(Process, self))

    def chain(self, table: str) -> _Operator:
        return _Operator((self._moments.cross, self._moments.plain_cross))

    def reward(self, table: str) -> None:
        return None

    def trace(self, decay: int, carry: str) -> _Trace:
        return _Trace(int(carry == self.behavior), self._offset)


@dataclass(frozen=True)
class _Floats:
    """A matrix, or a stack of them, that a learner's exact parameters can multiply."""

    entries: Array

    @property
    def T(self) -> "_Floats":
        return _Floats(self.entries.mT)

    def __add__(self, other: "_Floats") -> "_Floats":
        return _Floats(self.entries + other.entries)

    def __sub__(self, other: "_Floats") -> "_Floats":
        return _Floats(self.entries - other.entries)

    def __mul__(self, number: Fraction) -> "_Floats":
        return _Floats(self.entries * float(number))

    def __matmul__(self, other: "_Floats") -> "_Floats":
        return _Floats(self.entries @ other.entries)


class _FloatProcess(MomentProcess):
    def least_squares(self, gram: _Floats, right: _Floats) -> _Floats:
        """As `lstsq`, which takes no stacks. Forming the inverse first would square the cost of a bad condition."""
        outputs, singular, inputs = np.linalg.svd(gram.entries)
        is_kept = singular > singular.shape[-1] * np.finfo(float).eps * singular[..., :1]
        return _Floats(inputs.mT @ (outputs.mT @ right.entries / np.where(is_kept, singular, np.inf)[..., None]))

    def geometric_sum(self, matrix: _Floats, terms: int) -> Any:
        return geometric_sum(matrix, self.eye, terms)

    def blocks(self, rows: Sequence[Sequence[_Floats]]) -> _Floats:
        leading = np.broadcast_shapes(*(block.entries.shape[:-2] for row in rows for block in row))
        alike = [[np.broadcast_to(block.entries, leading + block.entries.shape[-2:]) for block in row] for row in rows]
        return _Floats(np.block(alike))
