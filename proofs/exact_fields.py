"""Small fields in exact numbers, for the examples.

The RBF kernel is rational on whole-number points if its lengthscale makes it rational on neighbours.
"""

from typing import Any

import sympy
from flint import fmpq, fmpq_mat
from sympy import Matrix, Rational

from grl_impl.kernels import profiles
from grl_spec.reference import verdict_of

from .proof import Formula, exact

NOISE = Rational(1, 100)
EXACT_TEST = "the spec's exact test of stability, which the certificate checker uses"


def rbf_gram(profile: Formula, neighbours: Any, X: Any, Y: Any) -> Any:
    return Matrix([[profile(-2 * sympy.log(neighbours) * (x - y) ** 2) for y in Y] for x in X])


def influence(cross: Any, gram: Any, noises: list[Any]) -> Any:
    """[query][particle]: the change in the mean for a unit change in a value."""
    return cross * (gram + sympy.diag(*noises)).inv()


def diverges(matrix: Any) -> bool:
    entries = fmpq_mat([[fmpq(str(entry)) for entry in row] for row in exact(matrix).tolist()])
    return verdict_of(entries, fmpq_mat(matrix.rows, 1), "flow") == "diverges"


def narrow_rbf(r2: Any) -> Any:
    """A broken twin: so narrow that the field is nearly a table."""
    return profiles.rbf(64 * r2)
