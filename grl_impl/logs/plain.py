"""A long CSV file without quotes, in partitions that are cut at any line break, with no pass to number the lines.

A fault is left to the general partitions, which can name its line.
"""

from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from grl_impl.problems.delimited import LONGEST_LINE
from grl_impl.problems.sheets import Part, Sheet, TextSheet, opened
from grl_spec.errors import InputError


class NotPlain(Exception):
    pass


@dataclass(frozen=True)
class PlainPartition:
    """Some consecutive rows, read without their `line`."""

    sheet: TextSheet
    part: Part
    span: tuple[float, float]

    def read(self) -> pl.DataFrame:
        with opened(self.sheet.path) as file:
            file.seek(self.part.start)
            text = file.read(self.part.stop - self.part.start)
        if b'"' in text:  # a cut may have fallen within a cell
            raise NotPlain
        try:
            return self.sheet.batch_of(text, 0)[0].frame
        except InputError:
            raise NotPlain from None


def plain_partitions(sheet: Sheet, size: int) -> list[PlainPartition]:
    """Of about `size` bytes each. Raises NotPlain, as reading them may."""
    start, length = sheet.whole.start, sheet.whole.stop - sheet.whole.start
    if not isinstance(sheet, TextSheet) or sheet.piped or length <= size:
        raise NotPlain
    count, cuts = -(-length // size), {start, sheet.whole.stop}
    with opened(sheet.path) as file:
        for index in range(1, count):
            file.seek(start + length * index // count)
            if not file.readline(LONGEST_LINE).endswith(b"\n"):
                raise NotPlain
            cuts.add(file.tell())
    return [
        PlainPartition(sheet, Part(low, high, 0), ((low - start) / length, (high - start) / length))
        for low, high in pairwise(sorted(cuts))
    ]
