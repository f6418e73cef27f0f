"""`rtctl identify`: from logs or logbooks to a fitted model and what is known of it."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from rtctl.config.experiment import load_experiment
from rtctl.evidence.replay.restored import plan_again
from rtctl.logbook.book import Logbook
from rtctl.logbook.output import writing
from rtctl.planning.plan.planner import Planned, nominal_model
from rtctl.workflows.identify.conditioning import require_related
from rtctl.workflows.identify.data_sets import data_set_of_file, data_sets_of_logbook
from rtctl.workflows.identify.findings import Findings
from rtctl.workflows.identify.fitted_file import fitted_mjcf
from rtctl.workflows.identify.inquiry import load_inquiry
from rtctl.workflows.identify.response import frequency_response
from rtctl.workflows.identify.watch import watch
from rtctl_safety.errors import InputError, about

Paths = str | Path | Sequence[str | Path]


def identify_model(
    experiment: str | Path,
    *,
    logs: Paths = (),
    logbook: Paths = (),
    out: str | Path | None = None,
    inquiry: str | Path | None = None,
    keep: bool = False,
    **read_options: Any,
) -> dict[str, Any]:
    """Fit the model to all those trials. `keep` stores the findings in the logbook, for its report and console."""
    settings = load_experiment(Path(experiment))
    asked = load_inquiry(inquiry)
    files = _paths(logs)
    folders = _paths(logbook)
    if keep and len(folders) != 1:
        raise InputError("--keep needs one --logbook to keep the findings in")
    nominal, sources = nominal_model(settings), [candidate.model for candidate in asked.candidates]
    with ExitStack() as stack, threadpool_limits(1):
        books = [stack.enter_context(Logbook.open(folder, write=keep)) for folder in folders]
        inputs = [Path(experiment), settings.model.file, settings.reference.file, inquiry, *files, *sources]
        target = open_output(stack, out, folders, inputs)
        data_sets = [data_set for book in books for data_set in data_sets_of_logbook(settings, nominal, book)]
        for path in files:
            label = asked.groups.get(path.name)
            data_sets.append(
                data_set_of_file(settings, nominal, path, **read_options)._replace(motion=label, participant=label)
            )
        if not data_sets:
            raise InputError(
                f"{folders[0]}: it has no valid trial" if folders else "give trials with --logs or --logbook"
            )
        findings = Findings(nominal, data_sets, asked)
        if files:
            with about(", ".join(map(str, files))):
                require_related(findings.fit)
        found = findings.document()
        if len(books) == 1 and not files and isinstance(planned := plan_again(books[0]), Planned):
            found |= from_logbook(findings, planned, books[0])
        if target and out:
            write_model(findings, settings.model.file, Path(out), target)
        if keep:
            store(books[0], found)
    return found


def from_logbook(findings: Findings, planned: Planned, book: Logbook) -> dict[str, Any]:
    """What needs trials of one motion, in their order and on its clock."""
    if planned.experiment.phase.source != "time" or planned.names != findings.nominal.mechanism.names:
        return {}
    return {"watch": watch(findings, planned, book), "response": frequency_response(planned, book)}


def store(book: Logbook, found: dict[str, Any]) -> None:
    with book.transaction():
        book.facts.identification = found


def write_model(findings: Findings, model_file: Path, out: Path, target: Path) -> None:
    source = findings.contender.candidate.model or model_file
    target.write_text(fitted_mjcf(findings.model, findings.resampled, source, out), encoding="utf-8")


def open_output(
    stack: ExitStack, out: str | Path | None, logbooks: list[Path], inputs: Sequence[str | Path | None]
) -> Path | None:
    """A bad place is refused before any work, and the file appears when `stack` closes well."""
    if out is None:
        return None
    if Path(out).is_dir() or any(source and Path(source).resolve() == Path(out).resolve() for source in inputs):
        raise InputError(f"{out}: that is a folder or one of the inputs; choose another name")
    inside = next((folder for folder in logbooks if Path(out).resolve().is_relative_to(folder.resolve())), None)
    target = stack.enter_context(writing(Path(out), inside))
    target.touch()
    return target


def _paths(given: Paths) -> list[Path]:
    paths = [Path(one) for one in ([given] if isinstance(given, str | Path) else given)]
    for index, path in enumerate(paths):
        if path.resolve() in map(Path.resolve, paths[:index]):
            raise InputError(f"{path}: it is given twice, and would count as two trials")
    return paths
