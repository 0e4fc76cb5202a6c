"""`grl sweep`."""

from typing import Any

import click

from grl_cli.cluster import cluster_option, connected
from grl_cli.learner import learner_flags, learner_from, periodic_step_option
from grl_cli.output import json_option, print_json, report_width
from grl_cli.source import budget_option, load_source, problem_flags
from grl_impl.learners.catalogue import parameters_of
from grl_impl.reports.plots import picture_path
from grl_impl.reports.sweep import map_json, map_text, sweep_json, sweep_text
from grl_impl.reports.sweep_plots import plot_map
from grl_impl.stability.sweeps.axes import AXES, axis_named
from grl_impl.stability.sweeps.line import sweep
from grl_impl.stability.sweeps.map import stability_map


@click.command()
@click.argument("source")
@click.option("--vary", required=True, metavar="NAME", help=f"{', '.join(AXES)}.")
@click.option(
    "--between", nargs=2, metavar="LOW HIGH", help="Its range. Default: all of it, or up to 100 (period: 500)."
)
@click.option("--against", metavar="NAME", help="A second parameter, for a map.")
@click.option("--against-between", nargs=2, metavar="LOW HIGH", help="The second parameter's range.")
@click.option("--points", metavar="COUNT", help="Along each side of a map. Default: 100.")
@click.option("--plot", metavar="FILE", help="Draw the map into a .png, .svg or .pdf.")
@problem_flags
@learner_flags
@periodic_step_option
@budget_option("--budget", "method of proof")
@cluster_option
@json_option
def command(
    source: str,
    vary: str,
    between: tuple[str, str] | None,
    against: str | None,
    against_between: tuple[str, str] | None,
    points: str | None,
    plot: str | None,
    budget: float,
    cluster: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Find, with proof, the values of a parameter at which a learner converges.

    SOURCE is a problem file, example:NAME or gym:ID.
    """
    if against is None and (against_between or points or plot):
        raise click.UsageError("--against-between, --points and --plot are for a map: add --against NAME")
    keys = {axis_named(name).key for name in (vary, against) if name is not None}
    if "period" in keys and "period" in parameters_of(flags["algorithm"]):
        flags["period"] = flags["period"] or "1"  # required of the learner, and about to be replaced
    learner, picture = learner_from(flags), None if plot is None else picture_path(plot)
    del flags["step_size"]
    problem, width = load_source(source, **flags), report_width()
    if against is None:
        with connected(cluster) as executor:
            found = sweep(problem, learner, vary=vary, between=between, budget=budget, executor=executor)
        print_json(sweep_json(found)) if as_json else click.echo(sweep_text(found, width))
        return
    ranges: dict[str, Any] = {"x_between": between, "y_between": against_between}
    with connected(cluster) as executor:
        chart = stability_map(
            problem, learner, x=vary, y=against, points=points or 100, budget=budget, executor=executor, **ranges
        )
    print_json(map_json(chart)) if as_json else click.echo(map_text(chart, width))
    if picture:
        plot_map(chart, picture)
