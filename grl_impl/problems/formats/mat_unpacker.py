"""Run as a program, it copies the variables of a MAT-file to a .npz file. `mat` says why it runs apart."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import matlab

from grl_impl.problems.formats.archive import sparse_members, stacked, write_members

OBJECTS = matlab.MatlabOpaque, matlab.MatlabObject, matlab.MatlabFunction
DEEPEST_STRUCT = 4


def unpack(source: Path, target: Path) -> None:
    members: dict[str, Any] = {}
    with source.open("rb") as file:
        variables: list[tuple[str, Any]] = matlab.varmats_from_mat(file)
    for _, variable in variables:  # one at a time, since SciPy gives every object the same name
        for name, value in matlab.loadmat(variable).items():
            if not name.startswith("__"):
                members |= _members(_own_name(value) if isinstance(value, matlab.MatlabOpaque) else name, value)
    write_members(target, members, compressed=False)


def _own_name(value: Any) -> str:
    """SciPy files such an object under "None". Its first field is its name."""
    return str(value.item()[0].decode(errors="replace"))


def _members(name: str, value: Any) -> dict[str, Any]:
    if hasattr(value, "tocoo"):
        matrix = value.tocoo()
        return sparse_members(name, matrix.shape, matrix.coords, matrix.data)
    if isinstance(value, OBJECTS):
        return {f"{name}/unreadable": "a MATLAB object, which only MATLAB can open"}
    if value.dtype.names and value.size == 1 and name.count(".") < DEEPEST_STRUCT:
        fields = zip(value.dtype.names, value.item(), strict=True)
        return {key: part for field, item in fields for key, part in _members(f"{name}.{field}", item).items()}
    if not value.dtype.hasobject:
        return {name: value}
    is_list = value.size and value.size == max(value.shape) and not value.dtype.names
    cells: list[Any] = list(value.flat) if is_list else [None]
    if all(isinstance(cell, np.ndarray) and cell.dtype.kind == "U" and cell.size == 1 for cell in cells):
        return {name: np.array([cell.item() for cell in cells])}
    if all(_is_matrix(cell) and cell.shape == cells[0].shape for cell in cells):
        return _members(name, stacked(cells)) | {f"{name}/per_action": True}
    return {f"{name}/unreadable": "a struct or cell array, but not a list of names or of matrices of one shape"}


def _is_matrix(cell: Any) -> bool:
    return getattr(cell, "ndim", 0) == 2 and cell.dtype.kind in "biuf"


def _limit_memory(most_bytes: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # not every system has such a limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))


if __name__ == "__main__":
    _limit_memory(int(sys.argv[3]))
    unpack(Path(sys.argv[1]), Path(sys.argv[2]))
