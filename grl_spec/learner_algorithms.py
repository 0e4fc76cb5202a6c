"""An algorithm by name: a rule, and what is done with its directions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any

from grl_spec.errors import InputError, unknown_name
from grl_spec.learner_definitions import RULES, ResidualSingle
from grl_spec.learner_rule import Rule, Step, Vectors

# Those that are built on a base rule, each with its own parameters.
SCHEMES = {
    "lstd": (),
    "fitted": ("base",),
    "target-periodic": ("base", "period", "step_size"),
    "target-polyak": ("base", "step_ratio"),
    "replay": ("base", "capacity"),
}
TARGETS = ("fitted", "target-periodic", "target-polyak")
ALGORITHMS = (*RULES, *SCHEMES)


@dataclass(frozen=True)
class Algorithm:
    name: str
    rule: Rule
    ridge: Any = 0
    step_ratio: Any = 1
    period: int | None = None
    step_size: Any = None
    capacity: int = 10_000

    @property
    def has_target(self) -> bool:
        return self.name in TARGETS

    @property
    def vectors(self) -> int:
        return self.rule.vectors + self.has_target

    def direction(self, u: Vectors, episode: Sequence[Step], t: int) -> Vectors:
        direction = self.rule.direction(u[1:] if self.has_target else u, episode, t)
        return self.completed(u, direction, episode[t])

    def completed(self, u: Vectors, direction: Vectors, step: Step) -> Vectors:
        """The rule's direction with the ridge and, if it was taken at a target copy, the pull to that."""
        for_w, *others = direction
        if self.has_target:
            gap = u[1] - u[0]
            ratio = 1 if self.rule.action_features else step.rho
            for_w = for_w + step.x * (gap @ step.x) * ratio
            others = [gap * (-self.step_ratio if self.name == "target-polyak" else 0)]
        return (for_w - u[0] * self.ridge, *others)


def algorithm_named(name: str, /, *, action_features: bool = False, **given: Any) -> Algorithm:
    """A parameter that the algorithm itself lacks goes to its `base`, which is "td" unless it is given."""
    if name not in ALGORITHMS:
        raise unknown_name("algorithm", name, ALGORITHMS)
    own = ("ridge", *SCHEMES.get(name, ()))
    base = given.pop("base", "td") if "base" in own else "td" if name in SCHEMES else name
    if not isinstance(base, str) or base not in RULES:
        raise unknown_name("base", base, RULES)
    kind = RULES[base]
    if name in TARGETS and (kind.vectors > 1 or issubclass(kind, ResidualSingle)):
        raise InputError(f"the base of {name} must be a semi-gradient learner, and {base} is not")
    if action_features and not kind.takes_action_features:
        raise InputError(f"{base} learns state values, so it takes no action features")
    inherited = [each.name for each in fields(kind) if each.name != "action_features"]
    for key in sorted(given.keys() - {*own, *inherited}):
        raise InputError(f"{name} has no parameter {key}; it has {', '.join([*inherited, *own])}")
    if name == "target-periodic" and given.get("period") is None:
        raise InputError(f"{name} needs period (--period)")
    values = {key: _parameter(key, value, base) for key, value in given.items() if value is not None}
    kept = {key: values.pop(key) for key in own if key in values}
    rule = kind(action_features=action_features, **values)
    if name == "replay" and (rule.horizon > 1 or values.get("lam") or (base == "etd" and values.get("beta") != 0)):
        raise InputError("replay draws single transitions, so its base can have no trace, emphasis or return")
    return Algorithm(name, rule, **kept)


def _parameter(key: str, given: object, base: str) -> Any:
    try:
        value = Fraction(str(given))
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{key} is {given!r:.40}, which is not a number") from None
    if key in ("n", "period", "capacity"):
        fits, wanted = value.denominator == 1 and value >= 1, "a whole number, at least 1"
    elif key == "lam" or (key, base) == ("beta", "etd"):
        fits, wanted = 0 <= value <= 1, "from 0 to 1"
    elif key in ("ridge", "beta"):
        fits, wanted = value >= 0, "at least 0"
    else:
        fits, wanted = value > 0, "positive"
    if not fits:
        raise InputError(f"{key} must be {wanted}, not {given}")
    return int(value) if value.denominator == 1 else value
