"""Times two ways of doing one job, side by side. Memory is read from Linux's /proc."""

import ctypes
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

HEADINGS = ("Job", "First call, ms", "Warm, ms", "Fastest peer, ms", "Ratio", "Target", "Peak, MiB")
MIN_RUNS, MIN_SECONDS = 3, 0.4
LONG_SECONDS = 2  # warm calls stop once they have taken this long
ONCE_SECONDS = 20  # a call this long is made only once
# Longer than BLAS and Numba threads spin after a call, so that neither side pays for the other's.
SETTLE_SECONDS = 0.2
MORE_TURNS = 2  # of each side, so that a slow spell of the machine does not fall on just one


@dataclass(frozen=True)
class Comparison:
    job: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]  # the fastest one counts
    agree: Callable[[Any, Any], bool]  # of our answer and a peer's
    target: float  # the least wanted ratio of the peer's time to ours
    undo: Callable[[], Any] | None = None  # runs after each call of ours, and is not timed
    allowed_seconds: float = 0  # stands for the peer, in a job that has none
    peak_of: Callable[[Any], int] | None = None  # reads the bytes from our answer, if the work is another process's


def within(job: str, seconds: float, call: Callable[[], Any]) -> Comparison:
    """`call` says whether its answer is right."""
    return Comparison(job, call, {}, lambda right, _: bool(right), 1, allowed_seconds=seconds)


@dataclass(frozen=True)
class Timing:
    answer: Any
    first: float
    best: float
    peak: int


def resident(kind: str = "VmHWM") -> int:
    """This process's bytes in memory: the most so far, or with "VmRSS" the present."""
    return 1024 * int(re.findall(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def with_peak(run: Callable[[], Any]) -> tuple[Any, int]:
    """The answer, and how far the resident memory rose. Unlike `tracemalloc`, this sees Polars, Numba and JAX."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = resident("VmRSS")
    return run(), resident() - before


def timed(run: Callable[[], Any], undo: Callable[[], Any] | None) -> tuple[Any, float]:
    start = time.perf_counter()
    answer, seconds = run(), time.perf_counter() - start
    if undo:
        undo()
    return answer, seconds


def measure(run: Callable[[], Any], undo: Callable[[], Any] | None = None) -> Timing:
    (answer, first), peak = with_peak(partial(timed, run, undo))
    if first > ONCE_SECONDS:
        return Timing(answer, first, first, peak)
    time.sleep(SETTLE_SECONDS)
    (answer, second), peak = with_peak(partial(timed, run, undo))
    times = [second]
    while sum(times) < LONG_SECONDS and (len(times) < MIN_RUNS or sum(times) < MIN_SECONDS):
        times.append(timed(run, undo)[1])
    return Timing(answer, first, min(times), peak)


def again(timing: Timing, run: Callable[[], Any], undo: Callable[[], Any] | None = None) -> Timing:
    time.sleep(SETTLE_SECONDS)
    times: list[float] = []
    while sum(times) < MIN_SECONDS / 2:
        times.append(timed(run, undo)[1])
    return replace(timing, best=min(timing.best, *times))


def print_rows(module: str) -> None:
    for comparison in import_module(f"benchmarks.{module}").comparisons():
        print(table_row(comparison), flush=True)


def table_row(comparison: Comparison) -> str:
    ours = measure(comparison.ours, comparison.undo)
    peers = {name: measure(peer) for name, peer in comparison.peers.items()}
    if peers and ours.best + min(peer.best for peer in peers.values()) < 3 * LONG_SECONDS:
        name = min(peers, key=lambda name: peers[name].best)
        for _ in range(MORE_TURNS):
            ours, peers[name] = (
                again(ours, comparison.ours, comparison.undo),
                again(peers[name], comparison.peers[name]),
            )
    for name, answer in {name: peer.answer for name, peer in peers.items()}.items() or [("the check", None)]:
        if not comparison.agree(ours.answer, answer):
            raise AssertionError(f"{comparison.job}: {name} gives another answer")
    allowed = comparison.allowed_seconds, "the time allowed"
    theirs, peer_name = min(((peer.best, name) for name, peer in peers.items()), default=allowed)
    ratio = theirs / ours.best
    cells = [
        comparison.job,
        _milliseconds(ours.first),
        _milliseconds(ours.best),
        f"{_milliseconds(theirs)} ({peer_name})",
        f"{ratio:.3g}" + ("" if ratio >= comparison.target else " (missed)"),
        f"{comparison.target:.3g}",
        f"{(comparison.peak_of(ours.answer) if comparison.peak_of else ours.peak) / 2**20:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}"
