"""The compiled forms of the elementary functions, and sums, in shapes that LLVM can vectorise.

Numba's own `exp`, `log1p` and `sin` call the C library once a number, which keeps a whole loop scalar.
These have no calls and no jumps, and err by a few units in the last place at most.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray

from grl_impl.numerics import elementary

F = TypeVar("F", bound=Callable[..., Any])

# Fused multiply-adds, and no other licence: reassociation would undo the range reductions below.
JIT_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}
INLINE_OPTIONS = JIT_OPTIONS | {"forceinline": True}

LN2_HIGH = 0.6931471803691238  # its last 21 bits are 0, so that multiples of it are exact
LN2_LOW = 1.9082149292705877e-10
LOG2_E = 1 / math.log(2)
ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which lands in the low bits
SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

# (exp(r) − 1 − r)/r², highest power first. Cutting its Chebyshev series saves two terms of Taylor's.
_EXP_TAYLOR = Polynomial([1 / math.factorial(k) for k in range(2, 18)])
_EXP_CUT = _EXP_TAYLOR.convert([-0.35, 0.35], Chebyshev).truncate(10).convert(kind=Polynomial)
EXP_TAIL = tuple(float(coefficient.real) for coefficient in _EXP_CUT.coef[::-1])

# Taylor coefficients, highest first, cut where the next term is below the rounding error.
ATANH_TAIL = tuple(1 / k for k in range(23, 1, -2))
SIN_PI_SERIES = tuple((-1) ** (k // 2) * math.pi**k / math.factorial(k) for k in range(23, 0, -2))


def inlined(function: F) -> F:
    """Let compiled code call `function`, which stays plain Python for everyone else."""
    return cast(F, register_jitable(**INLINE_OPTIONS)(function))


def compiled_form_of(function: Callable[..., Any], kind: Any = types.Number) -> Callable[[F], F]:
    """Make the decorated function stand for `function` in compiled calls with an argument of this kind."""

    def register(implementation: F) -> F:
        def choose(*arguments: Any) -> Callable[..., Any] | None:
            return implementation if any(isinstance(argument, kind) for argument in arguments) else None

        # Not strict, or Numba would refuse an implementation that has annotations.
        overload(function, jit_options=INLINE_OPTIONS, strict=False)(choose)
        return implementation

    return register


def _emit_polynomial(typing_context: Any, coefficients: Any, x: Any) -> Any:
    """Estrin's scheme, whose short chains of operations overlap where Horner's long one waits.

    It is written out term by term: LLVM leaves part of a loop this long rolled, and then cannot vectorise.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms, power = cgutils.unpack_tuple(builder, arguments[0])[::-1], arguments[1]
        while len(terms) > 1:
            pairs = [
                builder.fadd(builder.fmul(high, power, flags=["contract"]), low, flags=["contract"])
                for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
        return terms[0]

    return types.float64(coefficients, types.float64), emit


_polynomial: Callable[[tuple[float, ...], float], float] = intrinsic(_emit_polynomial)


def _emit_fused(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), emit


_fused: Callable[[float, float, float], float] = intrinsic(_emit_fused)


@inlined
def fused(a: float, b: float, c: float) -> float:
    """a·b + c with one rounding, on any processor. For compiled code only."""
    return _fused(a, b, c)


@inlined
def _bits(x: float) -> int:
    return np.float64(x).view(np.int64)  # type: ignore[return-value]


@inlined
def _from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@compiled_form_of(elementary.exp)
def _exp(x: float) -> float:
    # Beyond these the result is 0 or infinite anyway. A NaN fails both comparisons and passes through.
    clamped = -746.0 if x < -746.0 else x
    clamped = 710.0 if clamped > 710.0 else clamped
    shifted = clamped * LOG2_E + ROUNDER
    doublings = shifted - ROUNDER
    reduced = clamped - doublings * LN2_HIGH - doublings * LN2_LOW
    # 2^exponent is applied in two halves, each of which is a normal number.
    exponent = _bits(shifted) - _bits(ROUNDER)
    half = exponent >> 1
    scaled = (1.0 + (reduced + reduced * reduced * _polynomial(EXP_TAIL, reduced))) * _from_bits((half + 1023) << 52)
    return scaled * _from_bits((exponent - half + 1023) << 52)


@compiled_form_of(elementary.log1p)
def _log1p(x: float) -> float:
    whole = 1.0 + x
    # whole = 2^exponent · mantissa, with the mantissa between √½ and √2.
    exponent = (_bits(whole) - SQRT_HALF_BITS) >> 52
    fraction = _from_bits(_bits(whole) - (exponent << 52)) - 1.0
    s = fraction / (2.0 + fraction)  # log(mantissa) = 2 atanh(s), and 2s = fraction − s·fraction
    lost = (x - (whole - 1.0)) / whole  # to the rounding of 1 + x
    small = s * (2.0 * s * s * _polynomial(ATANH_TAIL, s * s) - fraction) + (lost + exponent * LN2_LOW)
    logarithm = exponent * LN2_HIGH + (fraction + small)
    logarithm = logarithm if whole < math.inf else whole
    logarithm = -math.inf if whole == 0.0 else logarithm
    return math.nan if whole < 0.0 else logarithm


@compiled_form_of(elementary.sin_pi)
def _sin_pi(x: float) -> float:
    nearest: float = np.rint(x)
    reduced = x - nearest
    sine = reduced * _polynomial(SIN_PI_SERIES, reduced * reduced)
    return sine if np.rint(nearest / 2) == nearest / 2 else -sine


@compiled_form_of(elementary.expm1)
def _expm1(x: float) -> float:
    return math.expm1(x)


@compiled_form_of(elementary.sqrt)
def _sqrt(x: float) -> float:
    return math.sqrt(x)


@compiled_form_of(elementary.absolute, types.Type)
def _absolute(x: float) -> float:
    return abs(x)


@compiled_form_of(elementary.positive_part)
def _positive_part(x: float) -> float:
    return 0.0 if x < 0.0 else x


def _reordered(function: F) -> F:
    """As `inlined`, for a sum that may be taken in any order. Otherwise it could not be vectorised."""
    options = INLINE_OPTIONS | {"fastmath": {"contract", "reassoc"}}
    return cast(F, register_jitable(**options)(function))


@_reordered
def dot(left: NDArray[np.float64], right: NDArray[np.float64]) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total
