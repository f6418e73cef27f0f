"""Real-time control that learns a motion from trial to trial. docs/commands.md describes these names."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtctl.analysis.compare import compare as compare
    from rtctl.analysis.comparison_file import declare_comparison as declare_comparison
    from rtctl.analysis.metrics import metrics as metrics
    from rtctl.analysis.participant_data import delete_participant as delete_participant
    from rtctl.analysis.participant_data import export_participant as export_participant
    from rtctl.analysis.receipts import receipts as receipts
    from rtctl.analysis.repetitions import repetitions as repetitions
    from rtctl.analysis.report.page import report as report
    from rtctl.analysis.status import status as status
    from rtctl.analysis.verification import verify as verify
    from rtctl.api.client import Client as Client
    from rtctl.api.client import stop as stop
    from rtctl.campaign.runner import run_campaign as run_campaign
    from rtctl.identify.identification import identify_model as identify_model
    from rtctl.identify.protocol import design as design
    from rtctl.identify.protocol import investigate as investigate
    from rtctl.logbook.table import export as export
    from rtctl.logbook.table import trial_table as trial_table
    from rtctl.prepare.follow import follow as follow
    from rtctl.prepare.optimise import optimise as optimise
    from rtctl.prepare.plot import plot_plan as plot_plan
    from rtctl.prepare.starter import init as init
    from rtctl.replay.exact import replay_logbook as replay_logbook
    from rtctl.replay.open_loop import open_loop as open_loop
    from rtctl.replay.rebuild import rebuild as rebuild
    from rtctl.replay.what_if import what_if as what_if
    from rtctl.service.device_record import reset as reset
    from rtctl.service.driver_check import check_driver as check_driver
    from rtctl.service.file_mode import export_command as export_command
    from rtctl.service.file_mode import import_trial as import_trial
    from rtctl.service.policy_file import export_policy as export_policy
    from rtctl.service.policy_file import import_policy as import_policy
    from rtctl.service.rollback import rollback as rollback
    from rtctl.service.runs import check as check
    from rtctl.service.runs import run as run
    from rtctl.service.session import Session as Session
    from rtctl.service.session import WearableSession as WearableSession
    from rtctl.service.zeroing import find_zeros as find_zeros
    from rtctl_safety.errors import InputError as InputError
    from rtctl_safety.errors import RunError as RunError

# Loaded on first use, so that the loop process and `rtctl --help` import none of it.
_HOMES = {
    "Client": "rtctl.api.client",
    "InputError": "rtctl_safety.errors",
    "RunError": "rtctl_safety.errors",
    "Session": "rtctl.service.session",
    "WearableSession": "rtctl.service.session",
    "check": "rtctl.service.runs",
    "check_driver": "rtctl.service.driver_check",
    "compare": "rtctl.analysis.compare",
    "declare_comparison": "rtctl.analysis.comparison_file",
    "delete_participant": "rtctl.analysis.participant_data",
    "export": "rtctl.logbook.table",
    "export_command": "rtctl.service.file_mode",
    "export_participant": "rtctl.analysis.participant_data",
    "export_policy": "rtctl.service.policy_file",
    "import_policy": "rtctl.service.policy_file",
    "find_zeros": "rtctl.service.zeroing",
    "import_trial": "rtctl.service.file_mode",
    "follow": "rtctl.prepare.follow",
    "identify_model": "rtctl.identify.identification",
    "design": "rtctl.identify.protocol",
    "investigate": "rtctl.identify.protocol",
    "init": "rtctl.prepare.starter",
    "optimise": "rtctl.prepare.optimise",
    "plot_plan": "rtctl.prepare.plot",
    "metrics": "rtctl.analysis.metrics",
    "open_loop": "rtctl.replay.open_loop",
    "rebuild": "rtctl.replay.rebuild",
    "receipts": "rtctl.analysis.receipts",
    "repetitions": "rtctl.analysis.repetitions",
    "replay_logbook": "rtctl.replay.exact",
    "report": "rtctl.analysis.report.page",
    "reset": "rtctl.service.device_record",
    "rollback": "rtctl.service.rollback",
    "run": "rtctl.service.runs",
    "run_campaign": "rtctl.campaign.runner",
    "status": "rtctl.analysis.status",
    "stop": "rtctl.api.client",
    "trial_table": "rtctl.logbook.table",
    "verify": "rtctl.analysis.verification",
    "what_if": "rtctl.replay.what_if",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rtctl' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
