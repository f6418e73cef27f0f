import itertools

from rtctl_safety.modes import Event, Mode, is_armed, is_moving, next_mode

ARMED = (Mode.HOLDING, Mode.HOMING, Mode.RUNNING)
WHEN_WELL = {
    (Mode.DISABLED, Event.ARM): Mode.HOMING,
    (Mode.HOLDING, Event.HOME): Mode.HOMING,
    (Mode.HOLDING, Event.RUN): Mode.RUNNING,
    (Mode.HOLDING, Event.STOP): Mode.STOPPING,
    (Mode.HOMING, Event.ARRIVED): Mode.HOLDING,
    (Mode.HOMING, Event.STOP): Mode.STOPPING,
    (Mode.RUNNING, Event.ARRIVED): Mode.HOLDING,
    (Mode.RUNNING, Event.STOP): Mode.STOPPING,
    (Mode.STOPPING, Event.AT_REST): Mode.DISABLED,
    (Mode.FAULTED, Event.RESET): Mode.DISABLED,
}


def test_stored_numbers_keep_their_meaning():
    modes = ("DISABLED", "HOLDING", "HOMING", "RUNNING", "STOPPING", "FAULTED")
    events = ("NONE", "ARM", "HOME", "RUN", "STOP", "RESET", "ARRIVED", "AT_REST")
    assert [Mode[name] for name in modes] == list(range(6))
    assert [Event[name] for name in events] == list(range(8))


def test_every_mode_and_event_without_a_fault():
    for mode, event in itertools.product(Mode, Event):
        assert next_mode(mode.value, event.value, False) == WHEN_WELL.get((mode, event), mode), (mode, event)


def test_with_a_fault_every_event_leads_through_a_stop_to_faulted():
    for mode, event in itertools.product(Mode, Event):
        still_powered = mode in ARMED or (mode == Mode.STOPPING and event != Event.AT_REST)
        expected = Mode.STOPPING if still_powered else Mode.FAULTED
        assert next_mode(mode.value, event.value, True) == expected, (mode, event)


def test_only_arming_a_well_and_disabled_rig_powers_it():
    ways = [
        (mode, event, faulted)
        for mode, event, faulted in itertools.product(Mode, Event, (False, True))
        if mode not in ARMED and next_mode(mode.value, event.value, faulted) in ARMED
    ]
    assert ways == [(Mode.DISABLED, Event.ARM, False)]


def test_which_modes_are_armed_and_moving():
    assert {mode for mode in Mode if is_armed(mode.value)} == set(ARMED)
    assert {mode for mode in Mode if is_moving(mode.value)} == {Mode.HOMING, Mode.RUNNING}


def test_the_events_keep_the_numbers_that_logbooks_store():
    names = ["NONE", "ARM", "HOME", "RUN", "STOP", "RESET", "ARRIVED", "AT_REST", "GO_ON", "SWAP"]
    assert {event.name: event.value for event in Event} == {name: number for number, name in enumerate(names)}
