"""A report as one HTML file that needs no network, and runs no script."""

from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from grl_impl.numerics.budget import OverBudget
from grl_impl.reports import page_parts, page_pictures
from grl_impl.reports.as_text import COLOURS, printable
from grl_impl.reports.report import Report
from grl_impl.reports.sections import headline, sections
from grl_impl.reports.sweep_plots import SHADES
from grl_impl.system.files import writable, write_whole
from grl_spec.errors import InputError

if TYPE_CHECKING:
    from grl_impl.reports.control import ControlReport

PARTS: dict[str, Callable[[Report], Any]] = {
    "spectrum": page_pictures.spectrum,
    "mode": page_parts.mode,
    "paths": page_pictures.paths,
    "thresholds": page_parts.thresholds,
    "remedies": page_parts.remedies,
}


def write_page(report: "Report | ControlReport", path: str | PathLike[str]) -> None:
    """The file is written whole or not at all. A part that is too costly, or has no meaning, says so instead."""
    if isinstance(report, str | PathLike):
        raise InputError("write_page takes the report first, and then the path")
    write_whole(writable(path), page_of(report).encode())


def page_of(report: "Report | ControlReport") -> str:
    """A report of another kind than a linear learner's gets its verdict and its text."""
    if getattr(report, "verdict", None) not in COLOURS:
        raise InputError(f"a page is made from the result of grl.analyze, not from {type(report).__name__}")
    environment = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    content = _of_linear(report) if isinstance(report, Report) else _of_other(report)
    return environment.get_template("page.html.jinja").render(
        content, verdict=report.verdict, colour=COLOURS[report.verdict], shades=SHADES
    )


def _of_linear(report: Report) -> dict[str, Any]:
    details, parts, missing = sections(report), {}, {}
    for name, make in PARTS.items():
        try:
            parts[name] = make(report)
        except (page_parts.LeftOut, InputError, OverBudget) as reason:
            missing[name] = str(reason)
    lead = [line for heading in ("Why", "Knife edge") for line in details.pop(heading, [])]
    return {"title": headline(report), "lead": lead, "details": details, "parts": parts, "missing": missing}


def _of_other(report: "ControlReport") -> dict[str, Any]:
    problem = getattr(report, "problem", None)
    return {"title": problem.name if problem else "", "lead": [report.reason], "lines": str(report).splitlines()}
