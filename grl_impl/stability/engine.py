"""The order of the stages. Floating point may search; only a checked bound or exact arithmetic decides."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from grl_impl.numerics.budget import OverBudget
from grl_impl.numerics.enclosure import Enclosure
from grl_impl.numerics.matrices import diagonal_matrix
from grl_impl.stability.eigenpair import prove_by_eigenpair
from grl_impl.stability.exact import decide_exactly
from grl_impl.stability.invertible import prove_invertible
from grl_impl.stability.lyapunov import prove_by_lyapunov, prove_definite
from grl_impl.stability.search import Mode, precisions, search
from grl_impl.stability.system import Decision, LinearSystem, Reduced
from grl_spec.verdict import bound_in_words

MOST_FEATURES = 10_000  # the floating-point stages hold about ten matrices of this size
QUICK_BUDGET = 0.5
FIRST_SHIFT = 1e-9  # of the largest entry
SHIFT_RATIO = 4


def decide_quickly(system: LinearSystem, budget: float) -> Decision | None:
    """A theorem, a floating-point proof, or exact arithmetic within `budget`: whichever comes first."""
    with np.errstate(all="ignore"), suppress(OverBudget):  # an overflow fails the proof that it is part of
        if (decision := system.structure()) or system.size > MOST_FEATURES:
            return decision
        prove = prove_invertible if system.kind == "solve" else decide_in_floats
        return next(filter(None, map(prove, system.reductions())), None) or _exactly(system, budget)
    return None


def decide(system: LinearSystem, budget: float) -> Decision:
    """Stops at the first stage that gives a proof."""
    if decision := decide_quickly(system, min(budget, QUICK_BUDGET)):
        return decision
    if system.size > MOST_FEATURES:
        limit = f"no theorem applies, and the limit is {MOST_FEATURES} weights"
        return Decision("undecided", "none", "unknown", detail=limit)
    try:
        system.matrix  # noqa: B018
    except OverBudget as refusal:
        reason = f"no theorem applies, and the matrix is too costly to form ({refusal})"
        return Decision("undecided", "none", "unknown", detail=reason)
    with np.errstate(all="ignore"):
        # Eigenvalues lost in rounding can hide a plain instability from the search. A shift uncovers it.
        shift = FIRST_SHIFT * float(np.abs(system.matrix.mid).max()) if system.kind == "flow" else 0
        shifted = _shifted(system.matrix, shift) if shift > 0 else None
        if shifted and shifted.verdict == "diverges":
            return shifted
        try:
            return _exactly(system, budget)
        except OverBudget as refusal:
            return _bound_growth(system.matrix, shift, shifted, refusal)


def decide_in_floats(reduced: Reduced) -> Decision | None:
    if decision := prove_definite(reduced):
        return decision
    for precision in precisions(reduced.matrix.mid):
        for found in search(reduced.matrix.mid, precision):
            decision = (
                prove_by_eigenpair(reduced, found) if isinstance(found, Mode) else prove_by_lyapunov(reduced, found)
            )
            if decision:
                return decision
    return None


def _exactly(system: LinearSystem, budget: float) -> Decision:
    return decide_exactly(*system.exact(budget), system.kind, budget)


def _shifted(matrix: Enclosure, shift: float) -> Decision | None:
    """The decision about A + shift·I."""
    moved = matrix + Enclosure.of(diagonal_matrix(np.full(len(matrix.mid), shift)))
    decision = decide_in_floats(Reduced(moved, shift=shift))
    return decision and replace(decision, nullity=None, growth_bound=shift if decision.verdict == "converges" else None)


def _bound_growth(matrix: Enclosure, shift: float, first: Decision | None, refusal: OverBudget) -> Decision:
    """Finds about the least ε for which A + εI is proved stable."""
    best = first
    if best:
        while shift > 0 and (smaller := _shifted(matrix, shift := shift / SHIFT_RATIO)):
            best = smaller
            if best.verdict == "diverges":
                break
    else:
        ceiling = SHIFT_RATIO * len(matrix.mid) * (shift / FIRST_SHIFT + matrix.error_norm())
        while not best and 0 < shift < ceiling < np.inf:
            best = _shifted(matrix, shift := shift * SHIFT_RATIO)
    if best and best.verdict == "diverges":
        return best
    reason = f"floating point gives no proof either way, and exact arithmetic is too costly ({refusal})"
    if not best:
        return Decision("undecided", "none", "unknown", detail=reason)
    assert best.growth_bound is not None
    bound = bound_in_words(best.growth_bound)
    proved = f"it is proved that no eigenvalue has real part below −{bound}, so nothing grows faster"
    return replace(best, verdict="undecided", finding="unknown", detail=f"{reason}; {proved}", robust=False)
