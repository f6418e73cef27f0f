"""The report's pictures, as SVG."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from rtctl.logbook.trace import Trace

MAX_POINTS = 1500
MAX_LEGEND = 12
MAX_COLOURS = 10  # before Matplotlib's repeat


class Curve(NamedTuple):
    """Those of one name share a colour and a line of the legend."""

    name: str
    trials: Sequence[float]
    errors: Sequence[float | None]
    line: str = "-"


def errors_by_trial(curves: list[Curve], unit: str, across: str = "trial", invalid: Sequence[int] = ()) -> str:
    def draw(figure: Figure) -> None:
        axes, names = figure.subplots(), list(dict.fromkeys(curve.name for curve in curves))
        for name, trials, errors, line in curves:
            style = f"C{names.index(name)}" + "." * (len(trials) < 200 or not line) + line
            axes.plot(trials, np.array(errors, float), style, label=name)
        if invalid:
            top: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            axes.plot(invalid, np.ones(len(invalid)), "x", color="#b3261e", label="invalid, not scored", **top)
        values = np.array([error for curve in curves for error in curve.errors if error is not None])
        if len(values) and values.min() > 0 and values.max() > 10 * values.min():
            axes.set_yscale("log")
            axes.yaxis.set(major_formatter=FuncFormatter(lambda y, _: f"{y:g}"), minor_formatter=NullFormatter())
        else:
            axes.set_ylim(0, 1.08 * values.max(initial=0.0) or 1)  # or noise would fill the plot and pass for a trend
        axes.set(xlabel=across, ylabel="RMS error over the motion" + (unit and f" ({unit})"))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        _legend(figure, axes)

    return _picture(draw)


def trial_in_time(trace: Trace) -> str:
    panels = {f"error ({_units(trace.units)})": trace.reference - trace.measured}
    if np.nan_to_num(trace.feedback).any():
        panels[f"feedback ({_units(trace.command_units)})"] = trace.feedback

    def draw(figure: Figure) -> None:
        column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        rows, motion = slice(None, None, 1 + len(trace.time) // MAX_POINTS), trace.time[trace.stage == "motion"]
        for axes, (label, values) in zip(column, panels.items(), strict=True):
            for name, series in zip(trace.names, values.T, strict=True):
                axes.plot(trace.time[rows], series[rows], linewidth=0.7, label=name)
            if 0 < len(motion) < len(trace.time):
                axes.axvspan(motion[0], motion[-1], color="0.93", zorder=0, label="motion (scored)")
            axes.set(ylabel=label)
        column[-1].set(xlabel="time from the start of the motion (s)")
        _legend(figure, column[0])

    return _picture(draw, 1 + 1.8 * len(panels))


def differences(result: dict[str, Any]) -> str:
    def draw(figure: Figure) -> None:
        axes, values = figure.subplots(), np.array([row["difference"] for row in result["rows"]], float)
        axes.axhline(0, color="black", linewidth=0.8)
        unit = result["paired_by"]
        axes.plot([row[unit] for row in result["rows"]], values, "o", label=f"one {unit}")
        if result["interval"]:
            axes.axhline(result["mean_difference"], linestyle="--", linewidth=1, label="mean")
            axes.axhspan(*result["interval"], alpha=0.2, label=f"{result['confidence']:.0%} interval of the mean")
        axes.set(xlabel=unit, ylabel=f"{result['metric']},\ncandidate minus reference")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        _legend(figure, axes)

    return _picture(draw)


def _units(units: Sequence[str | None]) -> str:
    return ", ".join(sorted({unit for unit in units if unit}))


def _legend(figure: Figure, axes: Any) -> None:
    entries = {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if 0 < len(entries) <= MAX_LEGEND:
        figure.legend(entries.values(), entries, loc="outside right upper", fontsize="small", frameon=False)


def _picture(draw: Callable[[Figure], None], height: float = 3.4) -> str:
    """As a data address. A `$` in a joint's name is text, not mathematics."""
    with matplotlib.rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.25}):
        figure, stream = Figure(figsize=(10, height), layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(stream, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
