"""One map for work in this process, in a pool, or on a cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future
from functools import partial
from traceback import walk_tb
from typing import TypeVar

from grl_impl.system.progress import tracked
from grl_spec.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

IN_FLIGHT = 256  # an Executor does not say how many workers it has


def mapped(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Executor | None = None,
    *,
    description: str,
    count: int | None = None,
    in_flight: int = IN_FLIGHT,
) -> Generator[Result, None, None]:
    """`function` of each item, in the items' order, computed here or by the executor, with a progress bar.

    At most `in_flight` items are submitted and not yet handed on. The first error in that order is raised as itself,
    and it, an interrupt or closing the iterator cancels what has not started. For other processes the function (one of
    a module, or a `partial` of one), the items and the results must pickle. A cluster repeats the work of a worker that
    it has lost, so the function must be safe to call twice.
    """
    check_executor(executor)
    total = len(items) if count is None and isinstance(items, Sized) else count
    results = map(function, items) if executor is None else _submitted(function, items, executor, in_flight)
    yield from tracked(results, description, total)


def check_executor(executor: object) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            f"executor: expected a concurrent.futures.Executor, not {type(executor).__name__}; "
            "from a Dask client, pass client.get_executor(pure=False)"
        )


def _submitted(
    function: Callable[[Item], Result], items: Iterable[Item], executor: Executor, in_flight: int
) -> Iterator[Result]:
    pending: deque[tuple[Callable[[], Result], Future[Result]]] = deque()

    def oldest() -> Result:
        result = _result_of(*pending[0], executor)  # still listed while we wait, so that an interrupt cancels it too
        pending.popleft()
        return result

    try:
        for item in items:
            call = partial(function, item)  # bound, since Dask searches plain arguments for tasks of its own
            pending.append((call, executor.submit(call)))
            if len(pending) >= in_flight:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for _, future in reversed(pending):
            future.cancel()


def _result_of(call: Callable[[], Result], future: Future[Result], executor: Executor) -> Result:
    try:
        return future.result()
    except (TypeError, ValueError, AttributeError) as error:
        # If a worker dies just after handing in a result, Dask's executor takes that result for an error and fails to
        # unpack it. A task's own error starts elsewhere.
        *_, (origin, _) = walk_tb(error.__traceback__)
        if origin.f_globals.get("__name__") != "distributed.cfexecutor":
            raise
        return executor.submit(call).result()
