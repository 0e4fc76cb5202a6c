"""Each learner's expected system (G, g), in its plainest form. `docs/learners.md` gives the sampled rules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flint import fmpq

from grl_spec.certificate import Rule
from grl_spec.model import require
from grl_spec.reference import Process, Table, corrected, of_target
from grl_spec.verdict import Kind

System = tuple[Any, Any]
Parameters = dict[str, fmpq]


@dataclass(frozen=True)
class Definition:
    """`spans` says, for each vector, whose features its updates are made of: visited rows, reached ones, or any."""

    system: Callable[[Process, Parameters, System], System]  # the last argument is the base learner's
    parameters: tuple[str, ...]
    spans: tuple[str | None, ...] = ("visited",)
    kind: Kind = "flow"
    has_base: bool = False
    optional: tuple[str, ...] = ()


def _td(process: Process, trace: Any, gain: Table | None = None) -> System:
    """The mean of δz, or with `gain` of min(ρ̄, ρ)δz/ρ."""
    table = gain or of_target
    mass = process.mass(gain) if gain else process.identity
    return trace * ((mass - process.chain(table)) * process.features), trace * process.reward(table)


def _traced(carry: Callable[[Parameters], Table]) -> Callable[[Process, Parameters, System], System]:
    return lambda process, p, _: _td(process, process.trace(process.discount * p["lam"], carry(p)))


def _emphatic(process: Process, p: Parameters, _: System) -> System:
    lam, visits = p["lam"], process.visits
    follow_on = visits if lam == 1 else process.follow_on(p.get("beta", process.discount))
    emphasis = [visit * lam + follow * (1 - lam) for visit, follow in zip(visits, follow_on, strict=True)]
    return _td(process, process.trace(process.discount * lam, corrected, emphasis))


def _vtrace(process: Process, p: Parameters, _: System) -> System:
    require(not process.model.of_actions, "V-trace learns state values")
    trace = process.trace(process.discount * p["lam"], lambda pi, mu: min(p["trace_clip"] * mu, pi))
    return _td(process, trace, lambda pi, mu: min(p["ratio_clip"] * mu, pi))


def _return(process: Process, p: Parameters, _: System) -> System:
    return _td(process, process.trace(process.discount, corrected, depth=int(p["n"].p) if "n" in p else None))


def _gradient(name: str) -> Callable[[Process, Parameters, System], System]:
    def system(process: Process, p: Parameters, _: System) -> System:
        decay, ratio = process.discount * p["lam"], p["step_ratio"]
        trace = process.trace(decay, corrected)
        (A, b), C = _td(process, trace), process.gram()
        correction = (trace * (process.chain(of_target) * process.features)).transpose() * (1 - p["lam"])
        top, second = [A, correction, b], C + process.eye * p.get("beta", 0)
        if name == "gtd2":
            top = [A * 0, correction - C, b * 0]
        if name == "htd":
            require(not process.model.of_actions, "HTD learns state values")
            on_policy, _ = _td(process, process.trace(decay, lambda _, mu: mu), lambda _, mu: mu)
            top, second = [A, (on_policy - A).transpose(), b], on_policy.transpose()
        return process.blocks([top[:2], [A * ratio, second * ratio]]), process.blocks([top[2:], [b * ratio]])

    return system


def _residual(process: Process, _: Parameters, __: System) -> System:
    differences = process.features - process.chain(of_target) * process.features
    weighted = process.weighted(sum(process.visits[1:], process.visits[0]), differences)
    return weighted * differences, weighted * process.reward(of_target)


def _residual_single(process: Process, _: Parameters, __: System) -> System:
    A, b = _td(process, process.trace(fmpq(0), corrected))
    later, later_reward = process.successor_moments()
    return A + A.transpose() - process.gram() + later, b - later_reward


def _polyak(process: Process, p: Parameters, base: System) -> System:
    (A, b), C, follow = base, process.gram(), process.eye * p["step_ratio"]
    return process.blocks([[C, A - C], [-follow, follow]]), process.blocks([[b], [b * 0]])


def _periodic(process: Process, p: Parameters, base: System) -> System:
    ridge, zero = process.eye * p["ridge"], process.eye * 0
    inner = process.eye - (process.gram() + ridge) * p["step_size"]
    # The top right block of this power is I + inner + … + inner^(period − 1).
    power = process.blocks([[inner, process.eye], [zero, process.eye]]) ** int(p["period"].p)
    gain = process.blocks([[process.eye, zero]]) * power * process.blocks([[zero], [process.eye]]) * p["step_size"]
    return gain * (base[0] + ridge), gain * base[1]


def _fitted(process: Process, p: Parameters, base: System) -> System:
    ridge = process.eye * p["ridge"]
    gram = process.gram() + (ridge if p["ridge"] else process.gram_completion())
    return gram.solve(base[0] + ridge), gram.solve(base[1])


_TD, _TWO = _traced(lambda _: corrected), ("lam", "step_ratio")

DEFINITIONS = {
    "td": Definition(_TD, ("lam",)),
    "lstd": Definition(_TD, ("lam",), kind="solve"),
    "etd": Definition(_emphatic, ("lam",), optional=("beta",)),
    "tree-backup": Definition(_traced(lambda _: lambda pi, mu: pi * mu), ("lam",)),
    "retrace": Definition(_traced(lambda _: min), ("lam",)),
    "vtrace": Definition(_vtrace, ("lam", "trace_clip", "ratio_clip")),
    "nstep": Definition(_return, ("n",)),
    "monte-carlo": Definition(_return, ()),
    "monte-carlo-weighted": Definition(_return, ()),
    "gtd2": Definition(_gradient("gtd2"), _TWO, ("reached", "visited")),
    "tdc": Definition(_gradient("tdc"), _TWO, ("reached", "visited")),
    "tdrc": Definition(_gradient("tdrc"), (*_TWO, "beta"), ("reached", "visited")),
    "htd": Definition(_gradient("htd"), _TWO, ("reached", "reached")),
    "residual": Definition(_residual, (), ("reached",)),
    "residual-single": Definition(_residual_single, (), ("reached",)),
    "target-polyak": Definition(_polyak, ("step_ratio",), ("visited", None), has_base=True),
    "target-periodic": Definition(_periodic, ("period", "step_size"), kind="map", has_base=True),
    "fitted": Definition(_fitted, (), kind="map", has_base=True),
}


def definition_of(rule: Rule) -> tuple[Definition, Parameters]:
    require(rule.name in DEFINITIONS, f"there is no learner {rule.name!r}")
    definition, given = DEFINITIONS[rule.name], {key: fmpq(value) for key, value in rule.parameters.items()}
    expected = {"ridge", *definition.parameters}
    require(given.keys() - set(definition.optional) == expected, f"{rule.name} takes {', '.join(sorted(expected))}")
    for key, value in given.items():
        is_share = key == "lam" or (rule.name, key) == ("etd", "beta")
        in_range = 0 <= value <= 1 if is_share else value >= 0 if key in ("ridge", "beta") else value > 0
        require(
            in_range and (key not in ("n", "period") or (value.q == 1 and value <= 10**6)), f"{key} is out of range"
        )
    require(definition.has_base == (rule.base is not None), f"{rule.name} has the wrong base")
    if rule.base is not None:
        require(spans_of(rule.base) == ("visited",) and definition_of(rule.base)[0].kind == "flow", "the base is wrong")
    return definition, given


def spans_of(rule: Rule) -> tuple[str | None, ...]:
    """A regulariser moves its vector in every direction."""
    definition, p = definition_of(rule)
    regularised = [p["ridge"], rule.name == "tdrc" and p["beta"]]
    return tuple(None if pulled else span for span, pulled in zip(definition.spans, regularised, strict=False))


def expected_system(process: Process, rule: Rule) -> System:
    definition, p = definition_of(rule)
    spreads = rule.name == "fitted" and rule.base and process.emphasis_spreads(rule.base)
    require(not spreads, "there is nothing to fit where the emphasis has spread")
    base = (None, None) if rule.base is None else expected_system(process, rule.base)
    matrix, offset = definition.system(process, p, base)
    if definition.kind != "map":  # a map holds its ridge already
        for weight in range(process.model.n_features if p["ridge"] else 0):
            matrix[weight, weight] += p["ridge"]
    return matrix, offset
