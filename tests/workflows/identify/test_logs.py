"""From other systems' logs, and any kind of model file, to plain MJCF."""

import json
import math
from pathlib import Path

import mujoco
import numpy as np
import pytest

import rtctl
from rtctl.cli import main
from tests.rigs import NAMES, arm, write_experiment
from tests.support import identification_checks
from tests.workflows.identify.logs import PLANT, force_gap, simulate, write_log

DATA = Path(__file__).parents[4] / "shared" / "data"
TRUTH = mujoco.MjModel.from_xml_string(PLANT)


def fit(experiment, *log, **options):
    folder = experiment.parent.parent
    found = rtctl.identify_model(
        experiment, logs=write_log(folder / "log.csv", *log, **options), out=folder / "fit.xml"
    )
    return found, mujoco.MjModel.from_xml_path(str(folder / "fit.xml"))


def test_the_command_writes_the_plant_as_plain_mjcf(experiment, recorded, tmp_path, capsys):
    order = ["elbow.command", "elbow.position", "time_s", "shoulder.position", "shoulder.command"]
    logs = (
        write_log(tmp_path / "a.csv", *recorded, order=order),
        write_log(tmp_path / "b.csv", *simulate(PLANT, seed=1)),
    )
    arguments = ["identify", str(experiment), "--logs", *map(str, logs), "--out", str(tmp_path / "fit.xml")]
    assert main([*arguments, "--json"]) == 0
    found, fitted = json.loads(capsys.readouterr().out), mujoco.MjModel.from_xml_path(str(tmp_path / "fit.xml"))
    assert force_gap(fitted, TRUTH) < 0.01
    assert not fitted.jnt_stiffness.any()
    assert found["model"]["delay_plus_lag_s"] == pytest.approx(0.00675, abs=0.0005)
    assert all(row["fitted"] < 0.3 * row["model_as_given"] for row in found["force_errors"])
    assert main(arguments) == 0
    assert "elbow.friction" in capsys.readouterr().out


def uneven(times, positions, efforts):
    kept = np.random.default_rng(0).random(len(times)) > 0.3
    return times[kept] + 1.7e9, positions[kept], efforts[kept]


def with_gaps(times, positions, efforts):
    positions = np.where((np.abs(times - 1) < 0.1)[:, None], np.nan, positions)
    kept = np.abs(times - 2) > 0.1
    return (times + 3600 * (times > 2))[kept], positions[kept], efforts[kept]


def with_glitches(times, positions, efforts):
    rows = np.arange(len(times))[:, None]
    return times, positions + 0.3 * (rows % 700 == 350), efforts + 8 * (np.abs(rows - 900) < 10)


def with_doubled_rows(*log):
    return (np.repeat(table, 1 + (np.arange(len(table)) % 9 == 0), axis=0) for table in log)


def wrapped(times, positions, efforts):
    return times, positions % math.tau, efforts


def idle_for_long(times, positions, efforts):
    still = np.zeros((20_000, 2))
    return np.arange(len(times) + len(still)) * times[1], np.vstack([still, positions]), np.vstack([still, efforts])


def quantised(times, positions, efforts):
    return times, np.round(positions / 7e-4) * 7e-4, efforts + np.random.default_rng(0).normal(0, 0.1, efforts.shape)


def slow_and_cut(*log):
    return (table[200::10] for table in log)


@pytest.mark.parametrize(
    "spoil", [uneven, with_gaps, with_glitches, with_doubled_rows, wrapped, idle_for_long, quantised, slow_and_cut]
)
def test_logs_as_hardware_makes_them_give_the_same_plant(experiment, recorded, spoil):
    assert force_gap(fit(experiment, *spoil(*recorded))[1], TRUTH) < 0.03


def test_a_measured_torque_may_come_late_and_shows_no_delay(experiment, recorded):
    times, positions, commands = recorded
    found, fitted = fit(experiment, times[8:], positions[8:], commands[:-8], kind="torque")
    offset = next(row for row in found["parameters"] if row["parameter"] == "torque_offset_s")
    assert offset["low"] < -0.00925 < offset["high"] < 0
    assert found["model"]["delay_plus_lag_s"] is None
    assert force_gap(fitted, TRUTH) < 0.01


def test_a_spring_is_found_where_there_is_one(tmp_path):
    model = arm(2).replace('angle="radian"', 'angle="degree"').replace("-2 2", "-120 120")
    plant = PLANT.replace('name="elbow"', 'name="elbow" stiffness="1.5" springref="0.4"')
    fitted = fit(write_experiment(tmp_path / "rig", joints=2, model=model), *simulate(plant))[1]
    assert fitted.jnt_stiffness == pytest.approx([0, 1.5], rel=0.05)
    assert fitted.qpos_spring[1] == pytest.approx(0.4, rel=0.1)


def test_a_joint_without_a_motor_needs_no_effort_column(tmp_path):
    plant = PLANT.replace('"0.15"', '"0.02"')
    times, positions, commands = simulate(plant, motors=[1, 0])
    model = arm(2).replace('<motor joint="elbow" ctrlrange="-20 20"/>', "")
    fitted = fit(write_experiment(tmp_path / "rig", joints=2, model=model), times, positions, commands,
                 order=["time_s", "shoulder.position", "elbow.position", "shoulder.command"])[1]  # fmt: skip
    assert fitted.nu == 1
    # This motion hardly shows how heavy the free link is, so it must not vanish to fit its own equation.
    assert force_gap(fitted, mujoco.MjModel.from_xml_string(plant)) < 0.1


def test_meshes_includes_gears_and_sensors_stay_wherever_the_file_goes(tmp_path, recorded):
    (tmp_path / "rig/parts/meshes").mkdir(parents=True)
    corners = "v 0 0 0\nv .02 0 0\nv 0 .02 0\nv 0 0 .02\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    for name in ("parts/meshes/tip.obj", "base.obj"):
        (tmp_path / "rig" / name).write_text(corners)
    (tmp_path / "rig/parts/assets.xml").write_text('<mujoco><asset><mesh file="meshes/tip.obj"/></asset></mujoco>')
    model = arm(2, actuator='<motor joint="{}" gear="10" ctrlrange="-2 2" armature="1e-4"/>')
    model = model.replace(
        "<worldbody>", '<include file="parts/assets.xml"/><asset><mesh file="base.obj"/></asset><worldbody>'
    )
    model = model.replace("<site", '<geom type="mesh" mesh="tip" contype="0" conaffinity="0"/><site')
    model = model.replace(
        "</mujoco>", '<sensor><jointpos joint="elbow"/></sensor><keyframe><key qpos="1 1"/></keyframe></mujoco>'
    )
    fitted = fit(write_experiment(tmp_path / "rig", joints=2, model=model), *recorded)[1]
    assert (fitted.nmesh, fitted.nsensor, fitted.nkey, fitted.actuator_gear[0, 0]) == (2, 1, 1, 10)
    assert force_gap(fitted, TRUTH) < 0.01


def test_a_urdf_with_a_fixed_tool_becomes_mjcf_with_motors(tmp_path, recorded):
    def link(name, mass, visual=""):
        place = '<origin xyz="0 0 -0.15"/>'
        inertia = '<inertia ixx="0.008" iyy="0.008" izz="0.0005" ixy="0" ixz="0" iyz="0"/>'
        return f'<link name="{name}"><inertial>{place}<mass value="{mass}"/>{inertia}</inertial>{visual}</link>'

    def joint(name, kind, parent, child, drop):
        limit = '<axis xyz="0 1 0"/><limit lower="-2" upper="2" effort="20" velocity="5"/>'
        links = f'<parent link="{parent}"/><child link="{child}"/>'
        return f'<joint name="{name}" type="{kind}">{links}<origin xyz="0 0 {-drop}"/>{limit}</joint>'

    mesh = '<collision><geometry><mesh filename="package://arm/upper.stl"/></geometry></collision>'
    parts = [link("base", 3), link("upper", 1, mesh), link("lower", 0.9), link("tool", 0.1)]
    parts += [joint(NAMES[0], "revolute", "base", "upper", 0), joint(NAMES[1], "revolute", "upper", "lower", 0.3)]
    experiment = write_experiment(tmp_path / "rig", {"model.file": "arm.urdf"}, joints=2)
    (tmp_path / "rig/arm.urdf").write_text(
        f'<robot name="arm">{"".join(parts)}{joint("mount", "fixed", "lower", "tool", 0.1)}</robot>'
    )
    fitted = fit(experiment, *recorded)[1]
    assert fitted.actuator_ctrlrange.tolist() == [[-20, 20]] * 2
    assert force_gap(fitted, TRUTH) < 0.02


def test_no_file_is_written_that_would_lose_an_attached_mesh(tmp_path, recorded):
    model = arm(2).replace("<site", '<attach model="tool" body="tool" prefix="tool_"/><site')
    model = model.replace("<worldbody>", '<asset><model name="tool" file="parts/tool.xml"/></asset><worldbody>')
    experiment, parts = write_experiment(tmp_path / "rig", joints=2, model=model), tmp_path / "rig" / "parts"
    parts.mkdir()
    (parts / "tip.obj").write_text("v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    tool = """<mujoco><asset><mesh name="tip" file="{}"/></asset>
    <worldbody><body name="tool"><geom type="mesh" mesh="tip" mass="0.01"/></body></worldbody></mujoco>"""
    (parts / "tool.xml").write_text(tool.format("tip.obj"))
    with pytest.raises(rtctl.InputError, match=r"tip\.obj.*absolute path"):
        fit(experiment, *recorded)
    assert not (tmp_path / "fit.xml").exists()
    (parts / "tool.xml").write_text(tool.format(parts / "tip.obj"))
    assert fit(experiment, *recorded)[1].nmesh == 1


def test_the_fitted_file_has_the_very_limits_of_the_model(tmp_path, recorded):
    motor = '<motor joint="{}" gear="6.66666666" ctrlrange="-2.99999996 2.99999996" forcerange="-2.7777777 3"/>'
    model = arm(2, actuator=motor).replace('"radian"', '"degree"')
    model = model.replace('range="-2 2"', 'range="-170 170" actuatorfrcrange="-21 17.777777"')
    _, fitted = fit(write_experiment(tmp_path / "rig", joints=2, model=model), *recorded)
    given = mujoco.MjModel.from_xml_string(model)
    for limits in ("jnt_range", "jnt_actfrcrange", "actuator_ctrlrange", "actuator_forcerange", "actuator_gear"):
        assert np.array_equal(getattr(fitted, limits), getattr(given, limits))


def carried(xml):
    return xml.replace("<body ", '<body gravcomp="1" ')


def test_a_device_that_carries_its_weight_is_fitted_without_it(tmp_path):
    _, fitted = fit(write_experiment(tmp_path / "rig", joints=2, model=carried(arm(2))), *simulate(carried(PLANT)))
    assert force_gap(fitted, mujoco.MjModel.from_xml_string(carried(PLANT))) < 0.02


@pytest.mark.parametrize(
    "plant",
    [PLANT, carried(PLANT).replace("<site", '<body pos="0 0 -0.3"><geom size="0.02" mass="0.3"/></body><site')],
    ids=["all", "payload"],
)
def test_a_weight_that_gravcomp_would_hide_is_refused(tmp_path, plant):
    with pytest.raises(rtctl.InputError, match="gravcomp"):
        fit(write_experiment(tmp_path / "rig", joints=2, model=carried(arm(2))), *simulate(plant))
    assert not (tmp_path / "fit.xml").exists()


def test_a_servo_is_fitted_from_its_targets(tmp_path):
    servo = '<position joint="{}" kp="60" kv="2" ctrlrange="-2 2"/>'
    keys = {"mode": "position", "feedback": None, "limits.torque_rate": None}
    experiment = write_experiment(
        tmp_path / "rig", keys, joints=2, model=arm(2, actuator=servo), plant=arm(2, 1.3, 0.15, servo)
    )
    rtctl.run(experiment, tmp_path / "book", 1, in_process=True)
    rtctl.identify_model(experiment, logbook=tmp_path / "book", out=tmp_path / "fit.xml")
    fitted = mujoco.MjModel.from_xml_path(str(tmp_path / "fit.xml"))
    assert fitted.actuator_gainprm[0, 0] == 60
    assert force_gap(fitted, TRUTH) < 0.3 * force_gap(mujoco.MjModel.from_xml_string(arm(2)), TRUTH)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t, q, u: (t, np.degrees(q), u), "put the unit in its title"),
        (lambda t, q, u: (t, q[:, :1], u), "no column 'elbow.position'"),
        (lambda t, q, u: (t[:20], q[:20], u[:20]), "fewer than 30 rows"),
        (lambda t, q, u: (t, q, u * [1, np.nan]), "'elbow.command' holds no number"),
        (lambda t, q, u: (t[:33], q[:33], u[:33]), "too short|too little"),
        (lambda t, q, u: (t.round(2), q, u), "the time repeats"),
        (lambda t, q, u: (t, 0 * q + 0.3, u), "no joint moves"),
        (lambda t, q, u: (t, q, 0 * u), "no effort"),
        (lambda t, q, u: (t, q, -u), "sign"),
        (lambda t, q, u: (1000 * t, q, u), "the time's unit"),
        (lambda t, q, u: (t, q, 1000 * u), "the effort's unit"),
        (lambda t, q, u: (t, q, np.random.default_rng(0).normal(0, 3, u.shape)), "do not explain"),
        (lambda t, q, u: (t, q, u[:, ::-1]), "swapped.*the effort of shoulder in the column of elbow"),
        (lambda t, q, u: (t, q[:, ::-1], u), "swapped.*the position of shoulder in the column of elbow"),
        (lambda t, q, u: (t, q[:, ::-1], u[:, ::-1]), "swapped.*the position of shoulder.*the effort of shoulder"),
        (lambda t, q, u: (t, np.c_[q[:, 0], u[:, 1]], np.c_[u[:, 0], q[:, 1]]), "do not explain|hardly changes"),
        (lambda t, q, u: (t, q, u * [0, 1]), "effort of shoulder hardly changes"),
    ],
)
def test_a_log_that_cannot_be_fitted_is_refused_and_nothing_is_written(experiment, recorded, tmp_path, spoil, message):
    with pytest.raises(rtctl.InputError, match=rf"log\.csv.*({message})"):
        fit(experiment, *spoil(*recorded))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.csv", "rig"]


@pytest.mark.parametrize("joint", [0, 1])
@pytest.mark.parametrize(
    "dead",
    [
        lambda u: 0 * u,
        lambda u: np.random.default_rng(0).normal(0.3, 0.02, u.shape),
        lambda u: np.append(u[:900], np.full(len(u) - 900, u[900])),
        lambda u: u * (np.abs(np.arange(len(u)) - 700) > 150),
    ],
    ids=["zero", "noise", "frozen", "dropped out"],
)
def test_one_dead_torque_sensor_is_refused_in_any_log(experiment, recorded, tmp_path, joint, dead):
    times, positions, efforts = recorded[0], recorded[1], recorded[2].copy()
    good = write_log(tmp_path / "good.csv", *recorded, kind="torque")
    efforts[:, joint] = dead(efforts[:, joint])
    bad = write_log(tmp_path / "bad.csv", times, positions, efforts, kind="torque")
    with pytest.raises(rtctl.InputError, match=rf"bad\.csv: the effort of {NAMES[joint]} hardly changes"):
        rtctl.identify_model(experiment, logs=[good, bad])


def test_a_motor_that_was_off_is_no_dead_sensor(experiment):
    plant = PLANT.replace('"0.15"', '"0.02"')
    assert force_gap(fit(experiment, *simulate(plant, motors=[1, 0]))[1], mujoco.MjModel.from_xml_string(plant)) < 0.1


def test_no_input_is_overwritten_or_counted_twice(experiment, recorded, tmp_path):
    log = write_log(tmp_path / "log.csv", *recorded)
    for out in (log, experiment, experiment.with_name("model.xml"), tmp_path):
        with pytest.raises(rtctl.InputError, match="choose another name"):
            rtctl.identify_model(experiment, logs=log, out=out)
    with pytest.raises(rtctl.InputError, match="given twice"):
        rtctl.identify_model(experiment, logs=[log, log])


@pytest.mark.real_data
@pytest.mark.skipif(not DATA.is_dir(), reason="the public recordings are absent")
def test_real_hardware_is_predicted_better_than_by_its_published_model(tmp_path):
    assert identification_checks.real(tmp_path, DATA, acrobot_hz=(10,))
    found = rtctl.identify_model(
        DATA.parent / "rigs/arm7/recorded.toml", logs=DATA / "ros/panda_exciting_trajectory.mcap"
    )
    assert all(row["fitted"] < row["model_as_given"] for row in found["force_errors"])
