"""Checks numerical witnesses in FLINT's ball arithmetic. A comparison of balls is true only if it is certain.

NumPy serves only to suggest a change of basis. Any change of basis is sound, so its results need no trust.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import acb, acb_mat, arb

from grl_spec.certificate import Eigenpair, Lyapunov
from grl_spec.model import require
from grl_spec.verdict import Verdict


def check_lyapunov(matrix: acb_mat, witness: Lyapunov) -> Verdict:
    """If AᵀX + XA ≻ 0, then A is stable if X ≻ 0, and has an eigenvalue left of the axis if some xᵀXx < 0."""
    size = matrix.nrows()
    listed = np.eye(size).tolist() if witness.matrix is None else witness.matrix
    require(len(listed) == size and all(len(row) == size for row in listed), "X has the wrong shape")
    require(np.array_equal(listed, np.transpose(listed)), "X is not symmetric")
    form = acb_mat(listed)
    product = matrix if witness.matrix is None else form * matrix
    require(is_positive_definite(product + _adjoint(product)), "AᵀX + XA is not positive definite")
    if witness.negative_direction is None:
        require(witness.matrix is None or is_positive_definite(form), "X is not positive definite")
        return "converges"
    require(len(witness.negative_direction) == size, "the direction has the wrong length")
    direction = acb_mat(size, 1, witness.negative_direction)
    require((_adjoint(direction) * form * direction)[0, 0].real < 0, "X is not negative along the direction")
    return "diverges"


def check_eigenpair(matrix: acb_mat, witness: Eigenpair) -> Verdict:
    """With B = A − λI + t·vvᴴ, the map u ↦ −B⁻¹(r + t(vᴴu)u) keeps the ball of radius 2‖r‖/s.

    Its fixed point makes v + u an eigenvector, with eigenvalue λ − t·vᴴu.
    """
    require(len(witness.vector) == matrix.nrows(), "the vector has the wrong length")
    value, vector = acb(*witness.value), acb_mat([[acb(*entry)] for entry in witness.vector])
    border, separation = arb(witness.border), arb(witness.separation)
    bordered = matrix - acb_mat(np.eye(matrix.nrows()).tolist()) * value + vector * _adjoint(vector) * border
    basis = _suggested(np.linalg.inv, bordered)
    image = bordered * basis
    gap = _adjoint(image) * image - _adjoint(basis) * basis * (separation * separation)
    require(is_positive_definite(gap), "a singular value is below the stated separation")
    radius, length = 2 * _norm(matrix * vector - vector * value).upper() / separation, _norm(vector)
    require(2 * border * length * radius < separation and radius < length, "the residual is too large")
    require(value.real + border * length * radius < 0, "the eigenvalue may not be left of the axis")
    return "diverges"


def check_invertible(matrix: acb_mat) -> Verdict:
    product = matrix * _suggested(np.linalg.inv, matrix)
    require(is_positive_definite(product + _adjoint(product)), "the matrix may be singular")
    return "converges"


def is_positive_definite(hermitian: acb_mat) -> bool:
    """H ≻ 0 if, for some W, the diagonal of WᴴHW is positive and outweighs the rest of each row."""
    basis = _suggested(lambda mid: np.linalg.inv(np.linalg.cholesky(mid)).conj().T, hermitian)
    rows = (_adjoint(basis) * hermitian * basis).tolist()
    return all(row[i].real > sum(map(abs, row[:i] + row[i + 1 :])) for i, row in enumerate(rows))


def _suggested(compute: Callable[[Any], Any], matrix: acb_mat) -> acb_mat:
    mid = np.array(matrix.tolist(), dtype=complex)
    try:
        with np.errstate(all="ignore"):
            return acb_mat(compute(mid).tolist())
    except np.linalg.LinAlgError:
        return acb_mat(np.eye(len(mid)).tolist())


def _adjoint(matrix: acb_mat) -> acb_mat:
    return matrix.conjugate().transpose()


def _norm(column: acb_mat) -> arb:
    return sum((abs(entry) * abs(entry) for entry in column.entries()), arb(0)).nonnegative_part().sqrt()
