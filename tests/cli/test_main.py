"""What every command shares: help, mistyped names, and the ways of ending."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import grl_cli
import grl_impl as grl
from grl_cli.main import SUBCOMMANDS, main

each_command = pytest.mark.parametrize("name", SUBCOMMANDS)


def run(*arguments):
    return CliRunner().invoke(main, arguments)


def flags_of(name):
    command = main.get_command(click.Context(main), name)
    return [flag for each in command.params if isinstance(each, click.Option) for flag in each.opts]


def test_the_help_lists_every_module_that_has_a_command():
    modules = Path(grl_cli.__file__).parent.glob("*.py")
    commands = {module.stem for module in modules if "\ndef command(" in module.read_text(encoding="utf-8")}
    assert set(re.findall(r"^  (\w+)  +\w", run("-h").stdout, re.MULTILINE)) == commands


@each_command
def test_a_commands_help_lists_each_flag_once(name):
    entries = re.findall(r"^  (-[-\w, ]+)", run(name, "-h").stdout, re.MULTILINE)
    listed = [flag for entry in entries for flag in re.findall(r"--[-\w]+", entry.partition("  ")[0])]
    assert sorted(listed) == sorted([*flags_of(name), "--help"])


@each_command
def test_every_command_takes_json(name):
    assert "--json" in flags_of(name)


def test_a_heading_is_shown_only_if_the_command_has_all_its_flags():
    def headings(name):
        return re.findall(r"^(\w[\w ]+):$", run(name, "--help").stdout, re.MULTILINE)

    assert headings("analyze") == ["Options", "The problem", "The learner", "Reading the source", "Reading a log"]
    assert headings("counterexample") == ["Options", "The learner"]  # it has a --discount of its own


def test_a_mistyped_command_gets_a_suggestion():
    result = run("analyse", "example:baird")
    assert result.exit_code == 2 and "did you mean 'analyze'?" in result.stderr


@pytest.mark.parametrize("flag", ["--budget", "--exact-budget"])
def test_the_budget_goes_by_both_names(flag):
    def document(*arguments):
        return json.loads(run(*arguments, "example:baird", flag, "0", "--json").stdout)

    assert document("sweep", "--vary", "discount")["undecided_on"] == [[0, 1]]
    assert document("analyze", "--discount", "15/17")["verdict"] == "undecided"


def test_an_interrupt_is_quiet_and_is_not_a_failed_check(monkeypatch):
    def interrupted(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr("grl_cli.analyze.analyze", interrupted)
    result = run("analyze", "example:baird")
    assert (result.exit_code, result.output) == (130, "")


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe raises another error there")
@pytest.mark.parametrize("arguments", [["examples"], ["examples", "--json"]], ids=["table", "json"])
def test_a_closed_pipe_is_quiet_and_is_not_a_failed_check(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    program = [sys.executable, "-c", "from grl_cli.main import main; main()", *arguments]
    result = subprocess.run(program, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, "")


def test_repairs_print_in_python_as_they_do_here(tmp_path):
    repairs = grl.repair(grl.load("example:w-2w")).saved(tmp_path)
    arguments = "repair", "example:w-2w", "--out", str(tmp_path)
    assert repairs.remedies and run(*arguments).stdout == f"{repairs}\n"
    assert json.loads(run(*arguments, "--json").stdout) == repairs.to_json()


def test_flags_may_be_spelled_as_in_python():
    usual = "--discount 0.5 --lambda 0.5 --target uniform --behavior uniform --state-weights uniform"
    other = "--gamma 0.5 --lam=0.5 --target_policy uniform --behaviour uniform --state_weights uniform"
    first, second = (run("analyze", "example:baird", *flags.split()) for flags in (usual, other))
    assert first.exit_code == 0 and first.output == second.output
