"""Runs the cases that have no result yet, and judges the campaign's claims."""

import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from rtctl.evidence.analysis.report.sources import CAMPAIGN_RESULT
from rtctl.logbook.folder import lock
from rtctl.logbook.output import writing
from rtctl.service.rig.rig import SIMULATORS
from rtctl.service.session.runs import check
from rtctl.service.session.session import Session
from rtctl.workflows.campaign.cases import Campaign, Case, load_campaign
from rtctl.workflows.campaign.junit import write_junit
from rtctl.workflows.campaign.pool import workers
from rtctl.workflows.campaign.variant import NOT_SIMULATED
from rtctl.workflows.campaign.worker import RESULT, UNFINISHED, run_case
from rtctl_drivers.driver import Description
from rtctl_safety.errors import InputError, RunError, about

JUNIT = "junit.xml"
LOSSES = 3  # rounds in a row that end in a lost worker and finish no case
Progress = Callable[[int, int], None]


def run_campaign(
    file: str | Path,
    out: str | Path,
    *,
    jobs: int = 1,
    dask: str | None = None,
    progress: Progress = lambda done, total: None,
) -> dict[str, Any]:
    """Writes `campaign.json`, `junit.xml` and a folder for each case under `out`. Finished cases are not run again."""
    file, folder = Path(file), Path(out).absolute() / "cases"
    campaign, cases = load_campaign(file)
    if jobs < 1 or (campaign.runner == "real-time" and (jobs > 1 or dask)):
        raise InputError("--jobs should be at least 1, and real-time cases run one at a time, on this computer")
    if not (folder / cases[0].key).exists():
        with tempfile.TemporaryDirectory() as scratch, about(f"{file}: {cases[0].name}"):
            check(cases[0].variant.write(Path(scratch)))  # which also compiles, once for all local workers
    with about(file):
        _require_simulated(campaign, cases)
    with ExitStack() as stack:
        lost = stack.enter_context(workers(jobs, dask))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.callback(os.close, lock(folder))
            for name in (CAMPAIGN_RESULT, JUNIT):  # or a run that is cut short would leave an earlier one's verdict
                (folder.parent / name).unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"{out}: it cannot be written: {error.strerror}") from error
        _run_pending(campaign, cases, folder, lost, progress)
        for remains in folder.glob(f"{UNFINISHED}*"):
            shutil.rmtree(remains, ignore_errors=True)
        result = _gather(file, campaign, cases, folder)
        with writing(folder.parent / CAMPAIGN_RESULT) as path:
            path.write_text(json.dumps(result))
        write_junit(folder.parent / JUNIT, result)
    return result


def _require_simulated(campaign: Campaign, cases: list[Case]) -> None:
    """A user's own driver may say whether it is simulated only once it is open. Each case's run asks it again."""

    def admit(device: Description) -> None:
        if not device.simulated:
            raise InputError(NOT_SIMULATED)

    for kind, case in {case.variant.table["driver"]["kind"]: case for case in reversed(cases)}.items():
        if kind not in SIMULATORS:
            with tempfile.TemporaryDirectory() as scratch, about(case.name):
                experiment, in_process = case.variant.write(Path(scratch)), campaign.runner == "in-process"
                Session(experiment, Path(scratch, "logbook"), in_process=in_process, admit=admit).close()


def _run_pending(
    campaign: Campaign, cases: list[Case], folder: Path, lost: tuple[type[Exception], ...], progress: Progress
) -> None:
    fruitless, before = 0, None
    while pending := [case for case in cases if not (folder / case.key / RESULT).exists()]:
        fruitless, before = fruitless + 1 if len(pending) == before else 0, len(pending)
        if fruitless == LOSSES:
            raise RunError(
                f"workers were lost {LOSSES} times in a row, or do not share {folder}; {before} cases are left"
            )
        with suppress(*lost), warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")  # those that a Ctrl-C cancels
            parallel = Parallel(batch_size=1, return_as="generator_unordered")
            with closing(parallel(delayed(run_case)(campaign, case, folder) for case in pending)) as finished:
                for done, _ in enumerate(finished, len(cases) - len(pending) + 1):
                    progress(done, len(cases))


def _gather(file: Path, campaign: Campaign, cases: list[Case], folder: Path) -> dict[str, Any]:
    found: list[dict[str, Any]] = [
        {"name": case.name, "key": case.key, "labels": case.labels, **_result(folder / case.key)} for case in cases
    ]
    claims = [claim.judge([case["labels"] | case["figures"] for case in found]) for claim in campaign.claims]
    passed = all(claim["status"] == "passed" for claim in claims) and not any(case["problem"] for case in found)
    return {"campaign": file.name, "runner": campaign.runner, "passed": passed, "claims": claims, "cases": found}


def _result(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / RESULT).read_bytes())
    except ValueError as error:
        raise RunError(f"{folder / RESULT} is damaged; delete its folder to run the case again") from error
