"""How results look at a terminal."""

import json
from typing import Any


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False))


def figure(value: float | None, scale: float = 1.0) -> str:
    return "-" if value is None else f"{value * scale:.3g}"


TRIAL_HEADER = (
    "trial  command  RMS error  RMS feedback  round trip µs (p99)  missed  achieved  predicted     floor  decision"
)


def trial_line(trial: dict[str, Any], decision: dict[str, Any] | None) -> str:
    metrics = trial["metrics"]
    usual, slow = (figure(metrics.get(f"round_trip_{which}_s") or None, 1e6) for which in ("median", "p99"))
    figures = decision["figures"] if decision else {}
    achieved, predicted, floor = (
        figure(figures.get(key)) for key in ("achieved_error", "was_predicted", "noise_floor")
    )
    words = [] if trial["valid"] else [f"invalid: {trial['reason']}"]
    if decision is not None:
        words += [f"{decision['kind']}, next command {decision['active']}", *decision["reasons"]]
    elif trial["valid"] and not metrics.get("learns", True):
        words.append(f"{metrics['kind']} trial, not learned from")
    if "contraction" in figures:
        words.append(f"contraction margin {figures['contraction']:.2f}")
    return (
        f"{trial['index']:5}  {trial['command']:7}  {figure(trial['rms_error']):>9}  "
        f"{figure(metrics.get('rms_feedback')):>12}  {f'{usual} ({slow})':>19}  "
        f"{metrics.get('missed_ticks', '-'):>6}  {achieved:>8}  {predicted:>9}  {floor:>8}  {'; '.join(words) or '-'}"
    )
