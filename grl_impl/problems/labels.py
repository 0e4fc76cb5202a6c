"""From a table's column of labels to positions among the states or actions."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from grl_impl.numerics.matrices import Array
from grl_impl.problems.cells import stacked
from grl_impl.problems.names import Names
from grl_impl.problems.number_columns import occurring


def names_in(kind: str, columns: Sequence[pl.Series]) -> Names:
    """Integers in increasing order, and other names as they first come."""
    if all(column.dtype == pl.Int64 for column in columns) and (count := _count_from_zero(columns)):
        return Names(kind, count)
    return Names.mentioned(kind, None, stacked(columns).drop_nulls().unique(maintain_order=True).to_list())


def _count_from_zero(columns: Sequence[pl.Series]) -> int | None:
    """How many integers these are, if they run from 0 and leave none out."""
    numbers = [column.drop_nulls().to_numpy() for column in columns]
    count = 1 + max(int(part.view(np.uint64).max(initial=0)) for part in numbers)  # huge if any is negative
    if count > sum(map(len, numbers)):
        return None
    occurs = np.zeros(count, bool)
    for part in numbers:
        occurs |= occurring(part, count)
        if occurs.all():
            return count
    return None


def positions(labels: pl.Series, names: Names, place: Callable[[int], str]) -> Array:
    """An empty cell is at -1. A label that `names` lacks is refused, with its place."""
    if names.labels is None:
        found = labels.cast(pl.Int64, strict=False)
        if not found.has_nulls() and (numbers := found.to_numpy()).view(np.uint64).max(initial=0) < names.count:
            return numbers
        found = found.set(~found.is_between(0, names.count - 1).fill_null(True), None)
    else:
        found = labels.cast(pl.String).cast(pl.Enum(names.labels), strict=False).to_physical().cast(pl.Int64)
    rows = (found.is_null() & labels.is_not_null()).arg_true()
    if len(rows):  # such as a position where there are names
        firsts = rows.filter(labels[rows].is_first_distinct())
        spelled = {re.sub(r"\.0+$", "", name): name for name in names.labels or ()}  # a cell 1.0 comes as 1
        others = {labels[row]: names.index(spelled.get(str(labels[row]), labels[row]), place(row)) for row in firsts}
        found = found.scatter(rows, labels[rows].replace_strict(others, return_dtype=pl.Int64))
    return found.fill_null(-1).to_numpy()
