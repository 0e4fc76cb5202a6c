"""`grl analyze`."""

import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from grl_cli.cluster import cluster_option
from grl_cli.learner import learner_flags, learner_from, rule_option
from grl_cli.log_flags import log_flags, log_report, names_a_log, refuse_log_flags
from grl_cli.objects import load_object
from grl_cli.output import json_option, print_json, report_width
from grl_cli.source import budget_option, load_source, problem_flags
from grl_impl.api import analyze
from grl_impl.problems.sources import TABLE_KEYS, errors_in
from grl_impl.reports.report import Report
from grl_impl.system.files import writable
from grl_impl.system.progress import task

if TYPE_CHECKING:
    from grl_impl.reports.control import ControlReport
    from grl_impl.reports.log_report import LogReport

COLOURS = {"converges": "green", "diverges": "red", "undecided": "yellow"}


@click.command()
@click.argument("source")
@problem_flags
@learner_flags
@log_flags
@rule_option
@click.option("--step-size", metavar="NUMBER", help="Also say whether sampled runs are safe at this step size.")
@click.option("--certificate", type=click.Path(dir_okay=False, path_type=Path), help="Write the proof here.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write the report here, as one page.")
@click.option("--require-convergence", is_flag=True, help="Exit with status 1 unless it converges.")
@click.option("--eigenvalues", is_flag=True, help="List the eigenvalues in the JSON, however many there are.")
@budget_option("--exact-budget", "step of exact arithmetic")
@cluster_option
@json_option
def command(
    source: str,
    rule: str | None,
    certificate: Path | None,
    html: Path | None,
    require_convergence: bool,
    eigenvalues: bool,
    exact_budget: float,
    as_json: bool,
    **flags: Any,
) -> None:
    """Say, with proof, whether a learner converges on a problem.

    SOURCE is a problem file (JSON, CSV, Parquet, .npz, .mat, Cassandra, PRISM or Storm), example:NAME or gym:ID. Flags
    give what it lacks, and override the rest:

    \b
        grl analyze mdp.csv --discount 0.9 --features features.csv \\
            --target optimal --behavior uniform

    It may also be a log of transitions, as CSV or Parquet: then the verdict is about the process, at 95% confidence,
    and that for replaying the log's rows is proved.
    """
    _check_outputs([source, *filter(None, map(flags.get, (*TABLE_KEYS, "model")))], certificate, html)
    chosen, step_size = learner_from(flags, rule), flags.pop("step_size")
    report: Report | ControlReport | LogReport
    with redirect_stdout(sys.stderr):  # whatever the user's code prints must stay out of the JSON
        if names_a_log(source, flags):
            unused_step = None if "step_size" in chosen.parameters else step_size
            report = log_report(source, chosen, exact_budget, rule=rule, html=html, step_size=unused_step, **flags)
        else:
            problem = load_source(source, **refuse_log_flags(flags))
            learner = load_object(rule) if rule else chosen
            with errors_in(source):
                report = analyze(problem, learner, step_size=step_size, exact_budget=exact_budget)
            if html:
                from grl_impl.reports.page import write_page

                with task("Drawing the page"):
                    write_page(report, html)
    if as_json:
        print_json(report.to_json(all_eigenvalues=eigenvalues))
    else:
        text, word = _text(report, report_width()), report.verdict.upper()
        click.echo(click.style(word, fg=COLOURS[report.verdict], bold=True) + text.removeprefix(word))
    if certificate:  # last, so that a refusal does not lose the verdict
        _write_certificate(report, certificate)
    if require_convergence and report.verdict != "converges":
        raise SystemExit(1)


def _write_certificate(report: "Report | ControlReport | LogReport", certificate: Path) -> None:
    if report.decision.witness if isinstance(report, Report) else report.has_certificate:
        report.save_certificate(certificate)
    else:
        is_proved = getattr(report, "replay_verdict", "undecided") != "undecided"
        cause = "The log has too many distinct rows" if is_proved else "Nothing was proved"
        click.echo(f"{cause}, so no certificate was written.", err=True)


def _check_outputs(inputs: list[str], certificate: Path | None, html: Path | None) -> None:
    for flag, path in (("--certificate", certificate), ("--html", html)):
        if path and writable(path).exists():
            for name in inputs:
                if Path(name).exists() and path.samefile(name):
                    raise click.UsageError(f"{flag} would overwrite {name}, which is part of the problem")
    if certificate and html and certificate.resolve() == html.resolve():
        raise click.UsageError("--certificate and --html name the same file")


def _text(report: Any, width: int) -> str:
    """Imports only the module that words this kind of report."""
    module = {"Report": "as_text", "ControlReport": "control_text", "LogReport": "log_text"}[type(report).__name__]
    return str(import_module(f"grl_impl.reports.{module}").text_of(report, width))
