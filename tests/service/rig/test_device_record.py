"""A latched fault and a motor's heat belong to the device, whichever logbook runs it."""

import shutil
from types import SimpleNamespace

import pytest

import rtctl
from rtctl import InputError, RunError
from rtctl.logbook.book import Logbook
from tests.service.session.test_hardware import WARM, cooling_before_arming, real  # noqa: F401


def cause_a_fault(experiment, logbook):
    with rtctl.Session(experiment, logbook) as session, pytest.raises(RunError, match="jumped"):
        session.arm()
        session._rig._simulator.data.qpos[0] += 0.5
        session.run_trial()


@pytest.mark.parametrize("way", ["first", "second", "deleted", "moved"])
def test_a_new_logbook_is_refused_until_a_reset(real, tmp_path, way):  # noqa: F811
    first, second = tmp_path / "first", tmp_path / "second"
    cause_a_fault(real(), first)
    changed = real({"feedback.bandwidth_rad_s": 15, "driver.position_noise": 2e-6})
    with pytest.raises(RunError, match=f"latched: the reading of shoulder jumped.*`rtctl reset {first}`"):
        rtctl.Session(changed, second)
    assert not second.exists()
    if way == "deleted":
        shutil.rmtree(first)
    named = first.rename(tmp_path / "moved") if way == "moved" else second if way == "second" else first
    assert "jumped" in rtctl.reset(named)
    assert rtctl.run(changed, second, 1, armed=True)[-1].valid


def test_a_latch_that_only_the_logbook_has_holds_and_passes_to_the_device(real, tmp_path, devices):  # noqa: F811
    rtctl.Session(real(), tmp_path / "old").close()
    shutil.rmtree(devices, ignore_errors=True)
    with Logbook.open(tmp_path / "old", write=True) as book, book.transaction():
        book.set_facts(latched_fault="it fell", device=None)
    for logbook in ("old", "new"):
        with pytest.raises(RunError, match="latched: it fell"):
            rtctl.Session(real(), tmp_path / logbook)
    assert rtctl.reset(tmp_path / "old") == "it fell"
    for logbook in ("old", "new"):
        rtctl.Session(real(), tmp_path / logbook).close()


def test_a_new_logbook_waits_for_the_motors_to_cool(real, tmp_path):  # noqa: F811
    assert cooling_before_arming(real(WARM), tmp_path / "first")[0] == 0
    announced, waited, _ = cooling_before_arming(real(WARM), tmp_path / "second")
    assert waited >= announced > 0


def test_a_device_has_one_run_at_a_time_and_a_simulator_any_number(real, tmp_path, devices):  # noqa: F811
    simulated = real({"driver.kind": "witness"})
    with rtctl.Session(simulated, tmp_path / "a") as one, rtctl.Session(simulated, tmp_path / "b"):
        one.arm()
    assert not devices.exists()
    with rtctl.Session(real(), tmp_path / "c"), pytest.raises(InputError, match="running this device"):
        rtctl.Session(real(), tmp_path / "d")


def test_a_device_is_known_by_its_address_and_not_by_its_calibration():
    from rtctl.service.rig.device_record import device_name

    def name(joint="hip", endpoint=None, **driver):
        wanted = SimpleNamespace(measured=[SimpleNamespace(name=joint)])
        return device_name(SimpleNamespace(driver=driver, wanted=wanted, link=SimpleNamespace(endpoint=endpoint)))

    assert name(kind="mit-can", channel="can0", joints={"zero": 1}) == name("knee", kind="mit-can", channel="can0")
    others = [name(kind="mit-can", channel=channel) for channel in ("can0", "can1")]
    others += [name(kind="remote", endpoint=place) for place in "ab"] + [name(joint, kind="own") for joint in "ab"]
    assert len(set(others)) == len(others)


def test_a_damaged_record_is_not_taken_for_a_clean_one(real, tmp_path, devices):  # noqa: F811
    cause_a_fault(real(), tmp_path / "first")
    (state,) = devices.glob("*/state.json")
    state.write_bytes(state.read_bytes()[:20])
    with pytest.raises(RunError, match="is damaged"):
        rtctl.Session(real(), tmp_path / "second")
