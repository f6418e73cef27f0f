import itertools
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtctl.config.people import Participant, Protocol
from rtctl.people import require_protections
from rtctl.people.schedule import Schedule
from rtctl_drivers.section import read_section
from rtctl_safety.errors import InputError

KINDS = ["zero_torque", "ramp_in", "learning", "evaluation"]
blocks = st.lists(st.fixed_dictionaries({"kind": st.sampled_from(KINDS), "trials": st.integers(1, 7)}), min_size=1)


def slots(who="P07", **protocol):
    return list(itertools.takewhile(bool, map(Schedule(Protocol(**protocol), who).slot, itertools.count())))


@given(blocks, st.integers(1, 5))
def test_every_trial_comes_in_order_with_references_throughout(blocks, every):
    expected, counted = [], 0
    for block in blocks:
        for _ in range(block["trials"]):
            expected.append(block["kind"])
            if block["kind"] in ("learning", "evaluation"):
                counted += 1
                expected += ["reference"] * (counted % every == 0)
    found = slots(blocks=blocks, reference_every=every)
    assert [slot.kind for slot in found] == expected
    assert sum(slot.ends_block for slot in found) == len(blocks)
    assert all(
        (slot.learns, slot.uses_baseline) == (slot.kind == "learning", slot.kind == "reference") for slot in found
    )


def test_assistance_ramps_from_nothing_to_its_level():
    found = slots(blocks=[{"kind": "zero_torque", "trials": 1}, {"kind": "ramp_in", "trials": 4, "level": 0.8}])
    assert [slot.level for slot in found] == pytest.approx([0, 0.2, 0.4, 0.6, 0.8])


def test_the_order_depends_on_seed_and_participant_and_fixed_blocks_stay():
    design = [{"kind": "evaluation", "trials": 1, "name": name, "shuffle": name.islower()} for name in "AbcDe"]

    def order(who, seed):
        return "".join(slot.block for slot in slots(who, blocks=design, seed=seed))

    possible = {f"A{first}{second}D{third}" for first, second, third in itertools.permutations("bce")}
    assert {order(f"P{number}", 0) for number in range(60)} == {order("P1", seed) for seed in range(60)} == possible


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"blocks": [{"kind": "ramp_in", "trials": 3, "shuffle": True}]}, "cannot be shuffled"),
        ({"blocks": [{"kind": "learning", "trials": 0}]}, r"blocks\.0\.trials"),
        ({"rest_every": 3}, "needs rest_s"),
        ({"rest_s": 3600, "recovery_s": 3600}, "longer than its rests"),
        ({"recovery_s": 1}, "recovery_s"),
        ({"max_exposure_s": float("inf")}, "finite"),
        ({"max_trial": 5}, "did you mean max_trials"),
    ],
)
def test_a_senseless_protocol_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        read_section(Protocol, table, Path(), "protocol")


@pytest.mark.parametrize("lacking", ["stop.input", "participant.id", "protocol.max_trials", "protocol.max_exposure_s"])
def test_a_real_rig_on_a_person_needs_every_protection(lacking):
    caps = {"max_trials": 5, "max_exposure_s": 60.0}
    require_protections(Participant(id="P07"), Protocol(**caps), True, True, simulated=False)
    person = None if lacking == "participant.id" else Participant(id="P07")
    protocol = person and Protocol(**{key: cap for key, cap in caps.items() if key not in lacking})
    require_protections(person, protocol, lacking != "stop.input", person is None, simulated=True)
    with pytest.raises(InputError, match=lacking):
        require_protections(person, protocol, lacking != "stop.input", person is None, simulated=False)
