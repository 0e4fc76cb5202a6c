"""What each remedy's expected system is: a gradient, a projection, or TD's own system in disguise."""

from typing import Any

import sympy
from sympy import Matrix, MatrixSymbol, symarray

from grl_impl.learners.gradient import GTD2, TDC, TDRC
from grl_impl.learners.multistep import MonteCarlo
from grl_impl.learners.residual import Residual
from grl_impl.learners.targets import Fitted, PeriodicTarget
from grl_impl.learners.td import TD

from .learner_processes import AnySizeProcess, SymbolicProcess, any_chain, with_symbols
from .proof import Proof, Scope, positive, same_matrix, squared_length, vanishes
from .td_structure import DISSIPATIVE, Ascending

GRADIENT_FLOW = "gradient flow on a linear least-squares problem converges from every start"

w, h = (MatrixSymbol(name, AnySizeProcess.k, 1) for name in "wh")
scaled = AnySizeProcess.root * AnySizeProcess.features  # C is its square
alpha, eta = sympy.symbols("alpha eta", positive=True)


def _is_a_regression(learners: tuple[Any, ...]) -> bool:
    # The chain is written in terms of Q = I − γP, so that SymPy can cancel Q⁻¹Q.
    Q = MatrixSymbol("Q", AnySizeProcess.n, AnySizeProcess.n)
    process: Any = AnySizeProcess(AnySizeProcess.identity - Q)
    wanted = squared_length(scaled), scaled.T * process.root * Q.inverse() * process.reward(None)
    return all(all(map(same_matrix, learner.expected_system(process), wanted)) for learner in learners)


def _fits_the_backed_up_values(fitted: Any) -> bool:
    process = any_chain()
    (gram, right), _ = fitted.expected_system(process)
    pairs = (
        (gram, squared_length(scaled)),
        (right, TD().expected_system(process)[0]),
        (gram - right, process.current.moment(process.step)),  # so CM = ΦᵀDγPΦ, the normal equations of ΠT
    )
    return all(same_matrix(found.expand(), wanted.expand()) for found, wanted in pairs)


def _contraction_is_dissipation(fitted: Any) -> bool:
    M = MatrixSymbol("M", AnySizeProcess.k, AnySizeProcess.k)
    A, before, after = squared_length(scaled) * (AnySizeProcess.eye - M), scaled * w, scaled * M * w
    squares = squared_length(before) - squared_length(after) + squared_length(before - after)
    return _fits_the_backed_up_values(fitted) and same_matrix(w.T * (A + A.T) * w, squares)


def _descends_the_projected_error(kinds: tuple[Any, Any]) -> bool:
    process = any_chain()
    A, b = TD().expected_system(process)
    gap = b - A * w - squared_length(scaled) * h
    for share_of_gap, kind in enumerate(kinds):
        rows, offsets = with_symbols(kind(), step_ratio=eta).expected_system(process)
        for_w, for_h = (g - on_w * w - on_h * h for (on_w, on_h), (g,) in zip(rows, offsets, strict=True))
        if not (same_matrix(for_w, A.T * h + share_of_gap * gap) and same_matrix(for_h, eta * gap)):
            return False
    return True


def _descends_the_bellman_error(learner: Any) -> bool:
    process = any_chain()
    design = process.root * (process.features - process.step * process.features)
    wanted = squared_length(design), design.T * process.root * process.reward(None)
    return all(map(same_matrix, learner.expected_system(process), wanted))


def _periodic_and_plain(base: Any, period: int) -> tuple[Any, Any]:
    """[G g] of one period, and of TD."""
    moves, features, weights = symarray("p", (2, 1, 2)), symarray("phi", (2, 2)), symarray("d", 2)
    process: Any = SymbolicProcess(moves, features, weights, sympy.Symbol("gamma"), rewards=symarray("r", (2, 1)))
    periodic = with_symbols(PeriodicTarget(base=base, period=period, step_size=1), step_size=alpha)
    return Matrix.hstack(*periodic.expected_system(process)), Matrix.hstack(*TD().expected_system(process))


def _is_td_to_first_order(base: Any) -> bool:
    for period in (1, 2, 3):
        periodic, plain = _periodic_and_plain(base, period)
        if not vanishes((periodic.diff(alpha).subs(alpha, 0) - period * plain).expand()):
            return False
    return True


def _grows_at_every_step_size(base: Any) -> bool:
    growth, turn = sympy.Symbol("growth", positive=True), sympy.Symbol("turn", real=True)
    eigenvalue = -growth + sympy.I * turn
    # Along an eigenvector A acts as a number. This process of one state has that number as its A.
    process: Any = SymbolicProcess([[[1 - eigenvalue]]], [[1]], [1], 1)
    one_step = with_symbols(PeriodicTarget(base=base, period=1, step_size=1), step_size=alpha)
    factor = 1 - one_step.expected_system(process)[0][0]
    return positive(sympy.expand(factor * sympy.conjugate(factor) - 1))


PROOFS: list[Proof[Any]] = [
    Proof(
        "returns-are-regression",
        "For Monte Carlo and TD(1), A = ΦᵀDΦ and b = ΦᵀDv, where v holds the target's true values.",
        Scope.ALL_SIZES,
        _is_a_regression,
        (MonteCarlo(), TD(lam=1)),
        (MonteCarlo(), TD(lam="1/2")),
        (GRADIENT_FLOW,),
    ),
    Proof(
        "contraction-is-dissipation",
        "A = C(I − M), where C = ΦᵀDΦ and M is ΠT's matrix on the weights. So with v = Φw and u = ΦMw, "
        "2wᵀAw = ‖v‖² − ‖u‖² + ‖v − u‖² in the D norm.",
        Scope.ALL_SIZES,
        _contraction_is_dissipation,
        Fitted(),
        Fitted(base=Ascending()),
        (DISSIPATIVE,),
    ),
    Proof(
        "mspbe-gradient",
        "The second vector of GTD2 and of TDC rests where Ch = b − Aw, and there the mean update of w is Aᵀh.",
        Scope.ALL_SIZES,
        _descends_the_projected_error,
        (GTD2, TDC),
        (GTD2, TDRC),
        ("the gradient of (b − Aw)ᵀC⁻¹(b − Aw) is −2AᵀC⁻¹(b − Aw)",),
    ),
    Proof(
        "msbe-gradient",
        "Residual gradient's system is the normal equations of ‖r − (I − γP)Φw‖² in the D norm.",
        Scope.ALL_SIZES,
        _descends_the_bellman_error,
        Residual(),
        TD(),
        (GRADIENT_FLOW,),
    ),
    Proof(
        "period-first-order",
        "With two states, two features and a period K of 1, 2 or 3, one period's update is Kα(b − Aw) + O(α²).",
        Scope.FIXED_SIZE,
        _is_td_to_first_order,
        TD(),
        Ascending(),
    ),
    Proof(
        "growth-at-every-step",
        "If an eigenvalue e has negative real part, then |1 − αe| > 1 for every α > 0.",
        Scope.ALL_SIZES,
        _grows_at_every_step_size,
        TD(),
        Ascending(),
    ),
]
