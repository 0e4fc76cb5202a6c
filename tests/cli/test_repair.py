"""`grl repair`, `grl weightings` and `grl counterexample`: what they give is really passed to `grl analyze`."""

import json
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner

import grl_impl as grl
from grl_cli.main import main

CASES = Path(__file__).parents[1] / "cases"
# The states and actions have no stated order, so every table must be keyed by name.
NAMED = {
    "discount": 0.9,
    "transitions": [
        {"state": state, "action": action, "next_state": to, "probability": 1, "reward": 1}
        for state in ("low", "high")
        for action, to in (("up", "high"), ("down", "low"))
    ],
    "features": {"low": [1], "high": [2]},
    "target_policy": {"low": "up", "high": "up"},
    "behavior_policy": "uniform",
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    # Only the verdict of `analyze` is read here, and the step limits would take most of the time.
    monkeypatch.setattr(grl.Report, "to_json", lambda report, **_: {"verdict": report.verdict})


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def answer(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def applied_remedies(source, *flags):
    remedies = answer("repair", source, *flags)["remedies"]
    for remedy in remedies:
        assert answer("analyze", source, *remedy["arguments"])["verdict"] == "converges", remedy
    return remedies


def test_remedies_repeat_or_override_the_flags_that_were_given():
    Path("mine.csv").write_text("1\n3\n")
    flags = "--features", "mine.csv", "--discount", "0.99", "--algorithm", "tdrc", "--lambda", "1/7", "--beta", "5"
    remedies = {remedy["kind"]: remedy["arguments"] for remedy in applied_remedies("example:theta-2theta", *flags)}
    assert remedies["discount"][:-1] == [*flags[:2], *flags[4:], "--discount"]
    assert remedies["learner"][:4] == list(flags[:4])
    assert "mine.csv" not in remedies["normalised-features"]


def test_tables_are_keyed_by_name():
    Path("named.json").write_text(json.dumps(NAMED))
    assert {remedy["kind"] for remedy in applied_remedies("named.json")} >= {"behavior", "state-weights"}


def test_no_file_is_overwritten_and_a_second_run_adds_none():
    Path("out").mkdir()
    Path("out/behavior.json").write_text("mine")
    first = answer("repair", "example:w-2w", "--out", "out")
    files = sorted(Path("out").iterdir())
    assert Path("out/behavior.json").read_text() == "mine"
    assert Path("out/behavior-2.json") in files
    assert answer("repair", "example:w-2w", "--out", "out") == first
    assert sorted(Path("out").iterdir()) == files


def test_repairing_what_converges_says_so_and_writes_nothing():
    assert "converges already" in run("repair", "example:boyan", "--out", "out").output
    assert not list(Path().iterdir())


def test_a_folder_that_cannot_be_made_is_bad_input():
    Path("file").touch()
    result = run("repair", "example:w-2w", "--out", "file/out")
    assert result.exit_code == 2
    assert "cannot be written" in result.output


def test_the_weighting_that_is_written_diverges():
    assert answer("weightings", "example:kolter", "--out", "w.json")["verdict"] == "unsafe"
    assert answer("analyze", "example:kolter", "--state-weights", "w.json")["verdict"] == "diverges"
    assert run("weightings", "example:kolter", "--out", "w.json").exit_code == 2


def test_the_counterexample_that_is_written_diverges():
    learner = "--algorithm", "tdrc", "--lambda", "0.5"
    found = answer("counterexample", *learner, "--out", "c.json", "--max-states", 2)
    assert json.loads(Path("c.json").read_text()) == found["problem"]
    assert answer("analyze", "c.json", *learner)["verdict"] == "diverges"
    assert run("counterexample", "--out", "c.json").exit_code == 2


def test_finding_no_counterexample_is_not_called_a_proof():
    assert "no proof" in run("counterexample", "--algorithm", "gtd2", "--tries", 20, "--out", "c.json").output
    assert not Path("c.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        *([f"example:{name}"] for name in ("baird", "baird6", "baird-actions", "touati", "time-limit", "manek-kolter")),
        ["example:tsitsiklis-van-roy", "--algorithm", "fitted"],
        ["example:baird", "--algorithm", "target-periodic", "--period", "5", "--step-size", "0.01"],
        ["example:baird", "--algorithm", "target-polyak", "--ridge", "0.1"],
        ["example:theta-2theta", "--algorithm", "replay", "--base", "tdc", "--step-ratio", "0.01"],
        [
            *("gym:FrozenLake-v1", "--env-arg", "is_slippery=false", "--discount", "0.99"),
            *("--features", "polynomial:2", "--target", "constant:2", "--behavior", "uniform"),
        ],
    ],
    ids=" ".join,
)
def test_every_remedy_converges_when_its_flags_are_applied(arguments):
    assert len(applied_remedies(*arguments)) >= 5


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((CASES / "hard").glob("*.json"))[::4], ids=lambda path: path.stem)
def test_hard_cases_are_repaired(path):
    converges = answer("analyze", path)["verdict"] == "converges"
    assert bool(applied_remedies(path)) != converges


def test_remedies_repeat_the_flags_that_say_how_to_read_a_table():
    Path("model.csv").write_text("here,action,there,probability\n0,0,1,1\n1,0,1,0.95\n")
    Path("features.csv").write_text("1\n2\n")
    Path("weights.csv").write_text("1\n0\n")
    reading = "--columns", "state=here,next_state=there", "--episodic"
    flags = "--discount", "0.9", "--features", "features.csv", "--state-weights", "weights.csv", *reading
    assert applied_remedies("model.csv", *flags)
    assert "--columns state=here --columns next_state=there --episodic" in run("repair", "model.csv", *flags).output


def test_only_unsaved_remedies_say_that_their_files_are_missing():
    repairs = grl.repair(grl.load("example:w-2w"))
    assert "repairs.saved" in str(repairs) and "repairs.saved" not in str(repairs.saved("out"))
