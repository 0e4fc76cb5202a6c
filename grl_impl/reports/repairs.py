"""Remedies as text and as JSON."""

import shlex
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from grl_impl.reports.as_json import plain
from grl_impl.reports.as_text import INDENT, printable
from grl_impl.reports.reasons import number_text, title_of
from grl_impl.stability.repairs.cost import Cost
from grl_impl.stability.repairs.remedy import Remedy
from grl_impl.stability.repairs.repair import Repairs

Arguments = Callable[[Remedy], list[str]]

OWN_ARGUMENTS: Arguments = attrgetter("arguments")
LEGEND = (
    "Each is proved to converge. Add its flags to `grl analyze SOURCE`.",
    "The error is the limit's, against the original true values (root mean square).",
    "The steps are expected updates that halve the distance to that limit. Sampled runs need more.",
)
UNSAVED = "In Python, each has a .problem and a .learner. The files exist only after repairs.saved(folder)."


def cost_text(cost: Cost) -> str:
    parts = ["error unknown" if cost.value_error is None else f"error {cost.value_error:.4g}"]
    if cost.halving_steps is not None:
        steps = float(f"{cost.halving_steps:.2g}")
        parts.append("halves in one step" if steps == 1 else f"halves in {steps:g} steps")
    if cost.mean_only:
        parts.append(f"STABLE ONLY IN THE MEAN: the variance grows {cost.variance_growth:.3g}-fold a step")
    elif cost.variances:
        parts.append(f"finite variance (growth {cost.variance_growth:.3g} a step)")
    return "; ".join(parts)


def repairs_text(repairs: Repairs, arguments: Arguments = OWN_ARGUMENTS) -> str:
    problem = repairs.problem
    subject = f"{title_of(repairs.learner)} on {problem.name}, discount {number_text(problem.discount)}"
    lines = [f"{repairs.verdict.upper():<{INDENT}}{subject}", ""]
    for rank, remedy in enumerate(repairs.remedies, 1):
        flags = shlex.join(arguments(remedy))
        lines += [f"{rank:>2}. {remedy.description}", f"    {cost_text(remedy.cost)}", f"    {flags}"]
    if repairs.remedies:
        lines += ["", *LEGEND]
    if any(remedy.tables and not remedy.paths for remedy in repairs.remedies):
        lines.append(UNSAVED)
    lines += [note[0].upper() + note[1:] for note in repairs.notes]
    return "\n".join(map(printable, lines))


def repairs_json(repairs: Repairs, arguments: Arguments = OWN_ARGUMENTS) -> dict[str, Any]:
    remedies = [
        {
            "kind": remedy.kind,
            "description": remedy.description,
            "arguments": arguments(remedy),
            **plain(remedy.cost),
        }
        for remedy in repairs.remedies
    ]
    return {
        "name": repairs.problem.name,
        "learner": title_of(repairs.learner),
        "verdict": repairs.verdict,
        "remedies": remedies,
        "notes": list(repairs.notes),
    }
