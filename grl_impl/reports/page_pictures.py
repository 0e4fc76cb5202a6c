"""The page's pictures. Each is embedded as an image, and holds no text of the user's."""

import base64
import io
import math
from dataclasses import dataclass

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from grl_impl.learners.simulation import simulate
from grl_impl.learners.stored import Stored
from grl_impl.problems.problem import Problem
from grl_impl.reports.as_text import COLOURS
from grl_impl.reports.page_parts import LeftOut
from grl_impl.reports.plots import plot_runs
from grl_impl.reports.report import Report
from grl_impl.reports.runs import outcome_lines
from grl_impl.stability.spectrum import growth_rates

RUNS = 16
MOST_SIMULATED_WEIGHTS = 500
MOST_UPDATED_NUMBERS = 2e8
STEP_RANGE = 1000, 200_000
DOUBLINGS = 8  # or halvings, of the leading mode
CAUTION = 0.05  # the step size times the largest squared length of a feature vector
WIDE_SPECTRUM = 100  # sizes that differ by more are drawn on a logarithmic scale


@dataclass(frozen=True)
class Picture:
    address: str
    caption: str


def _embedded(figure: Figure) -> str:
    drawing = io.BytesIO()
    with rc_context({"svg.hashsalt": "grl"}):  # so that the same report gives the same file
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()


def spectrum(report: Report) -> Picture:
    values, kind = report.eigenvalues, report.system.kind
    if values is None or not np.isfinite(values).all():
        raise LeftOut("the eigenvalues of this problem cannot be estimated")
    figure = Figure(figsize=(5.2, 3.6), layout="constrained")
    axes, of_matrix = figure.subplots(), 1 - values if kind == "map" else values
    axes.locator_params("x", nbins=5)  # long labels would run together
    rates = growth_rates(of_matrix, kind)
    groups = {
        "decays": (rates < 0, COLOURS["converges"], "o"),
        "neutral": (rates == 0, "#57606a", "s"),
        "grows": (rates > 0, COLOURS["diverges"], "X"),
    }
    for name, (chosen, colour, marker) in groups.items():
        if chosen.any():
            axes.plot(values[chosen].real, values[chosen].imag, marker, color=colour, label=f"{name} ({chosen.sum()})")
    if kind == "map":
        axes.add_patch(Circle((0, 0), 1, color=COLOURS["converges"], alpha=0.08))
        axes.set_aspect("equal", adjustable="datalim")
    else:
        sizes = np.abs(values.real[values.real != 0])
        if len(sizes) and sizes.max() > WIDE_SPECTRUM * sizes.min():
            axes.set_xscale("symlog", linthresh=10 ** math.floor(math.log10(max(sizes.min(), 1e-6 * sizes.max()))))
        axes.axvline(0, color="#8c959f", linewidth=0.8, zorder=0)
        left, right = axes.get_xlim()
        axes.axvspan(left, 0, color=COLOURS["diverges"], alpha=0.06, linewidth=0)
        axes.set_xlim(left, right)
    axes.set(xlabel="real part", ylabel="imaginary part")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper center", ncols=len(groups))
    what = {
        "flow": "The eigenvalues of the expected update's matrix. A mode grows if it is left of zero.",
        "map": "The eigenvalues of one round. A mode grows if it is outside the unit circle.",
        "solve": "The eigenvalues of A, marked as TD would meet them. Least squares needs only a solution.",
    }
    return Picture(_embedded(figure), f"{what[kind]} These are estimates: the verdict does not rest on them.")


def paths(report: Report) -> Picture:
    system = report.system
    if isinstance(system.learner, Stored):
        raise LeftOut("a rule of your own is not simulated")
    if system.size > MOST_SIMULATED_WEIGHTS:
        raise LeftOut("the problem is too large to simulate for this page; run grl simulate")
    (problem, origin), step_size = _start(report), _step_size(report)
    steps = _steps(report, step_size)
    runs = simulate(problem, system.given_learner, step_size=step_size, steps=steps, runs=RUNS)
    figure = plot_runs(runs)
    figure.suptitle("").set_visible(False)
    figure.set_size_inches(11, 4.2)
    for axes in figure.axes:
        axes.locator_params(axis="x", nbins=5)
    pace = "" if step_size is None else f" at step size {step_size:g}"
    blown = outcome_lines(runs)[0] if runs.blown_up.any() else ""
    return Picture(_embedded(figure), f"{RUNS} seeded runs of {steps:,} steps{pace}, from {origin}. {blown}")


def _start(report: Report) -> tuple[Problem, str]:
    """From a fixed point nothing would move."""
    problem = report.problem
    if problem.initial_weights is not None:
        return problem, "the problem's initial weights"
    if report.system.updates.rewards.any():
        return problem, "zero"
    mode = report.unstable_mode
    if mode is not None and np.isfinite(mode.weights).all():
        return problem.replace(initial_weights=mode.weights.real), "the unstable mode"
    return problem.replace(initial_weights=np.ones(problem.n_features)), "weights of 1"


def _step_size(report: Report) -> float | None:
    learner = report.system.learner
    if learner.kind != "flow":
        return float(learner.parameters["step_size"]) if "step_size" in learner.parameters else None
    if report.step_size is not None:
        return report.step_size
    features, safety = report.system.updates.feature_matrix, report.step_safety
    cautious = CAUTION / (float((features * features).sum(axis=1).max()) or 1)
    return float(f"{min([cautious, *(limit / 4 for limit in (safety.iid, safety.markov) if limit)]):.1g}")


def _steps(report: Report, step_size: float | None) -> int:
    system, rate = report.system, report.min_real_eigenvalue
    wanted = 10.0 * STEP_RANGE[0]
    if system.kind == "flow" and rate and step_size:
        wanted = DOUBLINGS * math.log(2) / abs(rate) / step_size
    each_step = system.size * (system.size if step_size is None else getattr(system.learner, "n", 1))
    most = min(STEP_RANGE[1], MOST_UPDATED_NUMBERS / (RUNS * each_step))
    return max(int(float(f"{min(max(wanted, STEP_RANGE[0]), most):.1g}")), 10)
