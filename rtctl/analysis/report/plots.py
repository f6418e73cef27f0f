"""The report's pictures, as SVG."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from rtctl.analysis.trace import Trace

MAX_POINTS = 1500
MAX_LEGEND = 12
Curves = dict[str, tuple[Sequence[float], Sequence[float | None]]]


def errors_by_trial(curves: Curves, label: str, across: str = "trial") -> str:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for name, (trials, errors) in curves.items():
            axes.plot(trials, np.array(errors, float), ".-" if len(trials) < 200 else "-", label=name)
        values = np.array([error for _, errors in curves.values() for error in errors if error is not None])
        if len(values) and values.min() > 0 and values.max() > 10 * values.min():
            axes.set_yscale("log")
            axes.yaxis.set(major_formatter=FuncFormatter(lambda y, _: f"{y:g}"), minor_formatter=NullFormatter())
        axes.set(xlabel=across, ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _legend(figure, axes)

    return _picture(draw)


def trial_in_time(trace: Trace) -> str:
    def draw(figure: Figure) -> None:
        upper, lower = figure.subplots(2, sharex=True)
        rows = slice(None, None, 1 + len(trace.time) // MAX_POINTS)
        for joint, name in enumerate(trace.names):
            upper.plot(trace.time[rows], (trace.reference - trace.measured)[rows, joint], linewidth=0.7, label=name)
            lower.plot(trace.time[rows], trace.feedback[rows, joint], linewidth=0.7)
        upper.set(ylabel=f"error ({_units(trace.units)})")
        lower.set(ylabel=f"feedback ({_units(trace.command_units)})", xlabel="time from the start of the motion (s)")
        _legend(figure, upper)

    return _picture(draw, 4.6)


def differences(result: dict[str, Any]) -> str:
    def draw(figure: Figure) -> None:
        axes, values = figure.subplots(), np.array([row["difference"] for row in result["rows"]], float)
        axes.axhline(0, color="black", linewidth=0.8)
        axes.plot(values, "o", label=f"one {result['paired_by']}")
        if result["interval"]:
            axes.axhspan(*result["interval"], alpha=0.2, label=f"{result['confidence']:.0%} interval of the mean")
        axes.set(xlabel="pair", ylabel=f"{result['metric']}, candidate minus reference")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _legend(figure, axes)

    return _picture(draw)


def _units(units: Sequence[str | None]) -> str:
    return ", ".join(sorted({unit for unit in units if unit}))


def _legend(figure: Figure, axes: Any) -> None:
    if 0 < len(axes.get_legend_handles_labels()[0]) <= MAX_LEGEND:
        figure.legend(loc="outside right upper", fontsize="small", frameon=False)


def _picture(draw: Callable[[Figure], None], height: float = 3.4) -> str:
    """As a data address. A `$` in a joint's name is text, not mathematics."""
    with matplotlib.rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.25}):
        figure, stream = Figure(figsize=(10, height), layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(stream, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
