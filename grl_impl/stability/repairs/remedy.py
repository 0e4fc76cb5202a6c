"""A change to a problem or a learner, held in the form that the command's flags and files give it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any

from grl_impl.learners.base import Learner
from grl_impl.learners.catalogue import LEARNERS, learner_named
from grl_impl.problems.problem import Problem
from grl_impl.stability.repairs.cost import Cost
from grl_spec.errors import InputError

SHORT_FLAGS = {"lam": "--lambda", "target_policy": "--target", "behavior_policy": "--behavior"}


def flag_of(key: str) -> str:
    return SHORT_FLAGS.get(key, "--" + key.replace("_", "-"))


@dataclass(frozen=True)
class Change:
    """`options` are the whole learner, as text. `settings` are the keys of the problem that it replaces.

    A setting is text, or a table in JSON's own types, so what is analysed is just what a flag or a file gives.
    """

    kind: str
    description: str
    options: Mapping[str, str]
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def learner(self) -> Learner:
        return learner_of(self.options)

    def applied_to(self, problem: Problem) -> Problem:
        # As when a source is loaded, initial weights belong to the features that they came with.
        dropped = {"initial_weights": None} if "features" in self.settings else {}
        return problem.replace(**self.settings, **dropped) if self.settings else problem


@dataclass(frozen=True, kw_only=True)
class Remedy(Change):
    """A change under which `learner` is proved to converge on `problem`. The cost is an estimate."""

    problem: Problem = field(repr=False)
    cost: Cost
    paths: Mapping[str, str] = field(default_factory=dict, repr=False)  # of the tables, once they are saved

    @property
    def tables(self) -> dict[str, Any]:
        """The settings that need a file."""
        return {key: value for key, value in self.settings.items() if not isinstance(value, str)}

    def file_name(self, key: str) -> str:
        return self.paths.get(key, f"{self.kind}.json")

    @property
    def arguments(self) -> list[str]:
        """The flags to add to `grl analyze SOURCE`. The files that they name exist after `Repairs.saved`."""
        texts = {**self.options, **self.settings, **{key: self.file_name(key) for key in self.tables}}
        return [word for key, text in texts.items() for word in (flag_of(key), text)]


def learner_of(options: Mapping[str, str]) -> Learner:
    parameters = dict(options)
    return learner_named(parameters.pop("algorithm", "td"), **parameters)


def options_of(learner: Learner) -> dict[str, str]:
    """The inverse of `learner_of`. Defaults are left out."""
    if isinstance(learner, str):
        raise InputError(f"the learner is an object, and not its name: give grl.learner_named({learner!r:.40})")
    if type(learner) not in LEARNERS.values():
        raise InputError(f"remedies are known only for the linear prediction learners: {', '.join(LEARNERS)}")
    options = {} if learner.name == "td" else {"algorithm": learner.name}
    if base := learner.parameters.get("base"):
        options |= {("base" if key == "algorithm" else key): text for key, text in options_of(base).items()}
    for each in fields(learner):
        if each.name != "base" and (value := getattr(learner, each.name)) != each.default:
            options[each.name] = _as_text(value)
    if learner_of(options) != learner:
        raise InputError(f"no flags describe {learner!r}: set each parameter on the outermost learner that has it")
    return options


def _as_text(number: Fraction | int) -> str:
    return short if Fraction(short := f"{float(number):.15g}") == number else str(number)
