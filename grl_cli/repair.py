"""`grl repair`."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import click

from grl_cli.learner import learner_flags, learner_from, periodic_step_option
from grl_cli.output import json_option, print_json
from grl_cli.source import load_source, problem_flags
from grl_impl.problems.sources import errors_in
from grl_impl.reports.repairs import repairs_json, repairs_text
from grl_impl.stability.repairs.remedy import Remedy, flag_of
from grl_impl.stability.repairs.repair import repair


def repeated_flags(flags: Mapping[str, Any], overridden: Container[str]) -> list[str]:
    """The flags that completed the source, as they were given."""
    return [word for key, given in flags.items() if key not in overridden for word in _words(flag_of(key), given)]


def _words(flag: str, given: Any) -> list[str]:
    match given:
        case True:
            return [flag]
        case str():
            return [flag, given]
        case dict():
            return _words(flag, [f"{ours}={theirs}" for ours, theirs in given.items()])
        case _:
            return [word for text in given or () for word in (flag, text)]


@click.command()
@click.argument("source")
@problem_flags
@learner_flags
@periodic_step_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for files that remedies need. Nothing in it is overwritten. Default: a temporary one.",
)
@json_option
def command(source: str, out: Path | None, as_json: bool, **flags: Any) -> None:
    """List changes that are proved to make a learner converge, best first.

    SOURCE is a problem file, example:NAME or gym:ID. Each remedy comes with the flags to add to `grl analyze SOURCE`.
    """
    learner, step_size = learner_from(flags), flags.pop("step_size")
    problem = load_source(source, **flags)
    with errors_in(source):
        repairs = repair(problem, learner, step_size=step_size)
    repairs = repairs.saved(out)

    def arguments(remedy: Remedy) -> list[str]:
        return repeated_flags(flags, remedy.settings) + remedy.arguments

    if as_json:
        print_json(repairs_json(repairs, arguments))
    else:
        click.echo(repairs_text(repairs, arguments))
