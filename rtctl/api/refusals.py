"""Why a control cannot be used now. The page shows the same words that a request would get."""

from rtctl.api.work import Work
from rtctl_safety.modes import Mode

CONTROLS = ("arm", "run", "pause", "approve", "reject", "outcome", "review", "rollback", "promote", "reset")


def refusals(work: Work) -> dict[str, str | None]:
    live, asked = work.session.live, (work.question or {}).get("kind")
    mode, worn = live.mode, not work.session.task.holds_between_trials
    busy = _first(
        (live.failure, "The rig is lost: restart"),
        (asked == "update", "An update is waiting"),
        (asked == "outcome", "An outcome is needed"),
        (work.activity, f"Busy {work.activity}"),
        (mode == Mode.STOPPING, "The rig is stopping"),
    )
    finished = work.visit and work.visit.upcoming() is None
    unfit = busy or _first((live.fault, "Reset the fault first"), (finished, "The protocol is finished"))
    no_update = _first((asked != "update", "No update is waiting"))
    return {
        "arm": _first((worn, "Run arms a wearable")) or unfit or _first((mode != Mode.DISABLED, "Already armed")),
        "run": unfit or _first((mode == Mode.DISABLED and not worn, "Arm first")),
        "pause": _first((not work.wanted, "Nothing is running"), (work.paused.is_set(), "No more will start")),
        "approve": no_update,
        "reject": no_update,
        "outcome": _first((asked != "outcome", "No outcome is needed")),
        "review": _first((worn, "No time between cycles"), (work.session.must_ask, "Required on this hardware")),
        "rollback": busy,
        "promote": busy,
        "reset": _first((not live.fault, "There is no fault")) or busy,
    }


def _first(*cases: tuple[object, str]) -> str | None:
    return next((reason for applies, reason in cases if applies), None)
