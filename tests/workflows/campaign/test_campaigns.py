import os
import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import psutil
import pytest

import rtctl
from rtctl.cli import main
from tests.rigs import write_experiment
from tests.stations import until

CAMPAIGN = """experiment = "experiment.toml"
trials = 2
sweep.plant.mass = [1.0, 1.1]
faults.blind = [{kind = "nan_position", trial = 1, time_s = 0.1}]
ablations.unlearned = {learning.law = "off"}
[[claims]]
name = "learning helps"
metric = "error_ratio"
at_most = 0.5
where.ablation = "none"
"""


def write_campaign(folder, text=CAMPAIGN):
    write_experiment(folder, {"rate_hz": 200, "feedback.bandwidth_rad_s": 15})
    (folder / "campaign.toml").write_text(text)
    return folder / "campaign.toml"


def figures(result):
    return [(case["labels"], case["figures"], case["errors"]) for case in result["cases"]]


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    file = write_campaign(tmp_path_factory.mktemp("serial"))
    return file, rtctl.run_campaign(file, file.parent / "out")


def test_each_axis_reaches_the_run(serial):
    file, result = serial
    cases = {tuple(case["labels"].values())[:3]: case["figures"] for case in result["cases"]}
    assert result["passed"] and len(cases) == 8
    assert cases[1.1, "none", "none"]["first_rms_error"] > 1.3 * cases[1.0, "none", "none"]["first_rms_error"]
    assert [cases[1.0, fault, "none"]["faults"] for fault in ("none", "blind")] == [0, 1]
    assert cases[1.0, "none", "unlearned"]["error_ratio"] == pytest.approx(1, abs=0.1)
    assert rtctl.replay_logbook(file.parent / "out" / "cases" / result["cases"][2]["key"] / "logbook").identical
    assert [claim["status"] for claim in rtctl.report(file.parent / "out", file.parent / "a.html")] == ["passed"] * 2


def test_it_resumes_and_a_missed_threshold_fails_in_junit(serial, tmp_path, capsys):
    file, result = serial
    out = shutil.copytree(file.parent / "out", tmp_path / "out")
    (out / "cases" / result["cases"][3]["key"]).rename(out / "cases" / "unfinished-0")
    stricter = file.with_name("stricter.toml")
    stricter.write_text(CAMPAIGN.replace('where.ablation = "none"', ""))
    assert main(["campaign", str(stricter), "--out", str(out)]) == 1
    assert capsys.readouterr().err == "case 8 of 8\n" and len(list((out / "cases").iterdir())) == 8
    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("9", "1")
    assert "holds in 4 of 8" in suite.find("testcase/failure").get("message")


def test_a_run_that_is_cut_short_leaves_no_earlier_verdict(serial, tmp_path):
    file, result = serial
    out = shutil.copytree(file.parent / "out", tmp_path / "out")
    shutil.rmtree(out / "cases" / result["cases"][1]["key"])
    with pytest.raises(ZeroDivisionError):
        rtctl.run_campaign(file, out, progress=lambda *_: 1 / 0)
    assert [path.name for path in out.iterdir()] == ["cases"]


def test_workers_end_with_a_campaign_that_is_killed():
    script = """import joblib, os
from rtctl.workflows.campaign.pool import workers
with workers(2, None):
    print(*set(joblib.Parallel()(joblib.delayed(os.getpid)() for _ in range(4))), flush=True)
    input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as campaign:
        orphans = [psutil.Process(int(pid)) for pid in campaign.stdout.readline().split()]
        campaign.kill()

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert orphans and until(lambda: all(map(is_gone, orphans)), 30)


def test_a_claim_picks_a_swept_key_with_or_without_quotes_and_says_so(serial, tmp_path):
    file, _ = serial
    claims = (
        f'[[claims]]\nname = "a"\nmetric = "faults"\nat_most = 1\nwhere.{key} = 1.1\n'
        for key in ("plant.mass", '"plant.mass"')
    )
    file.with_name("picked.toml").write_text(CAMPAIGN + "".join(claims))
    found = rtctl.run_campaign(file.with_name("picked.toml"), shutil.copytree(file.parent / "out", tmp_path / "out"))
    assert ["4 of 4 cases with plant.mass=1.1" in claim["evidence"] for claim in found["claims"]] == [False, True, True]


def test_a_changed_input_is_run_again_and_a_refused_case_fails(tmp_path):
    file = write_campaign(tmp_path, 'experiment = "experiment.toml"\ntrials = 1\nsweep.limits.velocity = [4, 0.1]')
    before = rtctl.run_campaign(file, tmp_path / "out")
    assert not before["passed"] and before["cases"][1]["problem"].startswith("refused")
    plant = tmp_path / "plant.xml"
    plant.write_text(plant.read_text().replace('mass="1.2"', 'mass="1.3"'))
    assert rtctl.run_campaign(file, tmp_path / "out")["cases"][0]["errors"] > before["cases"][0]["errors"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sweep.driver.noise = [1]", "driver.noise is not a known key"),
        ('faults.late = [{kind = "nan_position", trial = 1, time_s = 0.1}]', "never reached"),
        ("sweep.plant.mass = 2", "should be a list"),
        ("sweep.plant.mass = [1, -1]", "positive factor"),
        ('sweep.driver.kind = ["mine"]', "nothing unattended runs on hardware"),
        ('sweep.driver.plant = ["gone.xml"]', "no such file"),
        ('claims = [{name = "a", metric = "speed", at_most = 1}]', "none of"),
        ('claims = [{name = "a", metric = "faults"}]', "needs at_most"),
        ('claims = [{name = "a", metric = "faults", at_most = 0, where.seed = 9}]', "covers no case"),
    ],
)
def test_a_bad_file_is_refused_before_anything_runs(tmp_path, line, cause):
    file = write_campaign(tmp_path, f'experiment = "experiment.toml"\ntrials = 1\n{line}')
    with pytest.raises(rtctl.InputError, match=f"campaign.toml.*{cause}"):
        rtctl.run_campaign(file, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_two_dask_workers_on_loopback_equal_the_serial_run_though_one_is_killed(serial, tmp_path):
    distributed = pytest.importorskip("distributed")
    file, result = serial
    killed, addresses = [], set()

    def kill_a_busy_worker(done, total):
        if not killed:
            client, me = distributed.get_client(), psutil.Process()
            pids = client.run(os.getpid)
            for process in [me, *map(psutil.Process, pids.values())]:
                addresses.update(one.laddr.ip for one in process.net_connections() if one.status == "LISTEN")
            busy = [worker for worker, tasks in client.processing().items() if tasks]
            killed.append(pids[(busy or [*pids])[0]])
            os.kill(killed[0], signal.SIGKILL)

    found = rtctl.run_campaign(file, tmp_path, jobs=2, dask="local", progress=kill_a_busy_worker)
    assert killed and figures(found) == figures(result)
    assert addresses == {"127.0.0.1"}


def test_ctrl_c_at_a_terminal_ends_a_dask_campaign_with_one_line():
    pytest.importorskip("distributed")
    script = """import joblib, sys, time
from rtctl.workflows.campaign.pool import workers
from rtctl.service.rig.interrupts import end_on_signals
end_on_signals()
try:
    with workers(1, "local"):
        joblib.Parallel()([joblib.delayed(lambda: print(flush=True) or time.sleep(1))()] * 60)
except KeyboardInterrupt:
    sys.exit("interrupted")"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as campaign:
        campaign.stdout.readline()
        os.killpg(campaign.pid, signal.SIGINT)
        assert campaign.communicate()[1] == "interrupted\n"


def test_the_fixture_gives_a_rig_with_changes(rtctl_rig, tmp_path):
    experiment = write_experiment(tmp_path)
    rigs = rtctl_rig(experiment), rtctl_rig(experiment, {"plant.mass": 1.2})
    for rig in rigs:
        rig.arm()
    usual, heavier = (rig.run_trial().rms_error for rig in rigs)
    assert heavier > 1.5 * usual
