"""Numbers that mean exactly what was written, and their nearest doubles."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property, lru_cache
from numbers import Rational
from typing import Any

import numpy as np
from flint import acb, fmpq, fmpq_mat, fmpq_poly

from grl_impl.numerics.budget import afford, conversion_price
from grl_impl.numerics.matrices import Array, Matrix, is_dense, submatrix

SparseRow = dict[int, fmpq]

LARGEST = 1e150  # so that a product of two numbers is still a double
LONGEST_TEXT = 4000


def rational(number: object) -> fmpq:
    """The exact value of a number or of its text. A float means its shortest decimal.

    Raises ValueError, with the cause, for anything else.
    """
    if type(number) is float:
        return _from_float(number)
    if isinstance(number, fmpq):
        return number
    if isinstance(number, float | np.floating):
        return _from_decimal(Decimal(str(number)))
    if isinstance(number, Rational):
        return fmpq(int(number.numerator), int(number.denominator))
    if isinstance(number, Decimal):
        return _from_decimal(number)
    if not isinstance(number, str):
        raise ValueError(f"{number!r:.40} is not a number")
    if len(number) > LONGEST_TEXT:
        raise ValueError(f"a number may have at most {LONGEST_TEXT} characters")
    try:
        top, slash, bottom = number.replace("−", "-").partition("/")
        return _from_decimal(Decimal(top)) / (_from_decimal(Decimal(bottom)) if slash else 1)
    except (InvalidOperation, ZeroDivisionError):
        raise ValueError(f"{number!r:.40} is not a number") from None


@lru_cache(4096)
def _from_float(number: float) -> fmpq:
    """Tables repeat their numbers."""
    return _from_decimal(Decimal(repr(number)))


def _from_decimal(decimal: Decimal) -> fmpq:
    if not decimal.is_finite():
        raise ValueError(f"{decimal} is not a finite number")
    if decimal and abs(decimal.adjusted()) > LONGEST_TEXT:
        raise ValueError(f"{decimal:.3g} is outside the range of floating point")
    return fmpq(*decimal.as_integer_ratio())


def nearest_float(number: fmpq) -> float:
    """Correctly rounded, as Python's division of integers is. What is too large becomes infinite."""
    try:
        return int(number.p) / int(number.q)
    except OverflowError:
        return np.inf if number > 0 else -np.inf


def nearest_floats(matrix: fmpq_mat) -> Array:
    floats = np.array([nearest_float(entry) for entry in matrix.entries()])
    return floats.reshape(matrix.nrows(), matrix.ncols())


def rational_matrix(rows: Sequence[SparseRow], columns: int) -> fmpq_mat:
    matrix = fmpq_mat(len(rows), columns)
    for i, row in enumerate(rows):
        for j, entry in row.items():
            matrix[i, j] = entry
    return matrix


def longest_entry(matrix: fmpq_mat) -> int:
    """In bits, over the common denominator."""
    numerators, denominator = matrix.numer_denom()
    return max(entry.bit_length() for entry in [*numerators.entries(), denominator])


def left_null_space(matrix: fmpq_mat) -> fmpq_mat:
    """A basis, as columns."""
    basis, nullity = matrix.transpose().numer_denom()[0].nullspace()
    return fmpq_mat(matrix.nrows(), nullity, [entry for row in basis.tolist() for entry in row[:nullity]])


def enclosed_roots(polynomial: fmpq_poly) -> list[acb]:
    """Each as often as it occurs, in a ball at the working precision."""
    roots: Any = polynomial.complex_roots()
    return [root for root, times in roots for _ in range(times)]


def exact_sum(row: SparseRow) -> fmpq:
    return sum(row.values(), fmpq())


@dataclass(frozen=True)
class Numbers:
    """An array of exact numbers, held as their nearest doubles. Only a zero has 0.0 as its double.

    Each is the shortest decimal of its double, unless `written` holds it. That array has the shape of a
    dense `floats`, or of the stored entries of a sparse one. `literal` says that the numbers were written
    out, so that no error in them is excused as floating point's. `precision` is that of the type that they
    came in.
    """

    floats: Matrix
    written: Array | None = None
    literal: bool = False
    precision: float = float(np.finfo(float).eps)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.floats.shape)

    @property
    def stored(self) -> Array:
        stored: Array = self.floats if is_dense(self.floats) else self.floats.data
        return stored

    def as_rows(self, count: int) -> "Numbers":
        """The same numbers as a matrix with `count` rows. A sparse one has them already."""
        if not is_dense(self.floats):
            return self
        written = None if self.written is None else self.written.reshape(count, -1)
        return Numbers(self.floats.reshape(count, -1), written, self.literal, self.precision)

    def select(self, rows: Array, columns: Array) -> "Numbers":
        if self.written is None or is_dense(self.floats):
            written = None if self.written is None else submatrix(self.written, rows, columns)
            return Numbers(submatrix(self.floats, rows, columns), written)
        places = self.floats.copy()
        places.data = np.arange(1.0, places.nnz + 1)
        places = submatrix(places, rows, columns)
        kept = places.data.astype(int) - 1
        places.data = self.floats.data[kept]
        return Numbers(places, self.written[kept])

    def keys(self) -> Array:
        """An integer for each stored number. Equal keys mean equal numbers, which doubles alone do not."""
        if self.written is None:
            return np.ascontiguousarray(self.stored, float).view(np.int64)
        known: dict[object, int] = {}
        # With its type, since the float 0.1 means 1/10 and yet equals the Decimal of its binary value.
        keys = np.frompyfunc(lambda entry: known.setdefault((type(entry), entry), len(known)), 1, 1)(self.written)
        return np.asarray(keys, np.int64)

    def row_keys(self) -> Array:
        """`keys`, as a dense table."""
        if is_dense(self.floats):
            return self.keys()
        table = np.full(self.shape, -1)
        table[tuple(self.floats.tocoo().coords)] = self.keys()
        return table

    def count_nonzero(self) -> int:
        return int(np.count_nonzero(self.stored))

    def row(self, index: int) -> SparseRow:
        """The exact non-zeros of one row, and any zeros that a sparse matrix stores."""
        source = self.stored if self.written is None else self.written
        if is_dense(self.floats):
            columns = self.floats[index].nonzero()[0]
            entries = source[index, columns]
        else:
            span = slice(*self.floats.indptr[index : index + 2])
            columns, entries = self.floats.indices[span], source[span]
        return dict(zip(columns.tolist(), map(rational, entries.tolist()), strict=True))

    def rows(self) -> list[SparseRow]:
        return [self.row(index) for index in range(self.shape[0])]

    def exact(self, budget: float) -> fmpq_mat:
        price = conversion_price(self.count_nonzero() + self.shape[0] * self.shape[1] // 10)
        afford("reading the numbers exactly", price, budget)
        return rational_matrix(self.rows(), self.shape[1])

    @cached_property
    def are_integers(self) -> bool:
        """Whether every number is an integer that its double holds exactly."""
        sample = self.stored.ravel()[:64]  # usually settles it without a pass over the whole
        if not all((part == np.rint(part)).all() for part in (sample, self.stored)):
            return False
        if np.abs(self.stored).max(initial=0) >= 2**53:
            return False
        return self.written is None or all(rational(entry).q == 1 for entry in self.written.flat)
