"""Only a run that ends well parks. tools/ending_campaign.py tries every ending at every moment, with processes."""

import signal

import pytest

import rtctl
from rtctl.service.rig.interrupts import ENDING_SIGNALS
from tests.service.session.test_hardware import SteppedBench, real  # noqa: F401
from tests.support.endings import LOWEST, PARK, SIGNALS, Ambush, judge, write_case

HELD = ("update prompt", "outcome prompt", "rest", "trial started", "trial", "decision")
OTHERS = ("arming prompt", "stop test", "commissioning", "slowed run", "motion", "worn re-arming prompt")


@pytest.fixture(autouse=True)
def own_signal_handlers():
    before = {number: signal.signal(number, signal.SIG_DFL) for number in ENDING_SIGNALS}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(("moment", "ending"), list(zip(HELD + OTHERS, 4 * SIGNALS, strict=True)))
def test_a_signal_starts_no_move(real, tmp_path, moment, ending):  # noqa: F811
    assert Ambush(write_case(tmp_path, moment), moment, ending, SteppedBench).run() == 1
    assert list(judge(tmp_path, moment)) == []


def test_nor_does_the_end_of_input_at_the_prompt_for_an_outcome(real, tmp_path, capsys):  # noqa: F811
    assert Ambush(write_case(tmp_path, "outcome prompt"), "outcome prompt", "Ctrl-D", SteppedBench).run() == 1
    assert list(judge(tmp_path, "outcome prompt")) == []
    assert "no outcome was given for trial 0" in capsys.readouterr().err
    assert rtctl.status(tmp_path / "book")["decisions"][-1]["trial"] is None


@pytest.mark.parametrize("ending", ["well", "an error", "a cap", "a stop"])
def test_a_program_parks_only_if_it_ends_well(real, tmp_path, ending):  # noqa: F811
    keys = {"driver.kind": "witness", "stop.park": PARK, "participant.id": "P07", "protocol.max_trials": 1}
    error = None
    try:
        with rtctl.Session(real(keys), tmp_path / "book") as session:
            session.arm()
            session.run_trial()
            {"well": session.learn, "an error": lambda: 1 / 0, "a cap": session.run_trial, "a stop": session.stop}[
                ending
            ]()
    except (ZeroDivisionError, rtctl.RunError) as raised:
        error = raised
    assert (session.live.last["sample"]["readings"]["value"][0] < LOWEST) == (ending == "well")
    assert (error is None) == (ending in ("well", "a stop"))
