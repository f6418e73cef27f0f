"""The findings of an identification as titled tables, for the terminal, the report and the console alike."""

from typing import Any

from rtctl.evidence.analysis.cells import cell

SHOWN_TERMS = 4


def sections(found: dict[str, Any] | None) -> list[dict[str, Any]]:
    """Each has a title, lines of text and rows."""
    if not found:
        return []
    model, watch = found["model"], found.get("watch", {})
    fitted = [f"{len(found['trials'])} trial{'s' * (len(found['trials']) > 1)}: {model['text']}"]
    if terms := found["residual_terms"]:
        fitted.append(f"residual terms, which the MJCF lacks: {_sum(terms, len(terms))}")
    parameters = [
        {"parameter": row["parameter"], "value": row["value"], "low": row["low"], "high": row["high"]}
        | {"includes": _sum(dict(list(row["terms"].items())[1:]))}
        for row in found["parameters"]
    ]
    leaders = {row["parameter"] for row in parameters}
    unknown = ", ".join(name for name in found["undetermined"] if name not in leaders)
    parts = [
        ("Inquiry", [found["stopped"]] if "stopped" in found else [], found.get("rounds", [])),
        (
            "Candidates",
            [found["verdict"]] if "verdict" in found else [],
            list(map(_candidate, found.get("candidates", []))),
        ),
        (f"Model {model['name']}: held-out force error, RMS", fitted, found["force_errors"]),
        (f"Parameters, with 95 % intervals from resampled {found['resampled']}", [], parameters),
        ("Not determined by these trials", [unknown] if unknown else [], []),
        (
            "From trial to trial",
            [": ".join(filter(None, [watch["finding"], watch["proposal"]]))] if watch else [],
            watch.get("trials", []),
        ),
        ("Frequency response", [], found.get("response", [])),
    ]
    return [{"title": title, "lines": lines, "rows": rows} for title, lines, rows in parts if lines or rows]


def as_text(found: dict[str, Any] | None) -> list[dict[str, Any]]:
    """The sections with `cells` for rows, the first of which is the header."""
    return [{"title": one["title"], "lines": one["lines"], "cells": _cells(one["rows"])} for one in sections(found)]


def _cells(rows: list[dict[str, Any]]) -> list[list[str]]:
    header = [[name.replace("_", " ") for name in row] for row in rows[:1]]
    return header + [[cell(value) for value in row.values()] for row in rows]


def _candidate(row: dict[str, Any]) -> dict[str, Any]:
    chances = row["probability_by_prior_scale"]
    rest = {name: value for name, value in row.items() if value is not chances}
    return rest | {f"probability at prior × {', '.join(chances)}": ", ".join(f"{one:.2f}" for one in chances.values())}


def _sum(terms: dict[str, float], most: int = SHOWN_TERMS) -> str:
    words = [f"{factor:+.3g} {name}" for name, factor in terms.items()]
    return " ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
