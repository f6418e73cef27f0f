"""What must be in place before a rig that touches a person is armed."""

from rtctl.config.people import Participant, Protocol
from rtctl_safety.errors import InputError


def require_protections(
    participant: Participant | None,
    protocol: Protocol | None,
    has_stop_input: bool,
    touches_person: bool,
    simulated: bool,
) -> None:
    if protocol is not None and participant is None:
        raise InputError("[protocol] needs participant.id, because rest and caps are kept for each participant")
    if simulated or not (touches_person or participant):
        return
    present = {
        "stop.input": has_stop_input,
        "participant.id": participant,
        "protocol.max_trials": protocol and protocol.max_trials,
        "protocol.max_exposure_s": protocol and protocol.max_exposure_s,
    }
    if missing := [key for key, value in present.items() if not value]:
        raise InputError(f"a real rig that touches a person does not arm without {', '.join(missing)}")
