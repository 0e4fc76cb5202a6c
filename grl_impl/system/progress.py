"""Long work says how far it is with `task`. Nothing is drawn unless the caller has asked, with `progress_bars`."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Thread
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 0.5  # work that ends sooner draws nothing
REDRAW_SECONDS = 0.1

_shown: ContextVar[bool] = ContextVar("shown", default=False)


@contextmanager
def progress_bars(shown: bool = True) -> Iterator[None]:
    """Within this, long work draws a bar on standard error, if that is a terminal."""
    token = _shown.set(shown and sys.stderr.isatty())
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def task(description: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done. Until then the bar pulses. Tasks within it stay hidden."""
    if not _shown.get():
        yield lambda share: None
        return
    bar = _Bar(description)
    try:
        with progress_bars(False):
            yield bar.update
    finally:
        bar.close()


def tracked(items: Iterable[Item], description: str, count: int | None = None) -> Iterator[Item]:
    total = len(items) if count is None and isinstance(items, Sized) else count
    with task(description) as report:
        for done, item in enumerate(items, start=1):
            yield item
            if total:
                report(done / total)


class _Bar:
    """Appears after a moment, so that short work does not even import Rich."""

    def __init__(self, description: str) -> None:
        self._description = description
        self._share: float | None = None
        self._closed = Event()
        self._painter = Thread(target=self._paint, daemon=True)
        self._painter.start()

    def update(self, share: float) -> None:
        self._share = share

    def close(self) -> None:
        self._closed.set()
        self._painter.join()

    def _paint(self) -> None:
        if self._closed.wait(QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        console = Console(stderr=True)
        with Progress(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as display:
            line = display.add_task(escape(self._description), total=None)
            while not self._closed.wait(REDRAW_SECONDS):
                display.update(line, total=None if self._share is None else 1, completed=self._share, refresh=True)
