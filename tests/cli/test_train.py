import json

import pytest
from click.testing import CliRunner

from grl_cli.main import main

QUICK = ["--steps", "200", "--episodes", "2"]


def train(*arguments):
    return CliRunner().invoke(main, ["train", *arguments])


def test_json_scores_the_agent_and_a_save_resumes(tmp_path):
    save = str(tmp_path / "agent")
    first = json.loads(train("CartPole-v1", *QUICK, "--set", "double=true", "--save", save, "--json").stdout)
    assert first["mean_return"] == sum(first["returns"]) / 2 and first["settings"]["double"]
    assert {"rkhs_norm", "overestimation", "particles"} <= first["episodes"][0].keys()
    assert json.loads(train("CartPole-v1", *QUICK, "--resume", save, "--json").stdout)["steps"] == 400


def test_it_plots_by_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = train("grl/Navigation-v0", *QUICK, "--agent", "rfsarsa")
    assert "Mean return" in result.stdout
    assert (tmp_path / "grl-Navigation-v0-training.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["CartPole-v9"], "did you mean"),
        (["CartPole-v1", "--set", "double"], "NAME=VALUE"),
        (["CartPole-v1", "--plot", "curve.txt"], "must end in"),
        (["CartPole-v1", "--save", "absent/agent"], "folder that exists"),
        (["CartPole-v1", "--resume", "absent"], "No such file"),
    ],
)
def test_bad_input_is_refused_before_training(arguments, message):
    result = train(*arguments)
    assert result.exit_code == 2 and message in result.stderr


def test_an_environment_of_your_own_takes_arguments_and_may_print(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "short_pole.py").write_text(
        "import gymnasium\n"
        "def make(limit):\n"
        "    print('making')\n"
        "    return gymnasium.make('CartPole-v1', max_episode_steps=limit)\n"
    )
    assert json.loads(train("short_pole:make", *QUICK, "--env-arg", "limit=3", "--json").stdout)["mean_return"] == 3
    refused = train("short_pole:make", *QUICK)
    assert refused.exit_code == 2 and "short_pole:make could not be made: TypeError" in refused.stderr
