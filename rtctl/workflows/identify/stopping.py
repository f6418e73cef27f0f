"""The rule that ends an inquiry. It is declared before the first trial, and stored with it."""

from rtctl.planning.model.terms import SHAPES
from rtctl.workflows.identify.findings import Findings
from rtctl.workflows.identify.inquiry import Inquiry
from rtctl.workflows.identify.knowledge import BODY_PARAMETERS, TIMING_PARAMETERS
from rtctl_safety.errors import InputError


def half_widths(findings: Findings, inquiry: Inquiry) -> dict[str, float | None]:
    """Of the parameters that the rule names. None for one that is not determined."""
    rows = findings.intervals["parameters"] if inquiry.stop.half_width else []
    found = {row["parameter"]: max(row["high"] - row["value"], row["value"] - row["low"]) for row in rows}
    return {name: found.get(name) for name in inquiry.stop.half_width}


def reason_to_stop(findings: Findings, inquiry: Inquiry, designed: int) -> str | None:
    """`designed` counts the valid trials with an excitation."""
    rule, standing, widths = inquiry.stop, findings.standing, half_widths(findings, inquiry)
    if standing and not standing.decided:
        if designed >= rule.patience:
            return f"the candidates are indistinguishable after {designed} designed trials"
    elif all(width is not None and width <= rule.half_width[name] for name, width in widths.items()):
        return " and ".join([findings.verdict] * bool(standing) + ["the intervals are narrow enough"] * bool(widths))
    return f"stop.max_trials was reached, at {designed} designed trials" if designed >= rule.max_trials else None


def require_known(inquiry: Inquiry, owners: set[str]) -> None:
    """Catches a misspelt parameter before anything moves. `owners` are the names of bodies and joints."""
    for name in [*inquiry.stop.half_width, *inquiry.design.parameters]:
        owner, _, kind = name.rpartition(".")
        if name not in TIMING_PARAMETERS and not (owner in owners and kind in (*BODY_PARAMETERS, *SHAPES)):
            raise InputError(f"{name!r} is not a parameter of the model; `rtctl identify` lists them")
