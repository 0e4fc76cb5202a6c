"""A Parquet file, in slices of rows."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile

import polars as pl

from grl_impl.problems.batches import Batch, Part, Sheet
from grl_spec.errors import InputError

BATCH_CELLS = 2**23
STDERR = 2

_stderr_lock = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class ParquetSheet(Sheet):
    def parts(self, count: int) -> list[Part]:
        cuts = sorted({self.whole.stop * index // count for index in range(count + 1)})
        return [Part(start, stop, start + 1) for start, stop in pairwise(cuts)]

    def batches(self, part: Part | None = None) -> Iterator[Batch]:
        part = part or self.whole
        size = BATCH_CELLS // max(len(self.columns), 8)
        wanted = [pl.nth(position).alias(str(position)) for position in self.columns]
        for start in range(part.start, part.stop, size):
            stop = min(start + size, part.stop)
            with _scanned(self.path) as table:
                raw = table.select(wanted).slice(start, stop - start).collect().rechunk()  # so that NumPy can view it
            if raw.height != stop - start:
                raise InputError(f"is not a valid Parquet file: it lacks some of its {self.whole.stop:,} rows")
            batch = Batch(raw, range(start + 1, stop + 1), "row", (stop - part.start) / (part.stop - part.start))
            yield self._typed(raw, batch, self.decimal, verbatim=True)


def open_parquet(path: Path, decimal: str | None) -> ParquetSheet:
    with _scanned(path) as table:
        schema, rows = table.collect_schema(), table.select(pl.len()).collect().item()
    return ParquetSheet(
        path=path,
        headings=tuple(schema),
        whole=Part(0, rows, 1),
        decimal=decimal,
        stated_rows=rows,
        typed_as_text=tuple(not kind.is_numeric() and kind != pl.Boolean for kind in schema.dtypes()),
    )


@contextmanager
def _scanned(path: Path) -> Iterator[pl.LazyFrame]:
    try:
        with _stderr_held_back():
            yield pl.scan_parquet(path, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"is not a valid Parquet file: {str(error).partition(chr(10))[0]:.200}") from None


@contextmanager
def _stderr_held_back() -> Iterator[None]:
    """Rust prints a panic before Python can catch it. What is written meanwhile is passed on if all goes well."""
    with _stderr_lock, TemporaryFile() as held, os.fdopen(os.dup(STDERR), "wb") as stderr:
        os.dup2(held.fileno(), STDERR)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), STDERR)
        held.seek(0)
        stderr.write(held.read())
