"""Holds a stated derivative to differences of values."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from grl_spec.kernel_protocols import Array
from grl_spec.laws.calls import answer, first_where

MOST_REFINEMENTS = 4


def wrong_slope(
    values_at: Callable[[float], Array], stated: Array, error: Array, unit: float, precision: float
) -> tuple[tuple[int, ...], float] | None:
    """An entry where `stated` is not the derivative of `values_at` at 0, and the slope measured there.

    `error` bounds the rounding of the values, and `unit` is the distance over which they change.
    """
    step = unit * precision ** (1 / 3)  # balances rounding against truncation
    wrong, slopes = _outside_secants(values_at, stated, error, step)
    # A finer step clears detail that the last was too coarse to follow. Across a cliff, the slope grows with each.
    unsettled = wrong.copy()
    for refinement in range(1, MOST_REFINEMENTS + 1):
        if not unsettled.any():
            break
        still_wrong, finer = _outside_secants(values_at, stated, error, step / 32**refinement)
        wrong &= still_wrong | ~unsettled
        unsettled &= wrong & (np.abs(finer - slopes) > np.abs(slopes) / 4)
        slopes = np.where(unsettled, finer, slopes)
    entry = first_where(wrong)
    return None if entry is None else (entry, float(slopes[entry]))


def wrong_gradient(
    function: Callable[[Array], object],
    gradient: Callable[[Array], object],
    X: Array,
    error: Array,
    lengths: Array,
    precision: float,
) -> str | None:
    """What is wrong with `gradient` of a function of points, which changes over `lengths`."""
    stated = answer(gradient, X, shape=X.shape)

    def along(direction: Array, step: float) -> Array:
        return answer(function, X + step * direction, shape=(len(X),))

    for axis, direction in enumerate(np.eye(len(lengths))):
        if wrong := wrong_slope(partial(along, direction), stated[:, axis], error, lengths[axis], precision):
            (i,), slope = wrong
            place = f"at {X[i].tolist()} by coordinate {axis}"
            return f"the gradient {place} is {stated[i, axis]:.6g}, but the slope is {slope:.6g}"
    return None


def _outside_secants(
    values_at: Callable[[float], Array], stated: Array, error: Array, step: float
) -> tuple[NDArray[np.bool_], Array]:
    """A derivative lies between the secants on its two sides. That is fair to a kink as well."""
    with np.errstate(all="ignore"):
        secants = np.diff([values_at(step * i) for i in range(-2, 3)], axis=0) / step
        slopes = (secants[1] + secants[2]) / 2
        inner, outer = np.abs(secants[2] - secants[1]), np.abs(secants[3] - secants[0])
        rounding = 4 * error / step
        wrong = np.abs(stated - slopes) > np.ptp(secants, axis=0) + rounding
        # At a kink the secants differ alike at any distance, and there no derivative is owed.
        differentiable = inner <= 0.9 * outer + rounding
    return np.where(np.isfinite(stated), wrong, differentiable), slopes
