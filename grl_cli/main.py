"""The entry point: finds the subcommand, and gives each way of ending its exit status."""

import os
import sys
from importlib import import_module
from typing import Any

import click

from grl_cli.help import Sectioned
from grl_impl.system.progress import progress_bars
from grl_spec.errors import InputError, unknown_name

# Each name is a module of this package with a Click command called `command`.
JOBS = {
    "Analyse and repair a problem": {
        "analyze": "Say, with proof, whether a learner converges.",
        "repair": "List changes that are proved to make it converge.",
        "sweep": "Find the values of a parameter at which it converges.",
        "simulate": "Sample seeded runs, beside the expected path.",
        "batch": "Analyse many problems.",
        "weightings": "Say whether features are safe under all state weights.",
        "counterexample": "Search for a small MDP on which a learner diverges.",
        "solve": "Find the optimal values and actions.",
    },
    "Get a problem": {
        "examples": "List the built-in problems.",
        "convert": "Write a problem in another format.",
        "record": "Write a log of a Gymnasium environment.",
    },
    "Train an agent": {
        "train": "Train, score and plot an agent.",
    },
    "Check code and proofs": {
        "check": "Hold your kernel, learner, field or encoder to the laws.",
        "verify": "Check a verdict's certificate independently.",
        "prove": "Check the ledger of claims.",
    },
}
SUBCOMMANDS = [name for commands in JOBS.values() for name in commands]

# A shell's statuses for SIGINT and SIGPIPE. Click gives 1 for both, which here means that a check failed.
INTERRUPTED, PIPE_CLOSED = 130, 141

OTHER_FLAGS = {
    "gamma": "discount",
    "lam": "lambda",
    "target-policy": "target",
    "behavior-policy": "behavior",
}


def _usual_spelling(flag: str) -> str:
    """So that a name from Python, a problem file or the manual's prose is also a flag."""
    spelled = flag.replace("_", "-").replace("behaviour", "behavior")
    return OTHER_FLAGS.get(spelled, spelled)


class BadInput(click.ClickException):
    exit_code = 2


class Subcommands(click.Group):
    """Imports only the subcommand that is asked for, so that start-up stays short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return SUBCOMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUBCOMMANDS:
            if ctx.resilient_parsing:  # the shell is completing a word
                return None
            ctx.fail(str(unknown_name("command", cmd_name, SUBCOMMANDS)))
        command = import_module(f"grl_cli.{cmd_name}").command
        return Sectioned(cmd_name, callback=command.callback, params=command.params, help=command.help)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, SUBCOMMANDS))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress_bars():
                return super().invoke(ctx)
        except InputError as error:
            raise BadInput(str(error)) from error
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
            ctx.exit(PIPE_CLOSED)


@click.group(
    cls=Subcommands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 110,
        "token_normalize_func": _usual_spelling,
    },
    epilog="The exit status is 0 when the job ran, 1 when a check failed, and 2 for bad input.",
)
@click.version_option(package_name="grl-verified")
def main() -> None:
    """Find out, with proof, whether a reinforcement-learning rule converges.

    Try `grl analyze example:baird`, and `grl COMMAND --help` for a command's flags.
    """
