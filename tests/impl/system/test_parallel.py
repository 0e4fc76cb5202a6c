import asyncio
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import pytest

from grl_impl.system.parallel import mapped
from grl_spec.errors import InputError


class Stalled(Executor):
    """Settles its first task as it is told, and starts no other."""

    def __init__(self, settle):
        self.futures, self._settle = [], settle

    def submit(self, function):
        self.futures.append(Future())
        if len(self.futures) == 1:
            self._settle(self.futures[0])
        return self.futures[-1]


def test_results_keep_their_order_when_the_first_ends_last():
    last_is_done = Event()

    def work(item):
        last_is_done.set() if item == 3 else item or last_is_done.wait()
        return -item

    with ThreadPoolExecutor(2) as pool:
        assert list(mapped(work, range(4), pool, description="")) == [0, -1, -2, -3]


def test_only_so_much_is_in_flight_and_closing_cancels_it():
    executor = Stalled(lambda future: future.set_result("first"))
    results = mapped(str, range(10**9), executor, description="", in_flight=3)
    assert next(results) == "first" and len(executor.futures) == 3
    results.close()
    assert [future.cancelled() for future in executor.futures] == [False, True, True]


@pytest.mark.parametrize("error", [InputError("row 3: bad"), KeyboardInterrupt()], ids=repr)
def test_an_error_comes_through_as_itself_and_cancels_the_rest(error):
    executor = Stalled(lambda future: future.set_exception(error))
    with pytest.raises(type(error)) as raised:
        list(mapped(str, range(3), executor, description=""))
    assert raised.value is error and all(future.cancelled() for future in executor.futures[1:])


@pytest.mark.parametrize("kind", [TypeError, ValueError, AttributeError])
def test_a_task_that_fails_is_run_once(kind):
    calls = []

    def work(item):
        calls.append(item)
        raise kind("its own")

    with ThreadPoolExecutor(1) as pool, pytest.raises(kind, match="its own"):
        list(mapped(work, [0], pool, description=""))
    assert calls == [0]


class Forgetful(Executor):
    """Hands results on with Dask's own code. The first is lost again by the time that it has been fetched."""

    def __init__(self):
        self.statuses = ["lost"]

    def submit(self, function):
        from distributed.cfexecutor import _cascade_future

        async def fetch(raiseit):
            return function()

        async def hand_on():
            await _cascade_future(SimpleNamespace(_result=fetch, status=status), future)

        future, status = Future(), self.statuses.pop() if self.statuses else "finished"
        asyncio.run(hand_on())
        return future


@pytest.mark.slow
@pytest.mark.parametrize("result", [7, (1, 2), (1, 2, 3)], ids=str)
def test_a_result_that_dask_mistook_for_an_error_is_asked_for_again(result):
    assert list(mapped(lambda item: item, [result], Forgetful(), description="")) == [result]


def test_what_is_no_executor_is_refused():
    with pytest.raises(InputError, match=r"expected a concurrent\.futures\.Executor, not int"):
        list(mapped(str, [], 4, description=""))
