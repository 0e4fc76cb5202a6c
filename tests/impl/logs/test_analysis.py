"""The replay against sums over the rows, and the verdicts that follow from what a log shows."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import grl_impl as grl
import grl_spec
from grl_impl import analyze_log
from grl_impl.learners.catalogue import learner_named
from grl_impl.learners.rule import Transition
from grl_impl.logs import reading, source, sums
from grl_spec.errors import InputError

SHARED = Path(__file__).parents[4] / "shared" / "files"
FEATURES = np.array([[1.0, 0], [2, 1], [0.5, 3]])
TARGET = np.array([[0.1, 0.9], [0.5, 0.5], [1, 0]])
ASKED = {"discount": 0.9, "features": FEATURES, "target_policy": TARGET}
DOUBLING = {"discount": 0.95, "features": [[1], [2]], "target_policy": [1, 1]}


@pytest.fixture(scope="module")
def problem():
    moves = np.random.default_rng(0).dirichlet(np.ones(4), (3, 2))[..., :3]
    rewards, behavior = [[1, 0], [0.5, -1], [2, 0]], [[0.25, 0.75], [0.6, 0.4], [0.5, 0.5]]
    keys = {"episodic": True, "start": 0, "time_limit": 6, "behavior_policy": behavior}
    return grl.Problem(transitions=moves, rewards=rewards, **keys, **ASKED)


@pytest.fixture(scope="module")
def log(problem, log_of):
    return log_of(problem, 300)


@pytest.fixture(scope="module")
def doubling(log_of):
    keys = {"transitions": [[[1, 0], [0, 1]]] * 2, "behavior_policy": "uniform", "start": 0}
    return log_of(grl.Problem(**keys, **DOUBLING), 4000)


def features_of(observations):
    return FEATURES[observations[:, 0].astype(int)]


def target_of(observations):
    return TARGET[observations[:, 0].astype(int)]


def as_vectors(log):
    others = {key: column for key, column in log.items() if "state" not in key}
    return others | {"x": log["state"] + 0.5, "next_x": log["next_state"] + 0.5}


def mean_matrix(learner, log):
    """By the learner's own sampled rule, applied to each row and each unit vector."""
    columns = []
    for unit in np.eye(2 * len(learner.spans)):
        total = np.zeros(len(unit))
        for state, action, after, ends, chance in zip(
            *(log[key] for key in ("state", "action", "next_state", "terminated", "behavior_prob")), strict=True
        ):
            row = Transition(FEATURES[state], 0, 0.9 * (not ends), FEATURES[after], TARGET[state, action] / chance)
            change = learner.change(row, unit[:2], unit[2:] if len(unit) > 2 else None)
            total -= np.concatenate([change.w, change.h][: len(learner.spans)]).astype(float)
        columns.append(total / len(log["state"]))
    return np.array(columns).T


ONE_STEP = [
    ("td", {}),
    ("td", {"ridge": "1/8"}),
    ("vtrace", {}),
    ("gtd2", {}),
    ("tdc", {"step_ratio": 2}),
    ("tdrc", {"ridge": "1/8"}),
    ("htd", {}),
    ("residual-single", {}),
    ("target-polyak", {"step_ratio": 2, "ridge": "1/8"}),
]


@pytest.mark.parametrize(("name", "parameters"), ONE_STEP, ids=str)
def test_the_replay_is_the_mean_of_the_sampled_rule(name, parameters, log):
    learner, few = learner_named(name, **parameters), {key: column[:30] for key, column in log.items()}
    expected = mean_matrix(learner, few)
    vectors = analyze_log(as_vectors(few), learner, discount=0.9, features=features_of, target_policy=target_of)
    for report in (analyze_log(few, learner, **ASKED), vectors):
        np.testing.assert_allclose(report.A, expected, atol=1e-12)
        assert report.min_real_eigenvalue == pytest.approx(np.linalg.eigvals(expected).real.min())
        checked = grl_spec.verify(report.certificate())
        assert checked.valid and checked.verdict == report.replay_verdict


@pytest.mark.slow
@pytest.mark.parametrize("learner", [grl.TD(), grl.TDC()], ids=repr)
def test_a_long_log_of_vectors_has_a_certificate_that_the_checker_takes(learner):
    walk = np.random.default_rng(0).normal(size=(2101, 2))
    rows = {"phi": walk[:-1], "next_phi": walk[:-1] * 2 + walk[1:], "terminated": np.zeros(2100, bool)}
    report = analyze_log(rows, learner, discount=0.9, target_policy="behavior")
    checked = grl_spec.verify(report.certificate())
    assert checked.valid and checked.verdict == report.replay_verdict


def test_a_period_is_replayed_at_its_own_step_size(log):
    A, gram = analyze_log(log, **ASKED).A, analyze_log(log, **ASKED | {"discount": 0}).A
    sweep = np.eye(2) - (2 * np.eye(2) - gram / 10) @ A / 10
    report = analyze_log(log, grl.PeriodicTarget(period=2, step_size=0.1), **ASKED)
    assert report.spectral_radius == pytest.approx(np.abs(np.linalg.eigvals(sweep)).max())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["td", "tdc", "htd", "vtrace", "fitted", "target-polyak"])
def test_the_interval_holds_the_process_s_own_figure(name, problem, log_of):
    learner = learner_named(name)
    exact, process = grl.analyze(problem, learner), analyze_log(log_of(problem, 5000), learner, **ASKED).process
    margin = 1 - exact.spectral_radius if name == "fitted" else exact.min_real_eigenvalue
    assert process.verdict == exact.verdict
    assert process.interval[0] < margin < process.interval[1]


def test_features_of_actions_need_no_ratios(log):
    table = np.random.default_rng(1).integers(-3, 4, (3, 2, 2))
    x, later = table[log["state"], log["action"]], np.einsum("sa,saf->sf", TARGET, table)[log["next_state"]]
    expected = x.T @ (x - 0.9 * later * ~log["terminated"][:, None]) / len(x)
    np.testing.assert_allclose(analyze_log(log, **ASKED | {"features": table}).A, expected)


@pytest.mark.parametrize(
    "learner", [grl.TD(lam=0.5), grl.ETD(), grl.NStep(n=2), grl.Residual(), grl.QLearning(), print], ids=repr
)
def test_other_learners_are_refused(learner, log):
    with pytest.raises(InputError, match=r"log|residual-single"):
        analyze_log(log, learner, **ASKED)


def test_only_the_replay_is_called_proved(doubling):
    report = analyze_log(doubling, **DOUBLING)
    assert (report.verdict, report.replay_verdict) == ("diverges", "diverges")
    about_process, about_replay = str(report).split("Replay")
    assert "95% confidence" in about_process and "prov" not in about_process and "proved" in about_replay


def test_the_rows_asked_for_are_enough(doubling, log_of):
    keys = DOUBLING | {"discount": 0.87}
    short = analyze_log({key: column[:300] for key, column in doubling.items()}, **keys)
    assert short.verdict == "undecided" and "more rows" in str(short)
    problem = grl.Problem(transitions=[[[1, 0], [0, 1]]] * 2, behavior_policy="uniform", start=0, **keys)
    assert analyze_log(log_of(problem, 300 + short.process.more_rows, 1), **keys).verdict == "diverges"


def test_sorted_rows_have_not_mixed(doubling):
    order = np.argsort(doubling["state"], kind="stable")
    assert "mixing" in analyze_log({key: row[order] for key, row in doubling.items()}, **DOUBLING).process.obstacles


def test_a_listed_state_that_never_occurs_takes_a_longer_log(doubling):
    report = analyze_log(doubling, discount=0.95, features=[[1], [2], [1]], target_policy="constant:1")
    assert report.process.obstacles == ("unvisited",)


def test_many_episodes_show_that_a_listed_state_is_out_of_reach(doubling):
    episodes = doubling | {"truncated": np.arange(4000) % 10 == 9}
    assert (
        analyze_log(episodes, **DOUBLING | {"features": [[1], [2], [1]], "target_policy": [1] * 3}).verdict
        == "diverges"
    )


def test_an_untried_action_is_reported_and_decides_nothing(doubling):
    report = analyze_log(doubling, discount=0.99, features=[[1], [9]], target_policy=[[0, 0, 1], [0, 1, 0]])
    assert report.uncovered_share == pytest.approx((doubling["state"] == 0).mean())
    assert report.replay_verdict == "converges" and report.process.obstacles == ("uncovered",)


def test_theorems_need_no_statistics(doubling):
    assert analyze_log(doubling, **DOUBLING | {"features": "tabular"}).process.theorem
    assert analyze_log(doubling, grl.GTD2(), **DOUBLING).process.theorem
    on_policy = DOUBLING | {"target_policy": "uniform"}
    assert analyze_log(doubling, **on_policy).process.theorem
    assert not analyze_log(doubling | {"truncated": np.arange(4000) % 9 == 0}, **on_policy).process.theorem


def test_missing_probabilities_are_estimated_or_given(log, problem):
    bare = {key: column for key, column in log.items() if key != "behavior_prob"}
    given = analyze_log(bare, behavior_policy=problem.behavior.probabilities, **ASKED)
    np.testing.assert_allclose(given.A, analyze_log(log, **ASKED).A)
    counts = np.bincount(2 * log["state"] + log["action"]).reshape(3, 2)
    counted = log | {"behavior_prob": (counts / counts.sum(axis=1, keepdims=True))[log["state"], log["action"]]}
    estimated = analyze_log(bare, **ASKED)
    np.testing.assert_allclose(estimated.A, analyze_log(counted, **ASKED).A)
    assert any("estimated" in note for note in estimated.assumptions)


def test_a_behaviour_that_changes_keeps_each_row_s_ratio(log):
    varied = log | {"behavior_prob": np.random.default_rng(0).uniform(0.2, 0.8, 300)}
    np.testing.assert_allclose(analyze_log(varied, **ASKED).A, mean_matrix(grl.TD(), varied))


def test_a_threshold_is_settled_exactly():
    rows = {"state": [0, 1], "action": [0, 0], "next_state": [1, 1], "terminated": [False, False]}
    asked = {"features": [[1], [2]], "target_policy": "uniform"}
    for discount, verdict in ((Fraction(5, 6), "converges"), (Fraction(5, 6) + Fraction(1, 10**30), "diverges")):
        assert analyze_log(rows, discount=discount, **asked).replay_verdict == verdict


@pytest.mark.parametrize(("discount", "verdict"), [("0.83", "converges"), ("5/6", "undecided"), ("0.84", "diverges")])
def test_averaged_probabilities_prove_nothing_at_a_threshold(discount, verdict):
    chances = np.repeat([0.3, 0.7, 0.7, 0.3], 20_000)  # each state has the same ratios, summed in another order
    rows = {"state": np.repeat([0, 1], 40_000), "next_state": np.ones(80_000, int), "behavior_prob": chances}
    assert analyze_log(rows, discount=discount, features=[[1], [2]], target_policy="uniform").replay_verdict == verdict


def test_noisy_rewards_leave_an_exact_verdict_as_it_is():
    rows = {"state": [0, 0, 1, 1], "next_state": [1] * 4, "reward": [0.1, 0.7, 0.2, 0.3]}
    asked = {"features": [[1], [2]], "target_policy": "uniform"}
    assert analyze_log(rows, discount=Fraction(5, 6) - Fraction(1, 10**30), **asked).replay_verdict == "converges"


def test_the_figures_are_the_replay_s(log):
    report = analyze_log(log, **ASKED)
    document, ratios = report.to_json(), TARGET[log["state"], log["action"]] / log["behavior_prob"]
    np.testing.assert_allclose(
        report.A @ document["fixed_point"], (ratios * log["reward"]) @ FEATURES[log["state"]] / 300
    )
    values = np.linalg.eigvals(report.A)
    assert document["step_size_limit"]["expected"] == pytest.approx((2 * values.real / abs(values) ** 2).min())
    assert pickle.loads(pickle.dumps(report)).to_json() == document


def test_a_table_that_starts_with_zero_has_no_header(tmp_path):
    (tmp_path / "target.csv").write_text("0\n0\n")
    rows = {"state": [0, 1], "next_state": [1, 1]}
    assert analyze_log(rows, **DOUBLING | {"target_policy": tmp_path / "target.csv"}).replay_verdict == "diverges"


@pytest.mark.parametrize("names", [["home", "road", "work", "gone"], [7, 10**12, 500, -3]], ids=["named", "sparse"])
def test_states_may_have_any_ids(names, log):
    renamed = log | {key: np.array(names)[log[key]] for key in ("state", "next_state")}
    tables = {key: dict(zip(names, ASKED[key].tolist(), strict=False)) for key in ("features", "target_policy")}
    np.testing.assert_allclose(analyze_log(renamed, discount=0.9, **tables).A, analyze_log(log, **ASKED).A)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"behavior_prob": np.arange(300.0) != 7}, "row 8: behavior_prob must be above 0"),
        ({"state": np.arange(300) % 5}, "has state 3, but a table has only 0 to 2"),
        ({"terminated": np.arange(300)}, "row 3: terminated 2 must be true or false"),
        ({"reward": np.ones(3)}, "columns differ in length"),
    ],
    ids=["probability", "state", "flag", "length"],
)
def test_bad_logs_are_refused(change, message, log):
    with pytest.raises(InputError, match=message):
        analyze_log(log | change, **ASKED)


@pytest.mark.parametrize("features", [FEATURES, np.arange(12).reshape(3, 2, 2) % 5], ids=["of states", "of actions"])
def test_too_many_distinct_rows_are_summed(features, log, monkeypatch):
    counted = analyze_log(log, **ASKED | {"features": features})
    monkeypatch.setattr(reading, "MOST_MOVES", 5)
    summed = analyze_log(log, **ASKED | {"features": features})
    np.testing.assert_allclose(summed.A, counted.A)
    assert summed.min_real_eigenvalue == pytest.approx(counted.min_real_eigenvalue)
    assert summed.replay_verdict == counted.replay_verdict and not summed.has_certificate


@pytest.mark.parametrize(("discount", "verdict"), [("0.83", "converges"), ("5/6", "undecided"), ("0.84", "diverges")])
def test_sums_prove_only_what_their_rounding_allows(discount, verdict, monkeypatch):
    monkeypatch.setattr(sums, "MOST_HELD", 0)
    rows = {"phi": [0.1, 0.2] * 9, "next_phi": [0.2] * 18, "terminated": [False] * 18}
    assert analyze_log(rows, discount=discount, target_policy="behavior").replay_verdict == verdict


@pytest.fixture
def small_parts(monkeypatch):
    sizes = (source, "PART_BYTES"), (source, "PART_CELLS"), (reading, "PART_BYTES")
    return lambda: [monkeypatch.setattr(module, name, 800) for module, name in sizes]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_partitions_leave_the_replay_as_it_is(suffix, log, tmp_path, small_parts):
    whole, path = analyze_log(log, **ASKED), tmp_path / f"log.{suffix}"
    getattr(pl.DataFrame(log), f"write_{suffix}")(path)
    small_parts()
    parted = analyze_log(path, **ASKED)
    assert np.array_equal(parted.A, whole.A) and parted.log.notes == whole.log.notes == []


@pytest.fixture
def with_late_line(either_reader, log, tmp_path, monkeypatch):
    """Analyses a long CSV file with one more line, past its head."""

    def analysed(line, size, newline="\n"):
        lines = pl.concat([pl.DataFrame(log)] * 4).cast({"truncated": pl.Int8}).write_csv().splitlines()
        (tmp_path / "log.csv").write_text("\n".join([*lines[:1100], line, *lines[1100:], ""]), newline=newline)
        monkeypatch.setattr(reading, "PART_BYTES", size)
        try:
            return analyze_log(tmp_path / "log.csv", **ASKED).A.tolist()
        except InputError as error:
            return str(error)

    return analysed


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=repr)
def test_a_plain_file_is_read_without_the_general_reader(newline, with_late_line, monkeypatch):
    general = with_late_line("0,1,1.5,,true,0,0.75", 10**9)
    monkeypatch.setattr(reading, "partitions_of", None)
    assert with_late_line("0,1,1.5,,true,0,0.75", 9000, newline) == general


@pytest.mark.parametrize(
    "line",
    [
        *("", "# 0,1,1,1,false,0,0.75", '"0",1,1,1,false,0,0.75', "0,1,1,1,false,0", "0,1,1,1,false,0,0.75,9"),
        *("0,1,nan,1,false,0,0.75", "0,1,1,1,false,2,0.75", "0,1,1,1,false,0,0", "0,1,1,,false,0,0.75"),
        *("01,1,1,1,false,0,0.75", "0,1,1\0,1,false,0,0.75"),
    ],
    ids=repr,
)
def test_what_is_not_plain_is_left_to_the_general_reader(line, with_late_line):
    assert with_late_line(line, 20_000) == with_late_line(line, 10**9)


@pytest.mark.slow
def test_a_process_pool_gives_the_serial_results(log, tmp_path, small_parts):
    small_parts()
    pl.DataFrame(log).write_csv(tmp_path / "states.csv")
    pl.DataFrame(as_vectors(log)).write_parquet(tmp_path / "vectors.parquet")
    vectors = {"discount": 0.9, "features": np.cos, "target_policy": "uniform"}
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for rows, keys in ((tmp_path / "states.csv", ASKED), (log, ASKED), (tmp_path / "vectors.parquet", vectors)):
            assert analyze_log(rows, executor=pool, **keys).to_json() == analyze_log(rows, **keys).to_json()


@pytest.mark.slow
@pytest.mark.skipif(not SHARED.exists(), reason="the public files are not here")
@pytest.mark.parametrize(("name", "rows", "ends"), [("log_3grid_wall.csv", 500, 2), ("log_10grid_wall.csv", 8000, 5)])
def test_public_logs_load(name, rows, ends):
    report = analyze_log(SHARED / name, discount=0.99, features="tabular", target_policy="uniform")
    assert (report.rows, len(report.log.successor_only), report.replay_verdict) == (rows, ends, "converges")
