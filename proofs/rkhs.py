"""The inner product of kernel expansions is that of their feature vectors.

On finitely many points any kernel is k(X, Y) = Φ_X Φ_Yᵀ, and the expansion with coefficients a on X is
the vector Φ_Xᵀa. The sizes of these matrices are symbols, except where a proof says otherwise.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import sympy
from sympy import MatrixSymbol

from grl_impl.kernels.expansion import inner_product

from .proof import Proof, Scope, same_matrix, squared_length, vanishes

InnerProduct = Callable[[Any, Any, Any], Any]

FEATURES = "a positive semidefinite Gram matrix is ΦΦᵀ"

n, m, rank = sympy.symbols("n m rank", integer=True, positive=True)
Phi, Psi = MatrixSymbol("Phi", n, rank), MatrixSymbol("Psi", m, rank)
a, b, c = MatrixSymbol("a", n, 1), MatrixSymbol("b", n, 1), MatrixSymbol("c", m, 1)


def _is_the_feature_product(inner: InnerProduct) -> bool:
    norm = same_matrix(inner(a, Phi * Phi.T, a), squared_length(Phi.T * a))
    return norm and same_matrix(inner(a, Phi * Psi.T, c), (Phi.T * a).T * (Psi.T * c))


def _reproduces(inner: InnerProduct) -> bool:
    row = MatrixSymbol("phi", 1, rank) * Phi.T  # k(x, Z)
    return same_matrix(inner(sympy.Identity(1), row, a), row * a)


def _obeys_the_parallelogram_law(inner: InnerProduct) -> bool:
    def square(coefficients: Any) -> Any:
        return inner(coefficients, Phi * Phi.T, coefficients)

    t = sympy.Symbol("t", real=True)
    homogeneous = same_matrix(square(t * a), t**2 * square(a))
    return homogeneous and same_matrix(square(a + b) + square(a - b), 2 * square(a) + 2 * square(b))


def _bounds_differences(inner: InnerProduct) -> bool:
    """By Lagrange's identity, the slack in the Cauchy–Schwarz inequality is a sum of squares."""
    particles, queries = (sympy.Matrix(MatrixSymbol(name, 2, 4)) for name in "ZX")
    alpha, contrast = sympy.Matrix(MatrixSymbol("alpha", 2, 1)), sympy.Matrix([1, -1])
    norm = inner(alpha, particles * particles.T, alpha)
    distance = inner(contrast, queries * queries.T, contrast)
    difference = contrast.T * queries * particles.T * alpha
    f, g = particles.T * alpha, queries.T * contrast
    squares = sum((f[i] * g[j] - f[j] * g[i]) ** 2 for i, j in combinations(range(4), 2))
    return vanishes(sympy.expand((norm * distance - difference**2)[0] - squares))


PROOFS: list[Proof[InnerProduct]] = [
    Proof(
        "norm-identity",
        "⟨f, g⟩ = aᵀk(X, Y)c is the inner product of the feature vectors. So ‖f‖² = aᵀKa is a sum of "
        "squares, and the kernel of any feature map, x·y included, is positive semidefinite.",
        Scope.ALL_SIZES,
        _is_the_feature_product,
        inner_product,
        lambda left, gram, right: (gram.T * left).T * gram.T * gram * right,
        (FEATURES,),
    ),
    Proof(
        "reproducing-property",
        "⟨k(x, ·), f⟩ = f(x) for every expansion f.",
        Scope.ALL_SIZES,
        _reproduces,
        inner_product,
        lambda left, gram, right: left.T * gram * right / 2,
        (FEATURES,),
    ),
    Proof(
        "parallelogram-law",
        "‖tf‖² = t²‖f‖² and ‖f + g‖² + ‖f − g‖² = 2‖f‖² + 2‖g‖², for expansions on the same points.",
        Scope.ALL_SIZES,
        _obeys_the_parallelogram_law,
        inner_product,
        lambda left, gram, right: left.T * gram * right + sympy.Identity(1),
        (FEATURES,),
    ),
    Proof(
        "lagrange-identity",
        "|f(x) − f(y)| ≤ ‖f‖·‖k(x, ·) − k(y, ·)‖ for any kernel and any expansion on 2 points.",
        Scope.FIXED_SIZE,
        _bounds_differences,
        inner_product,
        lambda left, gram, right: left.T * right,
        (FEATURES,),
    ),
]
