"""Columns of plain integers, decimals and flags, straight from a large file's bytes.

Polars' parser would lose what a model needs: that 007 is not 7, and whether a decimal is the shortest one of its
double. Finding that out from the cells as text takes several times as long. The scanner gives a column only if the
text would give the same, and leaves any other column, and every error, to the reader of text.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from grl_impl.numerics.matrices import Array
from grl_impl.problems.cells import Kind

LEAST_BYTES = 2**23  # reading so much as text takes as long as importing Numba


@dataclass
class _Spent:
    bytes: int = 0  # read as text by this process


_spent = _Spent()


def is_worth_scanning(block_bytes: int, file_bytes: int) -> bool:
    """Whether the file is large, or small ones have added up. If not, the block is counted as read."""
    if _spent.bytes + file_bytes >= LEAST_BYTES:
        _spent.bytes = LEAST_BYTES
        return True
    _spent.bytes += block_bytes
    return False


def scan(block: bytes, width: int, kinds: Mapping[int, Kind], separator: str, point: str = ".") -> pl.DataFrame:
    """Those of the columns `kinds` that are plain, named by position. An empty label is null.

    There are none unless each line has `width` cells. With an empty `point`, no number may have one.
    """
    from grl_impl.problems.scanning_loop import GAP, scanned_cells

    def typed(cells: Array, kind: Kind) -> pl.Series:
        if kind == "label":
            return pl.Series(cells).replace(GAP, None) if cells.min() == GAP else pl.Series(cells)
        return pl.Series(cells != 0 if kind == "flag" else cells.view(np.float64))

    plain = scanned_cells(block, width, kinds, separator, point)
    return pl.DataFrame([typed(cells, kinds[at]).alias(str(at)) for at, cells in plain.items()])
