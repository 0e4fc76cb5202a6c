"""Proves that a true eigenvalue lies near a computed one. A small residual alone does not.

Let B = A − λI + t·vvᴴ have no singular value below s, and let r bound ‖Av − λv‖. If 4rt‖v‖ ≤ s² and
2r < s‖v‖, Brouwer's theorem gives an eigenvalue within 2rt‖v‖/s of λ.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from grl_impl.numerics.definite import proves_definite
from grl_impl.numerics.enclosure import Enclosure, Magnitude
from grl_impl.numerics.matrices import Array, add_to_diagonal, inverse, length_bound, lower_gram, multiply
from grl_impl.numerics.rounding import UNIT, accumulated, below, compounded
from grl_impl.stability.search import Mode
from grl_impl.stability.system import Decision, Reduced

if TYPE_CHECKING:
    from grl_spec.certificate import Witness

REFINEMENTS = 6
MARGIN = 1.01  # far more than the roundings in the few scalar operations that it covers
LONGEST = 1.001  # the vector is normalised; this bounds its length, and its reciprocal


def prove_by_eigenpair(reduced: Reduced, mode: Mode) -> Decision | None:
    vector = mode.vector.astype(np.result_type(mode.vector, float))
    pair = _Pair.along(reduced.matrix, vector)
    if not pair.value.real < 0:
        return None
    if not pair.is_separated_by_gram():
        if (approximate := inverse(pair.bordered.mid)) is None:
            return None
        pair = pair.refined(approximate)
        if not pair.is_separated_by_inverse(approximate):
            return None
    witness = partial(_witness, reduced, pair.value, pair.vector, pair.separation)
    return Decision("diverges", "eigenpair", "unstable", witness, robust=reduced.robust)


def _times(matrix: Array, vector: Array) -> Array:
    """Keeps a real matrix real."""
    if np.iscomplexobj(matrix) or not np.iscomplexobj(vector):
        return np.asarray(multiply(matrix, vector))
    return np.asarray(multiply(matrix, vector.real.copy()) + 1j * multiply(matrix, vector.imag.copy()))


def _product_error(matrix: Array) -> float:
    """Of an inner product with one of its rows. A complex one takes twice the terms, in two parts."""
    return accumulated((3 if np.iscomplexobj(matrix) else 1) * (len(matrix) + 1))


@dataclass(frozen=True)
class _Pair:
    matrix: Enclosure
    value: complex
    vector: Array

    @classmethod
    def along(cls, matrix: Enclosure, direction: Array) -> "_Pair":
        vector = direction / np.linalg.norm(direction)
        return cls(matrix, np.vdot(vector, _times(matrix.mid, vector)).item(), vector)

    @property
    def border(self) -> float:
        return abs(self.value)

    @cached_property
    def residual(self) -> Array:
        return _times(self.matrix.mid, self.vector) - self.value * self.vector

    @cached_property
    def separation(self) -> float:
        """The least s that makes the theorem apply and keeps the eigenvalue left of the axis."""
        sizes = np.abs(self.vector)
        accuracy = compounded(self.matrix.accuracy, _product_error(self.vector), accumulated(8))
        rounding = accuracy * (self.matrix.magnitude.times(sizes) + self.border * sizes)
        r, t = length_bound(np.abs(self.residual) + rounding), self.border * LONGEST
        if not (self.value.real < 0 and abs(np.linalg.norm(self.vector) - 1) < (LONGEST - 1) / 2):
            return np.inf
        # The second term also gives 2r < s‖v‖, since t ≥ |Re λ|·LONGEST.
        return MARGIN * max(2 * np.sqrt(r) * np.sqrt(t), 2 * r * (t / -self.value.real))

    @cached_property
    def bordered(self) -> Enclosure:
        vector, sizes = self.vector, np.abs(self.vector)[:, None]
        mid = np.multiply.outer(vector.conj(), self.border * vector).T
        mid += self.matrix.mid
        add_to_diagonal(mid, -self.value)
        added = Magnitude.of(self.border * sizes, accumulated(4)) @ Magnitude.of(sizes.T, accumulated(2))
        magnitude = self.matrix.magnitude + added + Magnitude.diagonal(np.full(len(vector), self.border), 4 * UNIT)
        return Enclosure(mid, magnitude, compounded(self.matrix.accuracy, accumulated(12)))

    def is_separated_by_gram(self) -> bool:
        """By BᴴB − s²I ≻ 0. It is the cheaper test, but squares the condition number."""
        mid = self.bordered.mid
        needed = MARGIN * (self.separation + self.bordered.error_norm())
        # The residual is too large, or the square of the eigenvalue would drown in rounding.
        noise = np.sqrt(100 * len(mid) * UNIT) * np.abs(self.matrix.mid.diagonal()).max()
        if not needed < self.border or self.border < noise:
            return False
        sizes = Magnitude.of(mid, accumulated(2))
        error, gram = _product_error(mid), lower_gram(mid)
        return proves_definite(gram, lambda v: MARGIN * (error * (sizes.T @ sizes).times(v) + needed * needed * v))

    def refined(self, approximate_inverse: Array) -> "_Pair":
        """Newton's method, with one inverse for all steps."""
        pair = self
        for _ in range(REFINEMENTS):
            pair = _Pair.along(self.matrix, pair.vector - _times(approximate_inverse, pair.residual))
        return pair

    def is_separated_by_inverse(self, approximate: Array) -> bool:
        """If ‖I − RB‖ ≤ α < 1, no singular value of B is below (1 − α)/‖R‖."""
        bordered, sizes = self.bordered, Magnitude.of(approximate, accumulated(2))
        defect = multiply(approximate, bordered.mid)
        accuracy = compounded(bordered.accuracy, _product_error(defect))
        rounding = Enclosure(defect, sizes @ bordered.magnitude, accuracy).error_norm()
        add_to_diagonal(defect, -1)
        alpha = MARGIN * (length_bound(defect) + rounding)
        return bool(alpha < 0.9 and self.separation * length_bound(approximate) * MARGIN < below(alpha))


def _witness(reduced: Reduced, value: complex, vector: Array, separation: float) -> "Witness":
    from grl_spec.certificate import Eigenpair

    return Eigenpair(
        reduction=reduced.recorded(),
        value=(value.real, float(value.imag)),
        vector=[(entry.real, entry.imag) for entry in vector.astype(complex).tolist()],
        border=abs(value),
        separation=float(separation),
    )
