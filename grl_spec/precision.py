"""FLINT has one working precision for the whole process, so threads take turns with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from flint import ctx

_turn = RLock()


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """The one place that sets it: a second lock would not keep out the holders of this one."""
    with _turn, ctx.workprec(bits):
        yield
