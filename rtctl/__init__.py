"""Real-time control that learns a motion from trial to trial. docs/commands.md describes these names."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtctl.api.client import Client as Client
    from rtctl.api.client import stop as stop
    from rtctl.evidence.analysis.compare import compare as compare
    from rtctl.evidence.analysis.comparison_file import declare_comparison as declare_comparison
    from rtctl.evidence.analysis.metrics import metrics as metrics
    from rtctl.evidence.analysis.participant_data import delete_participant as delete_participant
    from rtctl.evidence.analysis.participant_data import export_participant as export_participant
    from rtctl.evidence.analysis.receipts import receipts as receipts
    from rtctl.evidence.analysis.repetitions import repetitions as repetitions
    from rtctl.evidence.analysis.report.page import report as report
    from rtctl.evidence.analysis.status import status as status
    from rtctl.evidence.analysis.verification import verify as verify
    from rtctl.evidence.replay.exact import replay_logbook as replay_logbook
    from rtctl.evidence.replay.open_loop import open_loop as open_loop
    from rtctl.evidence.replay.rebuild import rebuild as rebuild
    from rtctl.evidence.replay.what_if import what_if as what_if
    from rtctl.logbook.table import export as export
    from rtctl.logbook.table import trial_table as trial_table
    from rtctl.service.exchange.file_mode import export_command as export_command
    from rtctl.service.exchange.file_mode import import_trial as import_trial
    from rtctl.service.exchange.policy_file import export_policy as export_policy
    from rtctl.service.exchange.policy_file import import_policy as import_policy
    from rtctl.service.rig.device_record import reset as reset
    from rtctl.service.rig.driver_check import check_driver as check_driver
    from rtctl.service.rig.zeroing import find_zeros as find_zeros
    from rtctl.service.session.runs import check as check
    from rtctl.service.session.runs import run as run
    from rtctl.service.session.session import Session as Session
    from rtctl.service.session.session import WearableSession as WearableSession
    from rtctl.service.study.rollback import rollback as rollback
    from rtctl.workflows.campaign.runner import run_campaign as run_campaign
    from rtctl.workflows.identify.identification import identify_model as identify_model
    from rtctl.workflows.identify.protocol import design as design
    from rtctl.workflows.identify.protocol import investigate as investigate
    from rtctl.workflows.prepare.follow import follow as follow
    from rtctl.workflows.prepare.optimise import optimise as optimise
    from rtctl.workflows.prepare.plot import plot_plan as plot_plan
    from rtctl.workflows.prepare.starter import init as init
    from rtctl_safety.errors import InputError as InputError
    from rtctl_safety.errors import RunError as RunError

# Loaded on first use, so that the loop process and `rtctl --help` import none of it.
_HOMES = {
    "Client": "rtctl.api.client",
    "InputError": "rtctl_safety.errors",
    "RunError": "rtctl_safety.errors",
    "Session": "rtctl.service.session.session",
    "WearableSession": "rtctl.service.session.session",
    "check": "rtctl.service.session.runs",
    "check_driver": "rtctl.service.rig.driver_check",
    "compare": "rtctl.evidence.analysis.compare",
    "declare_comparison": "rtctl.evidence.analysis.comparison_file",
    "delete_participant": "rtctl.evidence.analysis.participant_data",
    "export": "rtctl.logbook.table",
    "export_command": "rtctl.service.exchange.file_mode",
    "export_participant": "rtctl.evidence.analysis.participant_data",
    "export_policy": "rtctl.service.exchange.policy_file",
    "import_policy": "rtctl.service.exchange.policy_file",
    "find_zeros": "rtctl.service.rig.zeroing",
    "import_trial": "rtctl.service.exchange.file_mode",
    "follow": "rtctl.workflows.prepare.follow",
    "identify_model": "rtctl.workflows.identify.identification",
    "design": "rtctl.workflows.identify.protocol",
    "investigate": "rtctl.workflows.identify.protocol",
    "init": "rtctl.workflows.prepare.starter",
    "optimise": "rtctl.workflows.prepare.optimise",
    "plot_plan": "rtctl.workflows.prepare.plot",
    "metrics": "rtctl.evidence.analysis.metrics",
    "open_loop": "rtctl.evidence.replay.open_loop",
    "rebuild": "rtctl.evidence.replay.rebuild",
    "receipts": "rtctl.evidence.analysis.receipts",
    "repetitions": "rtctl.evidence.analysis.repetitions",
    "replay_logbook": "rtctl.evidence.replay.exact",
    "report": "rtctl.evidence.analysis.report.page",
    "reset": "rtctl.service.rig.device_record",
    "rollback": "rtctl.service.study.rollback",
    "run": "rtctl.service.session.runs",
    "run_campaign": "rtctl.workflows.campaign.runner",
    "status": "rtctl.evidence.analysis.status",
    "stop": "rtctl.api.client",
    "trial_table": "rtctl.logbook.table",
    "verify": "rtctl.evidence.analysis.verification",
    "what_if": "rtctl.evidence.replay.what_if",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rtctl' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
