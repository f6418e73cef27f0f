"""Writes the page, or its main table."""

from pathlib import Path
from typing import Any

import jinja2

from rtctl.config.experiment import load_section
from rtctl.evidence.analysis.cells import cell, column_names, flat
from rtctl.evidence.analysis.claims import Claims
from rtctl.evidence.analysis.report import sources
from rtctl.evidence.analysis.tables import SUFFIXES, write_rows
from rtctl.logbook import folder as layout
from rtctl.logbook.output import writing
from rtctl_safety.errors import InputError


def report(source: str | Path, out: str | Path, claims: str | Path | None = None) -> list[dict[str, Any]]:
    """`source` is a logbook, a comparison file or a campaign's folder. Returns the claims with their status."""
    source, out = Path(source), Path(out)
    if out.suffix.lower() not in (".html", *SUFFIXES):
        raise InputError(f"{out}: the name should end in .html, {' or '.join(SUFFIXES)}")
    page, logbook = _page(source, claims), source if layout.exists(source) else None
    if out.suffix.lower() in SUFFIXES:
        write_rows(out, page.rows, logbook)
        return page.claims
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    templates.filters |= {"cell": cell, "columns": _filled_columns, "flat": flat}
    with writing(out, logbook) as path:
        path.write_text(templates.get_template("page.html").render(page=page), encoding="utf-8")
    return page.claims


def _page(source: Path, claims: str | Path | None) -> sources.Page:
    if layout.exists(source):
        return sources.of_logbook(source, load_section(Claims, Path(claims)).claims if claims else [])
    if claims:
        raise InputError(f"{source}: it is no logbook, and a comparison or a campaign has its claims in its own file")
    if (source / sources.CAMPAIGN_RESULT).is_file():
        return sources.of_campaign(source)
    if not source.is_file():
        raise InputError(f"{source}: it is not a logbook, a comparison file or the folder of a finished campaign")
    return sources.of_comparison(source)


def _filled_columns(rows: list[dict[str, Any]]) -> list[str]:
    return [name for name in column_names(rows) if any(row.get(name) is not None for row in rows)]
