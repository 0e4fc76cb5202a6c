"""`grl train`."""

import os
import re
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import click

from grl_cli.objects import load_object
from grl_cli.output import json_option, print_json, print_table
from grl_cli.source import assignments, env_option
from grl_impl.agents.agent import RFQ, Agent, RFSarsa
from grl_impl.agents.hybrid import HybridAgent
from grl_impl.agents.settings import LITERAL
from grl_impl.problems.environment import make_registered
from grl_impl.reports.concepts import plot_concepts
from grl_impl.reports.plots import picture_path
from grl_impl.reports.training import json_of_training, outcome_of, plot_training, training_table
from grl_impl.system.files import writable
from grl_spec.errors import InputError

AGENTS: dict[str, type[Agent]] = {"rfq": RFQ, "rfsarsa": RFSarsa, "hybrid": HybridAgent}


@click.command()
@click.argument("environment", metavar="ID")
@click.option("--agent", "kind", type=click.Choice(list(AGENTS)), default="rfq", show_default=True)
@env_option
@click.option("--steps", type=click.IntRange(0), default=10_000, show_default=True)
@click.option("--seed", type=click.IntRange(0), help="[default: 0]")
@click.option("--episodes", type=click.IntRange(1), default=50, show_default=True, help="Greedy ones, for the score.")
@click.option("--literal", is_flag=True, help="The published algorithm, without safeguards.")
@click.option("--set", "pairs", multiple=True, metavar="NAME=VALUE", help="A setting, such as double=true.")
@click.option("--plot", metavar="FILE", help="A .png, .svg or .pdf.  [default: ID-training.png; none with --json]")
@click.option("--save", metavar="FILE", help="Save the trained agent.")
@click.option("--resume", metavar="FILE", help="Go on from a saved agent, with its settings.")
@json_option
def command(
    environment: str,
    env_arg: tuple[str, ...],
    steps: int,
    episodes: int,
    plot: str | None,
    save: str | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Train an agent, score it, and plot its learning curve and its field.

    ID is a registered Gymnasium environment, such as CartPole-v1 or grl/Navigation-v0. For one of your own, give
    MODULE:OBJECT, a class or a function that makes it from the --env-arg values.
    """
    name = environment.removeprefix("gym:")
    make = partial(_environment, name, assignments("--env-arg", env_arg))
    with redirect_stdout(sys.stderr):  # whatever the user's code prints must stay out of the JSON
        agent = _agent(make(), **choices)
    if plot is None and not as_json:
        plot = re.sub(r"[^\w.-]", "-", name) + "-training.png"
        plot = plot if os.access(".", os.W_OK) else str(Path(mkdtemp(prefix="grl-train-"), plot))
    picture = None if plot is None else picture_path(plot)
    if save is not None:
        writable(save)
    with redirect_stdout(sys.stderr):
        agent.learn(steps)
        if save is not None:
            agent.save(save)
        returns = agent.evaluate(episodes, env=make())
    if picture:
        plot_training(agent, picture)
    lines = [outcome_of(agent, returns), f"The learning curve and the field are in {picture}."]
    if picture and isinstance(agent, HybridAgent) and agent.encoder:
        plot_concepts(agent, concepts := picture.with_stem(f"{picture.stem}-concepts"))
        lines.append(f"Its concepts are in {concepts}.")
    if as_json:
        print_json({"environment": name, **json_of_training(agent, returns)})
        return
    print_table(*training_table(agent))
    click.echo("\n".join(["", *lines]))


def _environment(name: str, arguments: dict[str, Any]) -> Any:
    if ":" not in name:
        return make_registered({"id": name, "arguments": arguments})[0]
    make = load_object(name)
    try:
        return make(**arguments)
    except Exception as error:  # the user's code may raise anything for a bad argument
        raise InputError(f"{name} could not be made: {type(error).__name__}: {error}") from error


def _agent(env: Any, kind: str, seed: int | None, literal: bool, pairs: tuple[str, ...], resume: str | None) -> Agent:
    if resume is None:
        given = {name.replace("-", "_"): value for name, value in assignments("--set", pairs).items()}
        if given.keys() & {"env", "seed", "self"}:
            raise InputError("--set takes only the agent's settings; the seed has --seed")
        return AGENTS[kind](env, seed or 0, **(LITERAL if literal else {}) | given)
    if literal or pairs or seed is not None:
        raise InputError("--resume takes the settings and the seed from the file; leave out --literal, --set, --seed")
    return AGENTS[kind].load(resume, env)
