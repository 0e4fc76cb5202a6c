"""The last stage: the characteristic polynomial and Routh's test, with no rounding."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from flint import arb, fmpq, fmpq_mat, fmpq_poly

from grl_impl.numerics.budget import afford, characteristic_price, solve_price
from grl_impl.numerics.rationals import enclosed_roots, longest_entry
from grl_impl.stability.system import Decision, Finding
from grl_spec.precision import working_precision
from grl_spec.verdict import Kind, Verdict

if TYPE_CHECKING:
    from grl_spec.certificate import Witness


def characteristic_polynomial(matrix: fmpq_mat, budget: float) -> fmpq_poly:
    afford("the characteristic polynomial", characteristic_price(matrix.nrows(), longest_entry(matrix)), budget)
    return matrix.charpoly()


def without_zero_roots(polynomial: fmpq_poly) -> tuple[fmpq_poly, int]:
    coefficients = polynomial.coeffs()
    zeros = next(power for power, coefficient in enumerate(coefficients) if coefficient)
    return fmpq_poly(coefficients[zeros:]), zeros


def decide_exactly(matrix: fmpq_mat, offset: fmpq_mat, kind: Kind, budget: float) -> Decision:
    if kind == "solve":
        return _decide_solvability(matrix, offset, budget)
    polynomial = characteristic_polynomial(matrix, budget)
    rest, zeros = without_zero_roots(polynomial)
    nullity = matrix.nrows() - matrix.rank() if zeros else 0
    judged = _disc_to_half_plane(rest) if kind == "map" else rest
    finding: Finding = "stable"
    if not has_only_right_roots(judged):
        finding = "neutral" if _only_circles(judged) else "unstable"
    elif judged.degree() < rest.degree():  # the map has the eigenvalue −1
        finding = "neutral"
    elif nullity < zeros:
        finding = "defective"
    elif nullity and _rank_beside(matrix, offset) > matrix.nrows() - nullity:
        finding = "drift"
    verdict: Verdict = "converges" if finding == "stable" else "diverges"
    return Decision(verdict, "exact", finding, partial(_witness, polynomial), nullity)


def _decide_solvability(matrix: fmpq_mat, offset: fmpq_mat, budget: float) -> Decision:
    afford("the exact rank", solve_price(matrix.nrows(), longest_entry(matrix)), budget)
    rank = matrix.rank()
    witness, nullity = partial(_rank_witness, rank), matrix.nrows() - rank
    if _rank_beside(matrix, offset) > rank:
        return Decision("diverges", "exact", "drift", witness, nullity)
    return Decision("converges", "exact", "solvable", witness, nullity)


def _rank_beside(matrix: fmpq_mat, offset: fmpq_mat) -> int:
    return fmpq_mat([*matrix.transpose().tolist(), offset.entries()]).rank()


def _disc_to_half_plane(polynomial: fmpq_poly) -> fmpq_poly:
    """Has a root e/(2 − e) for each root e but 2. It is right of the axis just when |1 − e| < 1."""
    degree, twice, one_plus = polynomial.degree(), fmpq_poly([0, 2]), fmpq_poly([1, 1])
    terms = (c * twice**power * one_plus ** (degree - power) for power, c in enumerate(polynomial.coeffs()))
    return sum(terms, fmpq_poly())


def has_only_right_roots(polynomial: fmpq_poly) -> bool:
    """Whether every root has positive real part."""
    leading_first = polynomial.coeffs()[::-1]
    mirrored = [(-1) ** power * entry / leading_first[0] for power, entry in enumerate(leading_first)]
    # Balls decide fast, unless a pivot is exactly zero. Rationals always decide, but their entries swell.
    longest = max(entry.height_bits() for entry in mirrored)
    precision = 128
    while precision <= max(4 * longest, 1024):
        with working_precision(precision):
            if (answer := _routh([arb(entry) for entry in mirrored])) is not None:
                return answer
        precision *= 4
    return bool(_routh(mirrored))


def _routh(coefficients: Sequence[Any]) -> bool | None:
    """Whether a monic polynomial has all its roots left of the axis. None if a ball is too wide to say."""
    upper, lower = list(coefficients[0::2]), list(coefficients[1::2])
    while lower:
        if not lower[0] > 0:
            return False if lower[0] <= 0 else None
        ratio = upper[0] / lower[0]
        upper, lower = lower, [a - ratio * b for a, b in zip(upper[1:], [*lower[1:], 0], strict=False)]
    return True


def _only_circles(polynomial: fmpq_poly) -> bool:
    """Whether the roots that are not right of the axis all lie on it."""
    mirror = polynomial(fmpq_poly([0, -1]))
    paired = polynomial.gcd(mirror)  # the roots λ for which −λ is a root too; it is even
    if paired.degree() == 0 or not has_only_right_roots(polynomial // paired):
        return False
    squares = enclosed_roots(fmpq_poly(paired.coeffs()[0::2]))
    return all(root.imag == 0 and root.real < fmpq() for root in squares)


def _witness(polynomial: fmpq_poly) -> "Witness":
    from grl_spec.certificate import Characteristic

    return Characteristic(coefficients=[str(coefficient) for coefficient in polynomial.coeffs()])


def _rank_witness(rank: int) -> "Witness":
    from grl_spec.certificate import Rank

    return Rank(rank=rank)
