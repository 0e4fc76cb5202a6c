"""What a proof is: a check of a formula that runs, and a broken twin that the same check rejects."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

import sympy

Subject = TypeVar("Subject")
Formula = Callable[..., Any]


class Scope(StrEnum):
    """From the strongest to the weakest."""

    ALL_SIZES = "for all sizes"
    FIXED_SIZE = "for all values at a fixed size"
    INSTANCE = "for one exact instance"
    SAMPLES = "on seeded samples, in floating point"


class Method(StrEnum):
    ALGEBRA = "exact algebra"
    BALLS = "ball arithmetic"
    CERTIFICATE = "checked certificate"
    LAWS = "laws"


@dataclass(frozen=True)
class Proof(Generic[Subject]):
    """`argument(subject)` is true only if it establishes `statement` about `subject`, within `scope`."""

    name: str
    statement: str
    scope: Scope
    argument: Callable[[Subject], bool]
    subject: Subject
    broken_twin: Subject
    leans_on: tuple[str, ...] = ()  # outside theorems that the argument takes as given
    method: Method = Method.ALGEBRA

    def holds(self) -> bool:
        return self.argument(self.subject)

    def rejects_twin(self) -> bool:
        return not self.argument(self.broken_twin)


def trial(name: str, statement: str, argument: Callable[[Any], bool], subject: Any, broken_twin: Any) -> Proof[Any]:
    """Evidence that is no proof: a seeded run of the floating-point code."""
    return Proof(name, statement, Scope.SAMPLES, argument, subject, broken_twin, method=Method.LAWS)


def exact(expression: Any) -> Any:
    """The SymPy expression itself, unless it holds a float."""
    if expression.has(sympy.Float):
        raise TypeError(f"a proof must not hold a float: {expression}")
    return expression


def vanishes(expression: Any) -> bool:
    """Whether a scalar or a matrix is identically zero. What SymPy cannot decide is not."""
    return all(sympy.simplify(entry) == 0 for entry in exact(sympy.Matrix([expression])))


def positive(*expressions: Any) -> bool:
    """Whether each is positive for all values of its symbols. What SymPy cannot decide is not."""
    return all(sympy.factor(entry).is_positive for entry in exact(sympy.Matrix(expressions)))


def same_matrix(left: Any, right: Any) -> bool:
    """`vanishes` for matrices whose sizes are symbols."""
    return bool(exact((left - right).doit()).expand().doit().is_ZeroMatrix)


def squared_length(vector: Any) -> Any:
    return vector.T * vector
