"""Names with arguments, such as "polynomial:3" and "tiles:4,8"."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any, TypeVar

from flint import fmpq

from grl_impl.problems.arrays import read_number
from grl_spec.errors import InputError, unknown_name

Made = TypeVar("Made")

WHERE_FILES_GO = "only a flag or a keyword of grl.load can name a file, of CSV, Parquet, NumPy or JSON"


def follow(recipe: str, place: str, makers: Mapping[str, Callable[..., Made]], context: Any) -> Made:
    """Calls the named maker with `context`, and with each argument as text."""
    name, _, listed = recipe.partition(":")
    if name not in makers:
        unknown = f"{place}: {unknown_name('name', name, makers)}"
        raise InputError(f"{unknown} ({WHERE_FILES_GO})" if "." in name else unknown)
    arguments = [argument.strip() for argument in listed.split(",")] if listed else []
    try:
        signature(makers[name]).bind(context, *arguments)
    except TypeError:
        usage = ",".join(list(signature(makers[name]).parameters)[1:]).upper()
        raise InputError(f"{place}: write {name}{':' if usage else ''}{usage}, not {recipe!r}") from None
    try:
        return makers[name](context, *arguments)
    except InputError as error:
        raise InputError(f"{place} {recipe!r}: {error}") from None


def whole_number(value: object, place: str, least: int, most: int = 10**9) -> int:
    number = read_number(value, place)
    if number.q != 1 or not least <= number <= most:
        raise InputError(f"{place} must be a whole number from {least} to {most}, not {value}")
    return int(number.p)


def positive_number(value: object, place: str) -> fmpq:
    number = read_number(value, place)
    if number <= 0:
        raise InputError(f"{place} must be positive, not {value}")
    return number


def unit_number(value: object, place: str) -> fmpq:
    number = read_number(value, place)
    if not 0 <= number <= 1:
        raise InputError(f"{place} must be from 0 to 1, not {value}")
    return number
