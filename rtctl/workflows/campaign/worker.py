"""One case's whole learning run. Its folder appears whole or not at all, wherever the worker dies."""

import json
import shutil
import uuid
from pathlib import Path
from typing import Any

from rtctl.evidence.analysis.receipts import receipts
from rtctl.evidence.analysis.summary import ERRORS, FIGURES, summary
from rtctl.logbook import folder as layout
from rtctl.logbook.book import Logbook
from rtctl.service.session.runs import run
from rtctl.workflows.campaign.cases import Campaign, Case
from rtctl_safety.errors import InputError, RunError

RESULT, UNFINISHED = "result.json", "unfinished-"
STARTS = 4  # a fault ends a run, and the simulator's faults clear on a restart


def run_case(campaign: Campaign, case: Case, cases: Path) -> None:
    folder = cases / f"{UNFINISHED}{uuid.uuid4().hex}"  # a worker that was given up for lost may still be writing
    folder.mkdir()
    result = _learn(campaign, case, folder)
    if not campaign.keep_logbooks:
        shutil.rmtree(folder / "logbook", ignore_errors=True)
    (folder / RESULT).write_text(json.dumps(result).replace(str(folder), case.key))
    layout.sync(folder / RESULT)
    try:
        folder.rename(cases / case.key)
    except OSError:
        if not (cases / case.key / RESULT).exists():
            raise


def _learn(campaign: Campaign, case: Case, folder: Path) -> dict[str, Any]:
    logbook, problem = folder / "logbook", None
    errors: list[float | None] = []
    options: dict[str, Any] = {"seed": case.labels["seed"], "in_process": campaign.runner == "in-process"}
    options["on_stop"] = "interrupt"  # `rtctl stop` ends the campaign, and is no fault to resume from
    for _ in range(STARTS):
        try:
            run(case.variant.write(folder), logbook, campaign.trials - len(errors), **options)
        except InputError as error:
            problem = f"refused: {error}"
        except RunError as error:
            if isinstance(error.__cause__, OSError):  # a full disk is no result
                raise
            problem = str(error)
        errors, unit = _errors(logbook)
        if len(errors) >= campaign.trials or (problem or "").startswith("refused"):
            break
    found = summary(logbook) if layout.exists(logbook) else dict.fromkeys(FIGURES)
    finished = len(errors) >= campaign.trials
    return {
        "figures": found if finished else found | dict.fromkeys(name for name in ERRORS if "first" not in name),
        "problem": None if finished else problem,
        "errors": errors,
        "unit": unit,
        "receipts": receipts(logbook) if layout.exists(logbook) else [],
    }


def _errors(logbook: Path) -> tuple[list[float | None], str]:
    if not layout.exists(logbook):
        return [], ""
    with Logbook.open(logbook) as book:
        return [trial.rms_error for trial in book.trials() if trial.valid], book.facts.error_unit
