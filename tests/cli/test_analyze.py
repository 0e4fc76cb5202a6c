import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from grl_cli.main import main

PROBLEM = {
    "transitions": [[[1, 0], [0, 1]], [[1, 0], [0, 1]]],
    "discount": 0.9,
    "features": [[1], [2]],
    "target_policy": [1, 1],
    "behavior_policy": "uniform",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "problem.json").write_text(json.dumps(PROBLEM))
    return tmp_path


def grl(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def answer(*arguments):
    return json.loads(grl(*arguments, "--json").stdout)


def test_flags_override_the_source():
    assert answer("analyze", "problem.json")["verdict"] == "diverges"
    for flags in (["--discount", "5/6"], ["--features", "tabular"], ["--target", "uniform"], ["--lambda", "0.5"]):
        assert answer("analyze", "problem.json", *flags)["verdict"] == "converges"


def test_require_convergence():
    assert grl("analyze", "problem.json").exit_code == 0
    assert grl("analyze", "problem.json", "--require-convergence").exit_code == 1
    assert grl("analyze", "example:boyan", "--require-convergence").exit_code == 0


@pytest.mark.parametrize("spelling", ["false", "False"])
def test_a_gymnasium_environment(spelling):
    flags = ["--discount", "0.99", "--features", "polynomial:2", "--target", "constant:2", "--behavior", "uniform"]
    report = answer("analyze", "gym:FrozenLake-v1", "--env-arg", f"is_slippery={spelling}", *flags)
    assert report["min_real_eigenvalue"] == pytest.approx(-0.015274332423364652)


@pytest.mark.parametrize(
    "text",
    [
        "1,0.5\n2,1\n",
        "\ufeffa,b\r\n1,0.5\r\n\r\n2,1\r\n",
        "1 1/2\n2  1\n",
        "1;0.5\n2;1",
        "id,a,b,\n0,1,0.5,\n1,2,1,",
        ",0,1\n0,1,0.5\n1,2,1\n",
        "state,a,b\n1,2,1\n0,1,.5",
    ],
)
def test_a_table_as_people_save_it(folder, text):
    (folder / "features.csv").write_text(text, encoding="utf-8", newline="")
    np.save("features.npy", [[1, 0.5], [2, 1]])
    assert answer("analyze", "problem.json", "--features", "features.csv") == answer(
        "analyze", "problem.json", "--features", "features.npy"
    )


def test_weights_and_policies_from_files(folder):
    (folder / "weights.txt").write_text("1\n9\n")
    (folder / "policy.csv").write_text("action\n0\n0\n")
    assert answer("analyze", "problem.json", "--state-weights", "weights.txt")["min_real_eigenvalue"] == pytest.approx(
        0.28
    )
    assert answer("analyze", "problem.json", "--target", "policy.csv")["min_real_eigenvalue"] == pytest.approx(1.15)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "line 1, column 2"),
        ("[]", "one JSON object"),
        ("[" * 100_000, "nested too deeply"),
        ('{"discount": 1, "discount": 0}', "appears twice"),
        (json.dumps(PROBLEM | {"features": [[1], [float("nan")]]}), "features[1][0]"),
        (json.dumps(PROBLEM).replace("0.9", "1e999999999"), "discount"),
        (json.dumps(PROBLEM | {"feature": 1}), "did you mean 'features'"),
    ],
    ids=range(7),
)
def test_a_bad_file_gets_one_message_and_status_2(folder, content, cause):
    (folder / "bad.json").write_text(content)
    result = grl("analyze", "bad.json", "--json")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "bad.json" in result.stderr and cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.json"], "missing.json: cannot be read"),
        (["example:bird"], "did you mean 'baird'"),
        (["problem.json", "--features", "missing.csv"], "missing.csv: cannot be read"),
        (["problem.json", "--lambda", "2"], "lambda must be from 0 to 1"),
        (["problem.json", "--beta", "1"], "td has no parameter beta"),
        (["problem.json", "--algorithm", "target-periodic"], "needs period"),
        (["problem.json", "--certificate", "problem.json"], "would overwrite"),
        (["problem.json", "--certificate", "no/such/folder.json"], "there is no folder"),
        (["example:baird", "--features", "problem.json", "--html", "problem.json"], "would overwrite"),
        (["baird"], "did you mean example:baird?"),
        (["FrozenLake-v1"], "did you mean gym:FrozenLake-v1?"),
    ],
)
def test_bad_arguments(arguments, cause):
    result = grl("analyze", *arguments)
    assert result.exit_code == 2 and cause in result.stderr


def test_a_pickled_array_is_never_loaded():
    np.save("features.npy", np.array([[1], [2]], dtype=object), allow_pickle=True)
    assert "not a NumPy array of numbers" in grl("analyze", "problem.json", "--features", "features.npy").stderr


def test_verify(folder):
    grl("analyze", "problem.json", "--certificate", "proof.json")
    assert (
        answer("verify", "proof.json", "--problem", "problem.json").items()
        >= {"valid": True, "verdict": "diverges"}.items()
    )
    assert grl("verify", "proof.json", "--problem", "problem.json", "--discount", "0.95").exit_code == 1
    assert [grl("verify", "proof.json", "--algorithm", name).exit_code for name in ("td", "tdc")] == [0, 1]
    assert grl("verify", "problem.json").exit_code == 2
    proof = folder / "proof.json"
    proof.write_text(proof.read_text().replace("diverges", "converges"))
    result = grl("verify", "proof.json")
    assert result.exit_code == 1 and result.stdout.startswith("INVALID")


def test_solve_and_examples():
    assert answer("solve", "example:boyan")["values"] == pytest.approx(np.arange(-24, 1, 2))
    assert "dashed" in grl("solve", "example:baird").stdout
    assert "example:baird " in grl("examples").stdout
    assert answer("examples")["examples"][0]["name"] == "baird"


@pytest.mark.parametrize("example", ["baird", "boyan"])
def test_a_small_analysis_imports_nothing_heavy(example):
    code = f"""
import sys
from grl_cli.main import main
main(["analyze", "example:{example}"], standalone_mode=False)
sys.exit(", ".join(sys.modules.keys() & {{"numba", "sympy", "hypothesis", "matplotlib", "gymnasium", "jax"}}) or None)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_rule_of_ones_own_is_the_one_analysed(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    (folder / "residual_rule.py").write_text("""
import numpy as np

class Residual:
    def __init__(self, n_features, step_size):
        self.weights, self.step_size = np.zeros(n_features), step_size

    def start_episode(self):
        pass

    def update(self, x, reward, discount, x_next, rho):
        gap = x - discount * x_next
        self.weights = self.weights + self.step_size * rho * (reward - self.weights @ gap) * gap
""")
    report = answer("analyze", "problem.json", "--rule", "residual_rule:Residual")
    assert (report["verdict"], report["min_real_eigenvalue"]) == ("converges", pytest.approx(0.34))
    assert grl("analyze", "problem.json", "--rule", "residual_rule:Residual", "--lambda", "1").exit_code == 2
