"""An algorithm as an online learner, in exact numbers that know how far rounding could move them."""

from copy import copy
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from grl_spec.learner_algorithms import Algorithm
from grl_spec.learner_protocols import Vector
from grl_spec.learner_rule import Step, Vectors


class Sized:
    """An exact value, and the `size` that it would have if no sum on the way to it had cancelled.

    In whatever order the sums are taken, n roundings of relative size u move it by about n·u·size at most.
    """

    __slots__ = ("size", "value")

    def __init__(self, value: fmpq, size: float) -> None:
        self.value, self.size = value, size

    def __add__(self, other: Any) -> "Sized":
        other = sized(other)
        return Sized(self.value + other.value, self.size + other.size)

    def __mul__(self, other: Any) -> "Sized":
        other = sized(other)
        return Sized(self.value * other.value, self.size * other.size)

    def __sub__(self, other: Any) -> "Sized":
        other = sized(other)
        return Sized(self.value - other.value, self.size + other.size)

    def __rsub__(self, other: Any) -> "Sized":
        return sized(other) - self

    __radd__, __rmul__ = __add__, __mul__


def sized(number: Any) -> Sized:
    if isinstance(number, Sized):
        return number
    return Sized(fmpq(*number.as_integer_ratio()), abs(float(number)))


def sized_vector(numbers: Any) -> Vector:
    return np.array([sized(number) for number in numbers], dtype=object)


def pseudo_inverse(matrix: fmpq_mat) -> fmpq_mat:
    """If the rows of R are a basis of the matrix's rows, and C = matrix·Rᵀ, it is Rᵀ(CᵀC)⁻¹Cᵀ."""
    echelon, rank = matrix.rref()
    if not rank:
        return matrix.transpose()
    basis = fmpq_mat(echelon.tolist()[:rank]).transpose()
    image = matrix * basis
    return basis * (image.transpose() * image).solve(image.transpose())


class ReferenceLearner:
    def __init__(self, algorithm: Algorithm, n_features: int, step_size: float) -> None:
        self._algorithm, self._step_size = algorithm, Fraction(step_size)
        self._zero = sized_vector([0] * n_features)
        self._u: Vectors = (self._zero,) * algorithm.vectors
        self._episode: list[Step] = []
        self._waiting = 0  # the first step of the episode whose update has not been applied
        self._updates = 0
        self._data: list[tuple[list[Step], int]] = []

    @property
    def weights(self) -> Vector:
        return self._root(self._zero) if self._algorithm.name == "lstd" else self._u[0]

    def assign(self, weights: Any) -> None:
        w = sized_vector(weights)
        self._u = (w, w) if self._algorithm.has_target else (w, *self._u[1:])

    def start_episode(self) -> None:
        self._episode, self._waiting = [], 0

    def update(self, step: Step) -> None:
        self._episode.append(step)
        if len(self._episode) - self._waiting >= self._algorithm.rule.horizon:
            self._apply()

    def replaying(self, step: Step) -> "ReferenceLearner":
        """A copy that has learned from this transition alone."""
        other = copy(self)
        other.start_episode()
        other.update(step)
        return other

    @property
    def state(self) -> tuple[fmpq, ...]:
        return tuple(entry.value for vector in self._u for entry in vector)

    def end_episode(self) -> None:
        while self._waiting < len(self._episode):
            self._apply()

    def sweep(self) -> None:
        w = self._root(self._u[0])
        self._u = w, w

    def _apply(self) -> None:
        algorithm, t = self._algorithm, self._waiting
        self._waiting, self._updates = t + 1, self._updates + 1
        if algorithm.name in ("lstd", "fitted"):
            self._data.append((self._episode.copy(), t))
            return
        moves = algorithm.direction(self._u, self._episode, t)
        self._u = tuple(old + move * self._step_size for old, move in zip(self._u, moves, strict=True))
        if algorithm.period and self._updates % algorithm.period == 0:
            self._u = self._u[0], self._u[0]

    def _root(self, start: Vector) -> Vector:
        """The weights nearest to `start` at which the directions of all the data sum to the least."""

        def total(w: Vector) -> Any:
            u = (w, *self._u[1:])
            return sum((self._algorithm.direction(u, *datum)[0] for datum in self._data), self._zero)

        offset, at_zero = total(start), total(self._zero)
        columns = [at_zero - total(sized_vector(unit)) for unit in np.eye(len(start))]
        inverse = pseudo_inverse(fmpq_mat([[entry.value for entry in each] for each in columns]).transpose())
        move = (inverse * fmpq_mat([[entry.value] for entry in offset])).entries()
        # To first order, a least-squares solution moves by ‖A⁺‖(‖δb‖ + 2‖δA‖‖w‖ + ‖A⁺‖‖δA‖‖residual‖).
        residual = offset - sum(column * Sized(step, 0) for column, step in zip(columns, move, strict=True))
        gain, length, left = map(_norm, (inverse.entries(), move, [entry.value for entry in residual]))
        matrix_size = _norm([entry.size for column in columns for entry in column])
        size = gain * (_norm([entry.size for entry in offset]) + matrix_size * (2 * length + gain * left))
        return np.asarray(start + np.array([Sized(step, size) for step in move]))


def _norm(numbers: Any) -> float:
    return float(np.linalg.norm([float(number) for number in numbers]))
