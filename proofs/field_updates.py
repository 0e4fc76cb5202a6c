"""Adding, removing and merging particles gives what fitting afresh would, in exact arithmetic."""

from typing import Any

import sympy
from sympy import BlockMatrix, MatrixSymbol, ZeroMatrix

from grl_impl.fields import formulas

from .proof import Formula, Proof, Scope, positive, same_matrix, squared_length, vanishes
from .rkhs import n


def _borders_the_factor(squared_pivot: Formula) -> bool:
    L, whitened = MatrixSymbol("L", n, n), MatrixSymbol("v", n, 1)
    prior, noise, pivot = (MatrixSymbol(name, 1, 1) for name in ("prior", "noise", "pivot"))
    factor = BlockMatrix([[L, ZeroMatrix(n, 1)], [whitened.T, pivot]])
    product = sympy.block_collapse(factor * factor.T).blocks
    product = product.subs(pivot * pivot.T, squared_pivot(prior, noise, squared_length(whitened)))
    cross = L * whitened
    return all(map(same_matrix, product, (L * L.T, cross, cross.T, prior + noise)))


def _folds_the_spill_away(pair: tuple[Formula, Formula]) -> bool:
    rotation, rotate = pair
    pivot, spill = sympy.Symbol("pivot", positive=True), sympy.Symbol("spill", real=True)
    angle = rotation(pivot, spill)
    new_pivot, left_over = rotate(pivot, spill, *angle)
    # LLᵀ + spill·spillᵀ depends on this column only through these products of two rows.
    one, other = sympy.Matrix(sympy.symbols("a b", real=True)), sympy.Matrix(sympy.symbols("c d", real=True))
    change = sympy.Matrix(rotate(*one, *angle)).dot(sympy.Matrix(rotate(*other, *angle))) - one.dot(other)
    return bool(sympy.simplify(new_pivot).is_positive) and vanishes([left_over, change])


def _keeps_the_likelihood(pair: tuple[Formula, Formula]) -> bool:
    blend, counted_noise = pair
    f, old, new = sympy.symbols("f old new", real=True)
    noise, old_count, new_count = sympy.symbols("noise old_count new_count", positive=True)

    def misfit(value: Any, count: Any) -> Any:
        return (value - f) ** 2 / counted_noise(noise, count)

    merged = misfit(blend(old, old_count, new, new_count), old_count + new_count)
    change = misfit(old, old_count) + misfit(new, new_count) - merged
    return vanishes([change.diff(f), counted_noise(noise, 1) - noise])


def _is_an_average(blend: Formula) -> bool:
    old, new = sympy.symbols("old new", real=True)
    old_count, new_count = sympy.symbols("old_count new_count", positive=True)
    blended = blend(old, old_count, new, new_count)
    shares = blended.diff(old), blended.diff(new)
    return positive(*shares) and vanishes([blended - shares[0] * old - shares[1] * new, sum(shares) - 1])


PROOFS: list[Proof[Any]] = [
    Proof(
        "blend-is-convex",
        "A blend weighs the old and the new value by positive shares that sum to 1.",
        Scope.ALL_SIZES,
        _is_an_average,
        formulas.blend,
        lambda old, old_count, new, new_count: old + (new - old) * new_count / old_count,
    ),
    Proof(
        "cholesky-bordering",
        "If LLᵀ = K + N and Lv = k(Z, z), then L with the new row (vᵀ, √squared_pivot) factors the larger system.",
        Scope.ALL_SIZES,
        _borders_the_factor,
        formulas.squared_pivot,
        lambda prior, noise, explained: prior - explained,
    ),
    Proof(
        "cholesky-rotation",
        "Each rotation clears one entry of the spill, leaves a positive pivot, and keeps LLᵀ + spill·spillᵀ. "
        "By induction on the columns, the result factors the smaller system.",
        Scope.ALL_SIZES,
        _folds_the_spill_away,
        (formulas.rotation, formulas.rotate),
        (
            formulas.rotation,
            lambda entry, spill, cos, sin: (cos * entry + sin * spill, cos * spill + sin * entry),
        ),
    ),
    Proof(
        "merged-likelihood",
        "Two particles at one point, and their count-weighted mean with noise σ²/count, have likelihoods "
        "that differ by a factor that does not depend on the function.",
        Scope.ALL_SIZES,
        _keeps_the_likelihood,
        (formulas.blend, formulas.counted_noise),
        (formulas.blend, lambda noise, count: noise),
        ("Bayes' rule",),
    ),
]
