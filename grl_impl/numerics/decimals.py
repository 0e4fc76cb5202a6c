"""For compiled loops: the double nearest to a decimal, and whether the decimal is that double's shortest."""

from fractions import Fraction

import numpy as np

from grl_impl.numerics.vector_math import fused

MOST_DIGITS = 19  # which 64 bits hold without a sign
# With any digits, the result is then at most 1e149, and its distance from the decimal does not underflow.
LEAST_EXPONENT, MOST_EXPONENT = -280, 130
EXACT_POWERS = 22  # of ten, that doubles hold
SHORT = 10**15  # no two decimals with fewer digits than this share a double
# The distance is off by less than 2⁻⁴⁸ of a gap between doubles. Any comparison closer than this is left undecided.
MARGIN = 1 + 2.0**-30
EXPONENT_BITS = 0x7FF << 52

_POWERS = [Fraction(10) ** exponent for exponent in range(LEAST_EXPONENT, MOST_EXPONENT + 1)]
POWERS = np.array(_POWERS, float)
POWER_ERRORS = np.array([power - Fraction(float(power)) for power in _POWERS], float)


def converted(digits: int, exponent: int) -> tuple[float, bool, bool]:
    """A double for digits × 10^exponent, whether it is surely the nearest, and whether that is surely its `repr`.

    `digits` is taken without a sign.
    """
    if not LEAST_EXPONENT <= exponent <= MOST_EXPONENT:
        return 0.0, False, False
    if 0 <= digits < SHORT and -EXACT_POWERS <= exponent <= 0:  # one rounding of two exact numbers
        return digits / POWERS[-exponent - LEAST_EXPONENT], True, True
    if digits == 0:
        return 0.0, True, True
    whole, ten = np.uint64(digits), np.uint64(10)
    while whole % ten == 0 and exponent < MOST_EXPONENT:
        whole, exponent = whole // ten, exponent + 1
    unit, high = POWERS[exponent - LEAST_EXPONENT], float(whole)
    low = float(np.int64(whole - np.uint64(high)))
    tail = high * POWER_ERRORS[exponent - LEAST_EXPONENT] + low * unit
    nearest = fused(high, unit, tail)
    excess = fused(high, unit, -nearest) + tail  # of the decimal over the double
    binade = np.int64(np.float64(nearest).view(np.int64) & EXPONENT_BITS).view(np.float64)
    half_gap = float(binade) * 2.0**-53
    is_nearest = MARGIN * abs(excess) < (half_gap if nearest > binade else half_gap / 2)
    # No decimal of this length may be closer to the double, and none with a digit fewer may round to it.
    last = float(whole % ten)
    to_shorter = min(last * unit - excess, (10 - last) * unit + excess)
    is_shortest = high < SHORT or (MARGIN * abs(excess) < unit / 2 and to_shorter > MARGIN * half_gap)
    return nearest, is_nearest, is_nearest and is_shortest
