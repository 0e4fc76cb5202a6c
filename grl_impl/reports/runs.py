"""Simulated runs as text and as JSON."""

from typing import Any

import numpy as np

from grl_impl.learners.runs import Runs
from grl_impl.numerics.matrices import Array
from grl_impl.reports.as_json import plain
from grl_impl.reports.reasons import title_of
from grl_impl.reports.sections import vector_text

SPREAD = (0.1, 0.5, 0.9)
TABLE_ROWS = 6


def error_quantiles(runs: Runs) -> Array:
    """[quantile of SPREAD][point]. Each is some run's own error, and a blow-up counts as the worst."""
    quantiles: Array = np.quantile(runs.errors, SPREAD, axis=0, method="inverted_cdf")
    return quantiles


def heading_of(runs: Runs) -> str:
    plan = runs.plan
    step_size = "" if plan.step_size is None else f", step size {plan.step_size:g}"
    sizes = f"{plan.runs:,} run{'s' * (plan.runs > 1)} of {plan.steps:,} steps{step_size}, seed {plan.seed}"
    return f"{title_of(runs.learner)} on {runs.problem.name}\n{sizes}"


def outcome_lines(runs: Runs) -> list[str]:
    lines, sound = [], runs.final_weights[~runs.blown_up]
    if blown := [step for step in runs.blown_up_by if step is not None]:
        lines.append(
            f"BLOWN UP: in {len(blown):,} of {runs.plan.runs:,} runs the weights passed 1e150, "
            f"the earliest by step {min(blown):,}."
        )
    if len(sound):
        lines.append(f"Mean final weights{' of the others' * bool(blown)}: {vector_text(sound.mean(axis=0))}")
    if np.isnan(runs.errors[0, 0]):
        lines.append("The true values are undefined or cannot be computed here, so there is no value error.")
    return lines + [f"Note: {note}." for note in runs.notes]


def curve_table(runs: Runs) -> tuple[list[str], list[list[str]]]:
    """Headings and rows: the root-mean-square value error at a few of the points."""
    low, median, high = error_quantiles(runs)
    columns = (
        {"value error": median} if runs.plan.runs == 1 else {"median value error": median, "10%": low, "90%": high}
    )
    if runs.expected_errors is not None:
        columns["expected path"] = runs.expected_errors
    shown = np.unique(np.linspace(0, len(runs.steps) - 1, TABLE_ROWS).round().astype(int))
    rows = [[f"{runs.steps[at]:,}", *(_error_text(each[at]) for each in columns.values())] for at in shown]
    return ["step", *columns], rows


def _error_text(error: float) -> str:
    return "blown up" if np.isinf(error) else "-" if np.isnan(error) else f"{error:.4g}"


def json_of_runs(runs: Runs) -> dict[str, Any]:
    """A number that is not finite is null."""
    plan, expected = runs.plan, runs.expected_weights
    curve = dict(zip(("error_10", "error_median", "error_90"), error_quantiles(runs), strict=True))
    document = {
        "problem": runs.problem.name,
        "algorithm": runs.learner.name,
        "step_size": plan.step_size,
        "steps": plan.steps,
        "runs": plan.runs,
        "seed": plan.seed,
        "sampling": plan.sampling,
        "final_weights": runs.final_weights,
        "blown_up_by": runs.blown_up_by,
        "expected_final_weights": None if expected is None else expected[-1],
        "curve": {"steps": runs.steps, **curve, "expected_error": runs.expected_errors},
        "notes": list(runs.notes),
    }
    result: dict[str, Any] = plain(document)
    return result
