"""Calls the methods of any subject, which may decline, raise or answer in the wrong form."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from grl_spec.errors import InputError
from grl_spec.kernel_protocols import Array
from grl_spec.laws.kernel_probe import wrong_form
from grl_spec.laws.law import NotApplicable, Violated, Violation

Result = TypeVar("Result")


def attempt(method: Callable[..., Result], *arguments: Any) -> Result:
    """`method(*arguments)`. It may decline, but to raise anything else on good input is a violation."""
    try:
        with np.errstate(all="ignore"):
            return method(*(each.copy() if isinstance(each, np.ndarray) else each for each in arguments))
    except (NotImplementedError, InputError) as error:
        raise NotApplicable(f"{_name(method)} declines with {error!r}") from error
    except Exception as error:
        message = f"{_name(method)} raised {type(error).__name__}: {error}"
        raise Violated(Violation(message, {"arguments": arguments})) from error


def answer(method: Callable[..., Any], *arguments: Any, shape: tuple[int, ...] = ()) -> Array:
    """`attempt` for a method that must return numbers of this shape."""
    values = np.asarray(attempt(method, *arguments))
    if complaint := wrong_form(values, shape):
        raise Violated(Violation(f"{_name(method)}: {complaint}", {"arguments": arguments}))
    return values.astype(np.float64)


def first_where(wrong: NDArray[np.bool_]) -> tuple[int, ...] | None:
    return tuple(int(i) for i in np.argwhere(wrong)[0]) if wrong.any() else None


def _name(method: object) -> str:
    return str(getattr(method, "__name__", type(method).__name__))
