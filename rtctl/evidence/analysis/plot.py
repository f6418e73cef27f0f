"""Error by trial, as a picture."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rtctl.evidence.analysis.summary import is_excited
from rtctl.logbook.book import Logbook
from rtctl.logbook.output import writing


def plot_errors(logbook: Path, out: Path) -> None:
    """For a simulated rig it also shows the true error, which sensor noise hides from the measured one."""
    with Logbook.open(logbook) as book:
        trials = [trial for trial in book.trials() if trial.valid and not is_excited(trial)]
        unit = book.facts.error_unit
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    indices = [trial.index for trial in trials]
    axes.semilogy(indices, [trial.rms_error or 0.0 for trial in trials], "o-", label="measured")
    if trials and all("true_rms_error" in trial.metrics for trial in trials):
        true = [trial.metrics["true_rms_error"] for trial in trials]
        axes.semilogy(indices, true, "s--", label="true (simulated)")
    axes.set(xlabel="trial", ylabel=f"RMS error over the motion ({unit})")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(which="both", alpha=0.25)
    axes.legend()
    with writing(out, logbook) as path:
        figure.savefig(path, dpi=130)
