"""Finds the problem that a path, `example:NAME` or `gym:ID` stands for."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from grl_impl.problems.examples import EXAMPLES
from grl_impl.problems.formats.catalogue import FORMATS, TEXT_SUFFIXES, ReadOptions, flag_of, format_of
from grl_impl.problems.formats.objects import read_object
from grl_impl.problems.json_file import read_json
from grl_impl.problems.keys import MODEL_KEYS
from grl_impl.problems.problem import Problem
from grl_spec.errors import InputError, unknown_name

TABLE_KEYS = ("features", "coordinates", "target_policy", "behavior_policy", "state_weights", "start")
TABLE_SUFFIXES = (".json", ".npy", ".npz", *TEXT_SUFFIXES, ".parquet", ".pq")
FOR_ANY_SOURCE = ("episodic", "decimal")  # a key of the problem too, and a mark of the other tables too


def load(source: str | PathLike[str] | object, /, **overrides: Any) -> Problem:
    """The problem in a file, `example:NAME`, `gym:ID`, or an object of pymdptoolbox or QuantEcon.

    `overrides` are keys that complete or replace its own, `format`, and the fields of `ReadOptions`. Features,
    policies, weights and the start may each be the name of a file. Only the caller can name one: a file cannot.
    """
    return read_source(source, **overrides).problem()


@dataclass(frozen=True)
class Source:
    """The keys of a problem, not yet checked. Those in `files` can be read only once its states are known."""

    name: str
    keys: Mapping[str, Any]
    files: Mapping[str, Path]
    decimal: str | None

    def problem(self) -> Problem:
        # With no discount it is refused before any table is read, and all the keys show what else it lacks.
        at_once = not self.files or self.keys.get("discount") is None
        first = {key: value for key, value in self.keys.items() if at_once or key in (*MODEL_KEYS, "discount")}
        with errors_in(self.name):
            problem = Problem(**first)
        if not self.files:
            return problem
        settings = {key: value for key, value in self.keys.items() if key not in first and value is not None}
        tables = {key: table_in(path, key, problem, self.decimal) for key, path in self.files.items()}
        with errors_in(self.name):
            return problem.replace(**settings | tables)


def read_source(source: str | PathLike[str] | object, /, *, format: str | None = None, **overrides: Any) -> Source:
    text = fspath(source) if isinstance(source, str | PathLike) else type(source).__name__
    scheme, _, rest = text.partition(":")
    options = ReadOptions(**{option.name: overrides.pop(option.name, None) for option in fields(ReadOptions)})
    overrides["episodic"] = options.episodic
    changes = {key: value for key, value in overrides.items() if value is not None}
    with errors_in(text):
        if not isinstance(source, str | PathLike):
            _refuse_unused([*options.given, *["format"] * bool(format)], (), "an object")
            keys = read_object(source)
        elif rest and scheme in SCHEMES:
            _refuse_unused([*options.given, *["format"] * bool(format)], (), f"{scheme}:{rest}")
            keys = SCHEMES[scheme](rest)
        else:
            keys = _from_file(Path(text), format, options)
    if "features" in changes:
        keys.pop("initial_weights", None)  # they belong to the source's own features
    if "environment" in changes and "environment" in keys:
        changes["environment"] = _merged(keys["environment"], changes["environment"])
    files = {key: Path(value) for key, value in changes.items() if key in TABLE_KEYS and names_a_file(value)}
    return Source(text, keys | changes, files, options.decimal)


def names_a_file(value: object) -> bool:
    return isinstance(value, PathLike) or (isinstance(value, str) and value.lower().endswith(TABLE_SUFFIXES))


def table_in(path: Path, key: str, problem: Problem, decimal: str | None = None) -> Any:
    """The value of one of `TABLE_KEYS` that a file holds, for the states and actions of `problem`."""
    with errors_in(str(path)):
        if path.suffix.lower() == ".json":
            return read_json(path)
        if path.suffix.lower() in (".npy", ".npz"):
            from grl_impl.problems.array_tables import read_array_table

            return read_array_table(path, key, problem.dynamics)
        from grl_impl.problems.tables import read_table

        return read_table(path, key, problem, decimal)


@contextmanager
def errors_in(place: str) -> Iterator[None]:
    """Puts `place` before the message of bad input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _merged(own: Any, changes: Any) -> Any:
    """So that `environment={"arguments": {...}}` completes `gym:ID`."""
    if not (isinstance(own, dict) and isinstance(changes, dict)):
        return changes
    return own | changes | {"arguments": own.get("arguments", {}) | changes.get("arguments", {})}


def _from_file(path: Path, format_name: str | None, options: ReadOptions) -> dict[str, Any]:
    _refuse_bare_name(path)
    known = format_of(path, format_name)
    _refuse_unused(options.given, known.options, f"the {known.name} format")
    try:
        keys = known.read(path, options)
    except InputError as error:
        if format_name or known.fits(path) or not path.is_file():
            raise
        others = ", ".join(other.name for other in FORMATS if other is not known)
        raise InputError(f"{error}; if it is not meant as JSON, give --format ({others})") from None
    if "environment" not in keys:
        keys.setdefault("name", path.stem)
    return keys


def _refuse_bare_name(path: Path) -> None:
    """An example or a Gymnasium id, without its scheme."""
    name = path.as_posix()
    if (name in EXAMPLES or re.fullmatch(r"\w+-v\d+", name)) and not path.exists():
        raise InputError(f"there is no such file; did you mean {'example' if name in EXAMPLES else 'gym'}:{name}?")


def _refuse_unused(given: Iterable[str], used: tuple[str, ...], source: str) -> None:
    for option in given:
        if option not in used + FOR_ANY_SOURCE:
            raise InputError(f"{flag_of(option)} has no meaning for {source}")


def _from_example(name: str) -> dict[str, Any]:
    if name not in EXAMPLES:
        raise unknown_name("example", name, EXAMPLES)
    return {"name": name, **EXAMPLES[name].keys}


SCHEMES: dict[str, Callable[[str], dict[str, Any]]] = {
    "example": _from_example,
    "gym": lambda name: {"environment": {"id": name}},
}
