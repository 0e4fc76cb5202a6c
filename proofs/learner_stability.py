"""GTD2 and emphatic TD are stable off-policy, when no time limit cuts their traces."""

from typing import Any

import sympy
from sympy import MatrixSymbol

from grl_impl.learners.emphatic import ETD
from grl_impl.learners.gradient import GTD2, TDC
from grl_impl.learners.td import TD

from .learner_processes import AnySizeProcess, SymbolicProcess, with_symbols
from .proof import Proof, Scope, same_matrix, vanishes
from .td_structure import DEFINITE

lam, eta = sympy.symbols("lambda eta", positive=True)


def _dissipates(kind: Any) -> bool:
    """G = [[0, −Aᵀ], [ηA, ηC]], so η‖w‖² + ‖h‖² falls at the rate 2ηhᵀCh. If h stays 0, then Aw = 0."""
    any_matrix = MatrixSymbol("Q", AnySizeProcess.n, AnySizeProcess.n)
    # With λ > 0, the chain is written in terms of Q = I − λγP, so that SymPy can cancel Q⁻¹Q.
    for decay, step in ((0, any_matrix), (lam, (AnySizeProcess.identity - any_matrix) / lam)):
        process: Any = AnySizeProcess(step)
        ((ww, wh), (hw, hh)), _ = with_symbols(kind(), lam=decay, step_ratio=eta).expected_system(process)
        A, _ = with_symbols(TD(), lam=decay).expected_system(process)
        scaled = process.root * process.features
        pairs = (ww, 0 * A), (wh.T, -A), (hw, eta * A), (hh, eta * scaled.T * scaled)
        if not all(same_matrix(found.expand(), wanted.expand()) for found, wanted in pairs):
            return False
    return True


def _columns_sum_to_the_weights(kind: Any) -> bool:
    """A = ΦᵀKΦ with K = diag(m)(I − λP)⁻¹(I − P), whose column sums are dᵀ times a rational function of P.

    Such functions commute, so one state shows that it is 1. K = diag(m)(I − Pλ) for a substochastic
    Pλ = (1 − λ)(I − λP)⁻¹P, so its rows have sums of at least 0, and `td-dominance` applies.
    """
    p, d, gamma = sympy.symbols("p d gamma", positive=True)
    process: Any = SymbolicProcess([[[p]]], [[1]], [d], gamma)
    learner = with_symbols(kind(), lam=lam)
    (column_sum,), step = learner.expected_system(process)[0], gamma * p
    emphasis = d * (lam + (1 - lam) / (1 - step))
    return vanishes([column_sum - d, column_sum - emphasis * (1 - (1 - lam) * step / (1 - lam * step))])


PROOFS = (
    Proof(
        "gtd2-stable",
        "With no time limit, GTD2(λ) is stable for every step ratio and any weights, if A and C are nonsingular.",
        Scope.ALL_SIZES,
        _dissipates,
        GTD2,
        TDC,
        ("LaSalle's invariance principle",),
    ),
    Proof(
        "emphatic-td-stable",
        "With no time limit, γ < 1 and weight on every state, the columns of emphatic TD(λ)'s key matrix "
        "sum to the weights, so it is stable for any features and policies.",
        Scope.ALL_SIZES,
        _columns_sum_to_the_weights,
        ETD,
        TD,
        ("an identity of rational functions in one variable holds at any matrix where they exist", DEFINITE),
    ),
)
