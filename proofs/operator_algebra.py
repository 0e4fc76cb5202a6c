"""Action operators, and the affine maps by which they move equivariant features."""

from typing import Any

import numpy as np
import sympy
from sympy import Matrix

from grl_impl.neural.operators.formulas import apply_affine, compose, lie_element, lie_energy, pull_back
from grl_impl.neural.operators.lie import LieGenerator

from .proof import Formula, Proof, Scope, vanishes

SIZE = 3
EXPONENTIAL = "exp(X + Y) = exp(X)·exp(Y) for matrices that commute"
POWERS = "distinct powers of x are linearly independent"

z, theta, any_basis = sympy.symarray("z", SIZE), sympy.symarray("theta", 2), sympy.symarray("B", (2, SIZE, SIZE))


def _any_affine(name: str) -> Any:
    return np.vstack([sympy.symarray(name, (SIZE, SIZE + 1)), [0] * SIZE + [1]])


def _same(left: Any, right: Any) -> bool:
    return vanishes(Matrix(np.ravel(left - right)).expand())


def _composes(product: Formula) -> bool:
    first, second = _any_affine("a"), _any_affine("b")
    both = product(second, first)
    stays_affine = _same(both[-1], first[-1])
    return stays_affine and _same(apply_affine(both, z), apply_affine(second, apply_affine(first, z)))


def _predicts_values(pull: Formula) -> bool:
    matrix, weights = _any_affine("a"), sympy.symarray("w", SIZE + 1)
    return _same(pull(matrix, weights) @ np.append(z, 1), weights @ np.append(apply_affine(matrix, z), 1))


def _closes_on_three_features(lift: Formula) -> bool:
    x, y, slow, fast, bend = sympy.symbols("x y lambda mu c")
    matrix = np.array([[slow, 0, 0, 0], [0, fast, bend, 0], [0, 0, slow**2, 0], [0, 0, 0, 1]])
    closes = _same(lift(slow * x, fast * y + bend * x**2), apply_affine(matrix, lift(x, y)))
    return closes and set(Matrix(matrix[:-1, :-1]).eigenvals()) == {slow, fast, slow**2}


def _has_no_loss(features: Formula) -> bool:
    state, operator = sympy.Symbol("s"), sympy.Function("O")
    return _same(features(operator(state)), apply_affine(np.eye(SIZE + 1, dtype=int), features(state)))


def _doubles_the_degree(operator: Formula) -> bool:
    x, n = sympy.Symbol("x", positive=True), sympy.Symbol("n", integer=True, nonnegative=True)
    return vanishes(operator(x) ** (2**n) - x ** (2 ** (n + 1)))


def _scales_any_power(operator: Formula) -> bool:
    x, power = sympy.symbols("x p", positive=True)
    return _same(np.array([operator(x) ** power]), apply_affine(np.diag([2**-power, 1]), np.array([x**power])))


def _is_a_flow(element: Formula) -> bool:
    a, b = sympy.symbols("a b")
    first, second = element(any_basis, a * theta), element(any_basis, b * theta)
    return _same(first + second, element(any_basis, (a + b) * theta)) and _same(first @ second, second @ first)


def _is_a_squared_norm(energy: Formula) -> bool:
    element = theta[0] * Matrix(any_basis[0]) + theta[1] * Matrix(any_basis[1])
    return _same(energy(any_basis, theta), (element.T * element).trace())


def _order_matters(generator: LieGenerator) -> bool:
    basis = generator.basis.astype(int)  # whole numbers, which floats hold exactly
    first, second = (np.array(Matrix(lie_element(basis, each)).exp()) for each in np.diag([1, 0, sympy.pi])[::2])
    return bool((basis == generator.basis).all()) and not _same(compose(first, second), compose(second, first))


PROOFS: list[Proof[Any]] = [
    Proof(
        "affine-composition",
        f"For any two affine maps of {SIZE} features, the product of their matrices [[A, b], [0, 1]] has that form, "
        "and moves any z as one map after the other does.",
        Scope.FIXED_SIZE,
        _composes,
        compose,
        lambda second, first: compose(first, second),
    ),
    Proof(
        "affine-pull-back",
        f"For any affine map of {SIZE} features, w·(Az + b) + c is the affine function of z whose weights are (w, c) "
        "times the map's matrix. So a left eigenvector gives an eigenfunction.",
        Scope.FIXED_SIZE,
        _predicts_values,
        pull_back,
        lambda matrix, weights: matrix @ weights,
    ),
    Proof(
        "slow-manifold",
        "For any λ, μ and c, the map (x, y) → (λx, μy + cx²) moves (x, y, x²) by a matrix with the eigenvalues λ, μ "
        "and λ².",
        Scope.FIXED_SIZE,
        _closes_on_three_features,
        lambda x, y: np.array([x, y, x**2]),
        lambda x, y: np.array([x, y, x**3]),
    ),
    Proof(
        "constant-features",
        "For any operator O, constant features satisfy φ(O(s)) = Aφ(s) + b, with A = I and b = 0.",
        Scope.FIXED_SIZE,
        _has_no_loss,
        lambda state: z,
        lambda state: state * z,
    ),
    Proof(
        "squaring-never-closes",
        "The operator x → x² takes the feature x^(2ⁿ) to x^(2ⁿ⁺¹), for every n.",
        Scope.INSTANCE,
        _doubles_the_degree,
        lambda x: x**2,
        lambda x: 2 * x,
        (POWERS,),
    ),
    Proof(
        "any-power-is-equivariant",
        "For x > 0 and any p > 0, the operator x → x/2 multiplies the feature x^p by 2^(−p).",
        Scope.INSTANCE,
        _scales_any_power,
        lambda x: x / 2,
        lambda x: x / 2 + 1,
    ),
    Proof(
        "lie-flow",
        f"For any 2 basis matrices of size {SIZE}, the elements Σ θᵢBᵢ of aθ and of bθ commute, and sum to that of "
        "(a + b)θ.",
        Scope.FIXED_SIZE,
        _is_a_flow,
        lie_element,
        lambda basis, parameters: lie_element(basis, parameters**3),
        (EXPONENTIAL,),
    ),
    Proof(
        "lie-energy",
        f"For any 2 basis matrices of size {SIZE}, the energy is the squared Frobenius norm of Σ θᵢBᵢ.",
        Scope.FIXED_SIZE,
        _is_a_squared_norm,
        lie_energy,
        lambda basis, parameters: parameters @ parameters,
    ),
    Proof(
        "turn-and-step",
        "In the plane, a unit step and then a half turn is not the half turn and then the step.",
        Scope.INSTANCE,
        _order_matters,
        LieGenerator.translations(2) + LieGenerator.rotations(2),
        LieGenerator.translations(3),
    ),
]
