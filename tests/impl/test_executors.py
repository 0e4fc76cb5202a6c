"""Whoever does the work, the results are the serial ones, bit for bit."""

import json
import os
import pickle
import socket
import subprocess
import sys
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, wait
from multiprocessing import get_context

import numpy as np
import pytest
from click.testing import CliRunner

import grl_impl as grl
from grl_cli import cluster as cluster_flag
from grl_cli.main import main
from grl_impl.learners.catalogue import learner_named
from grl_impl.reports.sweep import map_json, sweep_json
from grl_impl.stability.sweeps import boxes, line
from grl_spec.errors import InputError

BAIRD, THETA = grl.load("example:baird"), grl.load("example:theta-2theta")
SOURCES = ["example:baird", "example:no-such-thing", THETA, "example:touati"]


def simulated(learner):
    def work(executor):
        runs = grl.simulate(BAIRD, learner, step_size=0.01, steps=200, runs=5, points=4, executor=executor)
        return [array.tobytes() for array in (runs.weights, runs.errors, getattr(runs, "rewards", runs.steps))]

    return work


def analysed(learner):
    def work(executor):
        results = grl.analyze_many(SOURCES, learner, executor=executor)
        proved = [each.report for each in results if each.verdict in ("converges", "diverges")]
        return [each.error or each.report.to_json() for each in results], [each.certificate() for each in proved]

    return work


def swept(learner, vary, between):
    return lambda executor: sweep_json(grl.sweep(BAIRD, learner, vary=vary, between=between, executor=executor))


def charted(learner, **options):
    return lambda executor: map_json(grl.stability_map(BAIRD, learner, executor=executor, **options))


WORK = {
    "runs": simulated(grl.TD()),
    "batch": analysed(grl.TD()),
    "intervals": swept(grl.TD(), "discount", ("0.88235294", "0.882352942")),
    "whole numbers": swept(grl.NStep(), "n", (1, 4)),
    "tiles": charted(grl.TD(), x="discount", y="lambda", points=20),
    "tiles past the budget": charted(grl.TD(), x="discount", y="lambda", points=20, budget=0.01),
    "lines": charted(grl.NStep(), x="discount", y="n", y_between=(1, 3), points=5),
    "single points": charted(grl.ResidualSingle(), x="discount", y="mix", points=2),
}
SLOW_WORK = {"control runs": simulated(grl.QLearning()), "control batch": analysed(grl.QLearning())}


@pytest.fixture(autouse=True)
def _like_a_large_problem(monkeypatch):
    """Several batches, and no exact sweep."""
    monkeypatch.setattr(boxes, "ENTRIES_AT_ONCE", 200)
    monkeypatch.setattr(line, "QUICK_SHARE", 0)


class Counted(Executor):
    def __init__(self, executor):
        self.count, self._executor = 0, executor

    def submit(self, function):
        self.count += 1
        return self._executor.submit(function)


def assert_equals_serial(work, executor):
    counted = Counted(executor)
    assert work(counted) == work(None) and counted.count > 1


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("name", WORK)
def test_threads_give_the_serial_result(name):
    with ThreadPoolExecutor(3) as pool:
        assert_equals_serial(WORK[name], pool)


@pytest.mark.parametrize("name", [name for name in WORK if name != "runs"])  # which the next test covers
def test_another_process_gives_the_serial_result(name, processes):
    assert_equals_serial(WORK[name], processes)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["td", "tdc", "lstd", "fitted", "replay", "nstep", "double-q-learning"])
def test_each_kind_of_learner_runs_in_another_process(name, processes):
    assert_equals_serial(simulated(learner_named(name)), processes)


def test_progress_counts_the_parts_and_the_result_keeps_no_executor():
    shares = []
    with ThreadPoolExecutor(2) as pool:
        runs = grl.simulate(BAIRD, step_size=0.01, steps=10, runs=4, executor=pool, progress=shares.append)
    assert shares == [0.25, 0.5, 0.75, 1]
    assert np.array_equal(pickle.loads(pickle.dumps(runs)).expected_errors, runs.expected_errors)


def test_a_bad_source_loses_only_its_own_result(processes):
    lacking = BAIRD.replace(features=None, initial_weights=None, name="bare")
    results = grl.analyze_many([lacking, 7, "absent.json", BAIRD], discount="1/2", executor=processes)
    assert [each.verdict for each in results] == ["refused"] * 3 + ["converges"]
    assert results[0].error.startswith("bare: the problem has no features")
    assert results[2].error.startswith("absent.json: ")
    with pytest.raises(InputError, match="takes a list"):
        grl.analyze_many("example:baird")


@pytest.mark.parametrize("learner", [grl.TDC(lam="1/2"), grl.LSTD(), grl.Fitted(), grl.QLearning()], ids=repr)
def test_a_report_that_has_been_read_still_travels(learner):
    (result,) = grl.analyze_many([BAIRD], learner)
    document = result.report.to_json()
    assert pickle.loads(pickle.dumps(result)).report.to_json() == document


@pytest.mark.slow
def test_a_report_travels_without_a_batch():
    script = """import pickle, grl_impl as grl
for learner in (grl.TD(), grl.QLearning()):
    report = grl.analyze(grl.load("example:baird"), learner)
    assert report.to_json() == pickle.loads(pickle.dumps(report)).to_json()"""
    subprocess.run([sys.executable, "-c", script], check=True)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.slow
@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1", ":8786", "127.0.0.1:99999", "nothing://127.0.0.1:1"])
def test_half_an_address_is_refused_before_anything_is_contacted(address, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("distributed"), "Client", None)
    result = run("batch", "example:baird", "--cluster", address)
    assert result.exit_code == 2 and "expected a scheduler's address" in result.stderr


def test_a_missing_extra_gets_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = run("batch", "example:baird", "--cluster", "unused")
    assert result.exit_code == 2 and result.stderr.endswith("pip install distributed\n")


@pytest.mark.slow
@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_does_not_answer_gets_one_line(listens, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster_flag, "CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        result = run("batch", "example:baird", "--cluster", f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert result.exit_code == 2 and "no Dask scheduler answered" in result.stderr and result.stderr.count("\n") == 1


def local_cluster():
    private = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # its HTTP server starts all the same
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": private}
    return pytest.importorskip("distributed").LocalCluster(n_workers=0, **options)


@pytest.mark.slow
def test_a_scheduler_that_goes_away_ends_the_command():
    with ThreadPoolExecutor(1) as pool:
        with local_cluster() as local:
            running = pool.submit(run, "batch", "example:baird", "--cluster", local.scheduler_address)
            while not (local.scheduler.tasks or running.done()):
                wait([running], 0.05)
        result = running.result()
    assert result.exit_code == 2 and "no workers yet" in result.stderr and result.stderr.endswith("or has gone\n")


@pytest.fixture(scope="module")
def cluster():
    """Its workers have no nanny, so one that dies stays dead, and nothing is half started when the tests end."""
    distributed, workers = pytest.importorskip("distributed"), []
    with (
        local_cluster() as local,
        distributed.Client(local, set_as_default=False) as connection,
    ):
        yield connection, workers
        for worker in workers:
            worker.kill()
            worker.wait()


@pytest.fixture
def client(cluster):
    """With two workers."""
    connection, workers = cluster
    flags = (
        "--no-nanny",
        "--no-dashboard",
        "--host",
        "127.0.0.1",
        "--dashboard-address",
        "127.0.0.1:0",
        "--nthreads",
        "1",
    )
    command = [sys.executable, "-m", "distributed.cli.dask_worker", connection.scheduler.address, *flags]
    workers += [subprocess.Popen(command) for _ in range(2 - len(connection.nthreads()))]
    connection.wait_for_workers(2, timeout=120)
    return connection


@pytest.mark.slow
@pytest.mark.parametrize("name", WORK | SLOW_WORK)
def test_a_cluster_gives_the_serial_result(name, client):
    assert_equals_serial((WORK | SLOW_WORK)[name], client.get_executor(pure=False))


@pytest.mark.slow
def test_a_log_gives_the_same_on_a_cluster(client, tmp_path, monkeypatch):
    grl.record("FrozenLake-v1", tmp_path / "lake.csv", 3000)
    monkeypatch.setattr("grl_impl.logs.reading.PART_BYTES", 20_000)
    flags = "--discount 0.9 --features polynomial:2 --target constant:2 --json"
    command = "analyze", tmp_path / "lake.csv", *flags.split()
    with pytest.importorskip("distributed").get_task_stream(client) as stream:
        shared = run(*command, "--cluster", client.scheduler.address)
    assert shared.exit_code == 0 and len(stream.data) > 1
    assert json.loads(shared.stdout) == json.loads(run(*command).stdout)


@pytest.mark.slow
def test_a_workers_address_is_not_a_schedulers(client):
    result = run("batch", "example:baird", "--cluster", next(iter(client.nthreads())))
    assert result.exit_code == 2 and "no Dask scheduler answered" in result.stderr


class Fatal(Executor):
    """The worker that first does the second task ends before it has handed in the result."""

    def __init__(self, executor, mark):
        self._executor, self._mark, self._count = executor, mark, 0

    def submit(self, function):
        def fatal(mark):
            result = function()
            if not mark.exists():
                mark.touch()
                os._exit(1)
            return result

        self._count += 1
        return self._executor.submit(fatal, self._mark) if self._count == 2 else self._executor.submit(function)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["runs", "batch", "intervals", "tiles"])
def test_the_death_of_a_worker_changes_nothing(name, client, tmp_path):
    before = set(client.nthreads())
    assert_equals_serial(WORK[name], Fatal(client.get_executor(pure=False), tmp_path / "died"))
    assert (tmp_path / "died").exists() and before - set(client.nthreads())


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "batch example:baird example:touati --algorithm tdc",
        "simulate example:baird --step-size 0.01 --steps 100 --runs 3",
        "sweep example:baird --vary discount --between 0.88235294 0.882352942",
        "sweep example:baird --vary discount --against lambda --points 10",
    ],
)
def test_a_command_prints_the_same_on_a_cluster(command, client):
    with pytest.importorskip("distributed").get_task_stream(client) as stream:
        shared = run(*command.split(), "--json", "--cluster", client.scheduler.address)
    assert shared.exit_code == 0 and stream.data
    assert json.loads(shared.stdout) == json.loads(run(*command.split(), "--json").stdout)
