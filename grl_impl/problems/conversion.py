"""From any source to any format that we write."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from grl_impl.problems.formats.catalogue import FORMATS, Format
from grl_impl.problems.keys import MODEL_KEYS, SETTING_KEYS
from grl_impl.problems.problem import Problem
from grl_impl.problems.sources import Source, errors_in, read_source
from grl_spec.errors import InputError, unknown_name

WRITABLE = {known.name: known for known in FORMATS if known.writable}


@dataclass(frozen=True)
class Conversion:
    """`left_out` says what the format could not hold, and `assumptions` how the source was read."""

    format: str
    states: int
    actions: int
    left_out: tuple[str, ...]
    assumptions: tuple[str, ...]


def convert(
    source: str | PathLike[str], out: str | PathLike[str], /, *, to: str | None = None, **overrides: Any
) -> Conversion:
    """Writes what `load(source, **overrides)` reads, in the format `to`, or else that of the suffix of `out`."""
    path = Path(out)
    target = _target(path, to)
    read = read_source(source, **overrides)
    for other in (Path(source), *read.files.values()):
        if path.exists() and other.exists() and path.samefile(other):
            raise InputError(f"{out}: this would overwrite {other}, which it is made from")
    problem, settings = _model_of(read) if target.model_only else (read.problem(), [])
    left_out = target.write(problem, path)
    if settings:
        left_out = (f"the {target.name} format does not hold {', '.join(settings)}", *left_out)
    return Conversion(target.name, problem.n_states, problem.n_actions, left_out, problem.dynamics.assumptions)


def _target(path: Path, name: str | None) -> Format:
    if name is not None and name not in WRITABLE:
        raise InputError(f"--to: {unknown_name('format', name, WRITABLE)}")
    for known in WRITABLE.values():
        if known.name == name or (name is None and known.fits(path)):
            return known
    suffixes = ", ".join(suffix for known in WRITABLE.values() for suffix in known.suffixes)
    raise InputError(f"{path}: must end in {suffixes}; or name the format with --to")


def _model_of(source: Source) -> tuple[Problem, list[str]]:
    """The MDP alone, for which any discount will do, and the settings that it leaves behind."""
    known = MODEL_KEYS + SETTING_KEYS
    with errors_in(source.name):
        for key in source.keys.keys() - set(known):
            raise unknown_name("key", key, known)
    model = {key: value for key, value in source.keys.items() if key in MODEL_KEYS}
    problem = replace(source, keys=model | {"discount": 0}, files={}).problem()
    given = {key for key, value in source.keys.items() if value is not None} - {"name"}
    if "environment" in model:
        given |= {key for key in ("coordinates", "start", "time_limit") if getattr(problem, key) is not None}
    return problem, [key for key in SETTING_KEYS if key in given]
