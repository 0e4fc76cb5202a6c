"""Kernels that are a polynomial in dot = Σ xᵢyᵢ / lengthscaleᵢ²."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from grl_impl.kernels import monomials, profiles
from grl_impl.kernels.base import ROTATION, Kernel, fixed_dimension, gather
from grl_impl.kernels.blocks import row_products, squared_row_norms
from grl_impl.kernels.inputs import (
    PerCoordinate,
    as_count,
    as_number,
    as_per_coordinate,
    overflow_error,
    refusing_overflow,
)
from grl_impl.kernels.monomials import Monomials
from grl_impl.numerics.compilation import INDEX, NUMBER, OUT_VECTOR, compile_loop
from grl_impl.numerics.vector_dual import Dual
from grl_impl.numerics.vector_threads import share_rows
from grl_spec.kernel_protocols import Array

SAFE_SIZE = 1e300


def _raise_each(dots: Array, offset: Any, degree: int) -> None:
    for i in range(len(dots)):
        dots[i] = profiles.polynomial(dots[i], offset, degree)


@cache
def _raising_loop() -> Callable[..., Any]:
    """It multiplies, where NumPy would call `pow`."""
    return compile_loop(_raise_each, OUT_VECTOR, NUMBER, INDEX)


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(offset + dot)^degree. An offset of 0 has no logarithm, so it is not learnable and stays 0."""

    degree: int = 2
    offset: float = 1.0
    lengthscale: PerCoordinate = 1.0

    def __post_init__(self) -> None:
        self._normalise("degree", as_count)
        self._normalise("offset", lambda name, given: as_number(name, given, low=0))
        self._normalise("lengthscale", as_per_coordinate)

    @property
    def learnable(self) -> tuple[str, ...]:
        return ("lengthscale", "offset") if self.offset else ("lengthscale",)

    @cached_property
    def dimension(self) -> int | None:
        return fixed_dimension(self.lengthscale)

    @property
    def invariances(self) -> frozenset[str]:
        return ROTATION if np.ptp(self.lengthscale) == 0 else frozenset()

    def gram(self, X: Array, Y: Array) -> Array:
        """The entries are searched for an overflow only if the sizes of the points allow one."""
        with np.errstate(over="ignore", invalid="ignore"):
            left, right = self._scaled(X), self._scaled(Y)
            largest_dot = X.shape[1] * np.abs(left).max(initial=0) * np.abs(right).max(initial=0)
            may_overflow = not (self.offset + largest_dot) ** self.degree < SAFE_SIZE
        gram = row_products(left, right)
        if (self.degree, self.offset) != (1, 0):
            raise_each = _raising_loop()
            share_rows(
                lambda start, stop: raise_each(gram[start:stop].ravel(), self.offset, self.degree), len(X), 4 * len(Y)
            )
        if may_overflow and not np.isfinite(gram).all():
            raise overflow_error(self)
        return gram

    @refusing_overflow
    def gram_diagonal(self, X: Array) -> Array:
        diagonal: Array = self._of_dot(squared_row_norms(self._scaled(X)))
        return diagonal

    @refusing_overflow
    def gram_by_input(self, X: Array, Y: Array) -> Array:
        return self._slope(X, Y) * self._scaled(self._scaled(Y))

    @refusing_overflow
    def gram_by_parameters(self, X: Array, Y: Array) -> Array:
        slope = self._slope(X, Y)
        by_lengthscale = gather(self.lengthscale, -2 * slope * self._scaled(X)[:, None] * self._scaled(Y))
        return np.concatenate([by_lengthscale, slope * self.offset], axis=2) if self.offset else by_lengthscale

    def monomials(self, dimension: int) -> Monomials | None:
        dot = monomials.linear(self._scaled(self._scaled(np.ones(dimension))))
        power = base = monomials.plus(monomials.constant(self.offset, dimension), dot)
        for _ in range(self.degree - 1):
            power = monomials.times(power, base)
        return power

    def _scaled(self, X: Array) -> Array:
        scaled: Array = X / np.asarray(self.lengthscale)
        return scaled

    def _dots(self, X: Array, Y: Array) -> Array:
        return row_products(self._scaled(X), self._scaled(Y))

    def _of_dot(self, dot: Any) -> Any:
        offset: Any = self.offset
        return profiles.polynomial(dot, offset, self.degree)

    def _slope(self, X: Array, Y: Array) -> Array:
        slope: Array = self._of_dot(Dual(self._dots(X, Y)[..., None], 1.0)).slope
        return slope

    @classmethod
    def examples(cls) -> Sequence[Kernel]:
        return cls(), cls(degree=3, offset=0.5, lengthscale=2.0), cls(offset=0.0)


@dataclass(frozen=True)
class Linear(Polynomial):
    """dot itself, whose functions are the linear ones through the origin."""

    degree: int = field(default=1, init=False, repr=False)
    offset: float = field(default=0.0, init=False, repr=False)

    @classmethod
    def examples(cls) -> Sequence[Kernel]:
        return cls(), cls(lengthscale=0.5)
