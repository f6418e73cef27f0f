"""The part of a run's receipt that is known before it moves. `analysis.receipts` adds how it went."""

from typing import Any

import mujoco

from rtctl.logbook.book import Logbook
from rtctl.logbook.folder import digest
from rtctl.logbook.provenance import missing, provenance
from rtctl.service.tasks.task import Task
from rtctl_drivers.sim.physics import physics_step


def record_receipt(book: Logbook, task: Task) -> None:
    """For the run that is about to be entered. It comes this far only through the gates that are named here."""
    planned, (law, delay, gates) = task.study.planned, task.describe_feedback()
    receipt = provenance() | {
        "config_sha256": digest(planned.path),
        "rate_hz": planned.experiment.rate_hz,
        "mode": planned.experiment.mode,
        "integrator": _integrator(planned),
        "feedback": {
            "law": law,
            "settings": planned.experiment.feedback.model_dump(mode="json", exclude_none=True),
            "assumed_delay_s": missing("the experiment states none") if delay is None else delay,
            "velocity_filter_s": float(planned.limits.rig.rate_filter),
            "preview": "feedback sees no later sample; feedforward and gains are planned from the whole reference",
        },
        "gates_before_arming": ["plan within limits", *gates, "device matches the experiment", "no latched fault"],
    }
    with book.transaction():
        book.facts.set_receipt(len(book.runs()), receipt)


def _integrator(planned: Any) -> dict[str, Any]:
    """Of the simulated plant."""
    driver = planned.experiment.driver or {}
    if driver.get("kind") != "sim":
        return missing(f"the driver {driver.get('kind')} does not report one")
    try:
        plant = mujoco.MjSpec.from_file(str((planned.path.parent / driver["plant"]).expanduser())).compile()
    except ValueError:
        return missing("MuJoCo does not read the plant's file as it stands")
    name = mujoco.mjtIntegrator(plant.opt.integrator).name.removeprefix("mjINT_").lower()
    return {"name": f"MuJoCo {name}", "step_s": physics_step(plant, 1 / planned.experiment.rate_hz)}
