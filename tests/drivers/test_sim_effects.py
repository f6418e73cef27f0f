"""Each effect of the simulator's joints, against a closed form or an independent integration."""

import math

import mujoco
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import rtctl
from rtctl_drivers.mechanism import load_mechanism
from rtctl_drivers.sim import physics
from rtctl_drivers.sim.effects import joint_effects
from rtctl_drivers.sim.presets import PRESETS
from rtctl_drivers.sim.settings import JointEffects
from rtctl_native.pinning import pin
from tests.rigs import arm, write_experiment

LINK, ROTOR = 2.0, 0.5
MOTOR = '<motor joint="{}" ctrlrange="-100 100"/>'
SERVO = '<position joint="{}" kp="400" kv="30" forcerange="-20 20"/>'
both_kinds = pytest.mark.parametrize("kind", ["hinge", "slide"])


def axis(kind="slide", link=LINK, rotor=ROTOR, actuator=MOTOR, more="", step=1e-4):
    """One joint that gravity does not load."""
    return f"""<mujoco><option timestep="{step}" gravity="0 0 0"/><worldbody><body>
    <joint name="x" type="{kind}" armature="{rotor}" {more}/>
    <inertial pos="0 0 0" mass="{link}" diaginertia="{link} {link} {link}"/>
    </body></worldbody><actuator>{actuator.format("x")}</actuator></mujoco>"""


class Bench:
    def __init__(self, folder, xml, keys):
        (folder / "bench.xml").write_text(xml)
        plant = load_mechanism(folder / "bench.xml", "position" if "<position" in xml else "torque")
        self.model, self.data = plant.model, mujoco.MjData(plant.model)
        self.effects = joint_effects(JointEffects(**keys), plant, plant.names, self.data.qpos)
        self.body = physics.new_body(plant, self.model, self.data, self.model.opt.timestep, 0.0, 0.0, self.effects)
        self.trains, self._pinned = self.body.drivetrains.rows, pin(self.body)
        physics.set_brake(self._pinned, True)

    def hold(self, command, seconds):
        """The first joint's position and speed afterwards."""
        head = self.body.head
        self.body.motors["command"], last = command, head.steps + round(seconds / head.step)
        while head.steps < last:
            assert physics.advance(self._pinned, last * head.step)
        return self.data.qpos[0], self.data.qvel[0]

    def trace(self, command, samples, every):
        return np.array([self.hold(command, every) for _ in range(samples)]).T


@pytest.fixture
def bench(tmp_path):
    return lambda xml=None, **keys: Bench(tmp_path, xml or axis(), keys)


@both_kinds
def test_a_wrong_torque_constant_scales_the_acceleration(bench, kind):
    assert bench(axis(kind), torque_constant_ratio=0.8).hold(5, 1)[1] == pytest.approx(0.8 * 5 / (LINK + ROTOR))


@both_kinds
@pytest.mark.parametrize("gear", [0.0, 1e5, 1e12])
def test_a_joint_sticks_until_breakaway_then_slides_on_less_and_stops_dead(bench, kind, gear):
    keys = {"dry_friction": 1.5, "viscous_friction": 6.0, "breakaway_ratio": 1.5, "gear_stiffness": gear}
    rig = bench(axis(kind, more='frictionloss="0.5" damping="4"'), stribeck_velocity=0.01, **keys)
    assert rig.hold(2.9, 2) == pytest.approx((0, 0), abs=1e-7)
    assert rig.hold(3.1, 4)[1] == pytest.approx((3.1 - 2) / 10, rel=1e-4)
    assert rig.hold(0, 3)[0] == pytest.approx(rig.hold(0, 1)[0], abs=1e-9)


def test_steady_sliding_follows_stribecks_curve(bench):
    rig = bench(dry_friction=2.0, viscous_friction=40.0, breakaway_ratio=1.5, stribeck_velocity=0.05)
    for speed in (0.1, 0.06, 0.04):
        assert rig.hold(2 + math.exp(-((speed / 0.05) ** 2)) + 40 * speed, 3)[1] == pytest.approx(speed, rel=1e-4)


@pytest.mark.parametrize("gear", [0.0, 1e5])
@pytest.mark.parametrize("direction", [1, -1])
def test_load_friction_takes_its_share_lifting_and_lowering(bench, gear, direction):
    rig = bench(load_friction=0.2, viscous_friction=20.0, gear_stiffness=gear)
    rig.data.qfrc_applied[0] = -10
    assert rig.hold(10 + direction * 5, 3)[1] == pytest.approx(direction * (5 - 0.2 * 10) / 20, rel=1e-4)


def test_presliding_is_a_spring_that_gives_back_its_travel(bench):
    rig = bench(dry_friction=4.0, presliding=1e-4)
    assert rig.hold(1, 1)[0] == pytest.approx(1e-4 / 4, rel=1e-4)
    assert rig.hold(0, 1)[0] == pytest.approx(0, abs=1e-9)


@both_kinds
def test_gear_flex_ripple_and_cogging_follow_their_equations_of_motion(bench, kind):
    stiffness, ripple, wavenumber, rotor = 2000.0, 2e-3, math.tau / 0.1, 0.99 * ROTOR
    link = LINK + ROTOR - rotor
    damping = 2 * 0.05 * math.sqrt(stiffness * link)

    def rates(_, state):
        motor, output, motor_speed, speed = state
        ratio = 1 + ripple * wavenumber * math.cos(wavenumber * motor)
        twist = motor + ripple * math.sin(wavenumber * motor) - output
        torque = stiffness * twist + damping * (ratio * motor_speed - speed)
        cogging = -1.5 * math.sin(math.tau * motor / 0.07)
        return motor_speed, speed, (4 + cogging - ratio * torque) / rotor, torque / link

    expected = solve_ivp(rates, (0, 0.6), [0] * 4, t_eval=np.linspace(0.01, 0.6, 60), rtol=1e-9, atol=1e-12).y[3]
    gear = {"gear_stiffness": stiffness, "gear_damping_ratio": 0.05, "gear_ripple": ripple, "gear_ripple_period": 0.1}
    speeds = bench(axis(kind), cogging=1.5, cogging_period=0.07, **gear).trace(4, 60, 0.01)[1]
    assert speeds == pytest.approx(expected, abs=2e-3)
    assert np.abs(expected - 4 / (LINK + ROTOR) * np.linspace(0.01, 0.6, 60)).max() > 0.05


@both_kinds
def test_the_motor_crosses_the_backlash_alone_and_then_takes_the_link_along(bench, kind):
    rig = bench(axis(kind), backlash=0.02)
    crossing_s = math.sqrt(2 * 0.01 * 0.99 * ROTOR / 1)
    assert rig.hold(1, crossing_s - 1e-3) == pytest.approx((0, 0), abs=1e-12)
    assert rig.hold(1, 0.5 - crossing_s + 1e-3)[1] == pytest.approx(0.5 / (LINK + ROTOR), rel=1e-3)
    assert rig.trains["position"][0] - rig.data.qpos[0] == pytest.approx(0.01, rel=1e-4)
    rig.hold(-1, 0.5)
    assert rig.trains["position"][0] - rig.data.qpos[0] == pytest.approx(-0.01, rel=1e-4)


def test_a_joint_warms_while_it_is_powered_and_cools_while_it_is_not(bench):
    rig = bench(axis(step=1e-3), viscous_friction=500.0, warm_friction_ratio=0.5, warm_torque_ratio=0.8, warmup_s=5.0)
    for released, warmth in ((True, 1 - 1 / math.e), (False, (1 - 1 / math.e) / math.e)):
        physics.set_brake(rig.body, released)
        assert rig.hold(50, 5)[1] == pytest.approx(0.1 * (1 - 0.2 * warmth) / (1 - 0.5 * warmth), rel=1e-3)


@pytest.mark.parametrize("more", ["", 'timeconst="0.05"'])
def test_a_servo_with_no_real_effect_moves_as_mujocos_own(bench, more):
    xml = axis(actuator=SERVO.replace("kp", f"{more} kp"))
    ideal, taken_over = bench(xml), bench(xml, cogging=1e-12)
    assert (len(ideal.trains), len(taken_over.trains)) == (0, 1)
    assert taken_over.trace(0.3, 50, 0.02)[0] == pytest.approx(ideal.trace(0.3, 50, 0.02)[0], abs=3e-4)


@pytest.mark.parametrize(("side", "sag"), [("link", 4 / 400), ("motor", 4 / 400 + 4 / 5000 + 0.003)])
def test_a_servo_closes_its_loop_on_its_own_encoder(bench, side, sag):
    rig = bench(axis(actuator=SERVO), gear_stiffness=5000.0, backlash=0.006, encoder_side=side)
    rig.data.qfrc_applied[0] = -4
    assert rig.hold(0, 5)[0] == pytest.approx(-sag, rel=1e-3)


def test_coupled_links_behind_stiff_gears_move_as_rigid_ones(bench):
    xml = arm(2).replace("<worldbody>", '<option timestep="1e-4"/><worldbody>')
    rigid, geared = (bench(xml, **keys).trace([1.0, -0.3], 40, 0.02) for keys in ({}, {"gear_stiffness": 1e9}))
    assert geared == pytest.approx(rigid, abs=1e-3)


@pytest.mark.parametrize("seed", range(40))
def test_an_unpowered_chain_gains_no_energy_whatever_its_sizes(bench, seed):
    random = np.random.default_rng(seed)

    def size(low, high):
        return float(10 ** random.uniform(low, high))

    def maybe(low, high):
        return size(low, high) * int(random.random() < 0.7)

    mass = size(-2, 3)
    links = "".join(
        f"""<body pos="0.3 0 0"><geom size="0.03" pos="0.2 0 0" mass="{mass * size(-2, 0)}" contype="0"/>
        <joint name="{name}" type="{random.choice(["hinge", "slide"])}" axis="0 1 {random.normal()}"
        armature="{mass * maybe(-4, 0)}"/>"""
        for name in "abc"
    )
    option = f'<option timestep="{random.choice([2e-4, 1e-3, 2e-3])}" gravity="0 0 0"/>'
    keys = {"dry_friction": mass * maybe(-3, 1), "load_friction": maybe(-2, -0.4), "presliding": maybe(-8, -3)}
    keys |= {"gear_stiffness": mass * maybe(1, 10), "backlash": maybe(-6, -2), "breakaway_ratio": size(0, 0.4)}
    rig = bench(f"<mujoco>{option}<worldbody>{links}{'</body>' * 3}</worldbody></mujoco>", **keys)
    rig.data.qvel[:] = rig.trains["speed"] = random.uniform(-1, 1, 3)

    def kinetic_energy():
        rig.model.dof_armature[:], rig.model.dof_M0[:] = rig.trains["armature"], rig.trains["fixed_inertia"]
        mujoco.mj_forward(rig.model, rig.data)
        mujoco.mj_energyVel(rig.model, rig.data)
        return rig.data.energy[1] + rig.trains["rotor_inertia"] @ rig.trains["speed"] ** 2 / 2

    first = kinetic_energy()
    for _ in range(50):
        rig.hold(0, 0.02)
        assert kinetic_energy() < 1.02 * first  # MuJoCo's own step gains a little on a free chain


@both_kinds
@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_acts_alike_on_a_joint_a_million_times_as_large(bench, preset, kind):
    def path(scale):
        motor = f'<motor joint="{{}}" ctrlrange="{-20 * scale} {20 * scale}"/>'
        return bench(axis(kind, LINK * scale, ROTOR * scale, motor, step=1e-3), preset=preset).hold(5 * scale, 0.3)[0]

    assert path(1e-3) == pytest.approx(path(1e3), rel=1e-6)
    assert 0.4 < path(1) / (5 / (LINK + ROTOR) * 0.3**2 / 2) < 0.97


@pytest.mark.parametrize("preset", ["geared-arm", "hobby-servo"])
@pytest.mark.parametrize("frequency", [30, 300])
def test_a_presets_gear_leaves_a_servo_stable_however_stiff_that_is(bench, preset, frequency):
    inertia = LINK + ROTOR
    servo = f'<position joint="{{}}" kp="{inertia * frequency**2}" kv="{inertia * frequency}"/>'
    linear = dict.fromkeys(("dry_friction", "load_friction", "backlash", "encoder_resolution"), 0.0)
    rig = bench(axis("hinge", actuator=servo), preset=preset, **linear)
    assert rig.hold(0.01, 4) == pytest.approx((0.01, 0), abs=1e-6)


def test_a_key_overrides_its_preset_on_the_joints_that_it_names(bench):
    shoulder, elbow = bench(arm(2), preset="hobby-servo", backlash={"elbow": 0.0}).effects
    assert shoulder["backlash"] > 0 == elbow["backlash"] and elbow["dry_friction"] > 0


@pytest.mark.parametrize(("side", "twist"), [("link", 0), ("motor", 9.81 * 1.2 * 0.15 * math.sin(0.3) / 100)])
def test_an_encoder_reports_whole_counts_of_its_own_side(tmp_path, side, twist):
    keys = {"driver.encoder_side": side, "driver.encoder_resolution": 1e-4, "driver.gear_stiffness": 100}
    rtctl.run(write_experiment(tmp_path, keys), tmp_path / "book", 1, in_process=True)
    rtctl.export(tmp_path / "book", 0, tmp_path / "trial.csv")
    log = np.genfromtxt(tmp_path / "trial.csv", delimiter=",", names=True)
    counts = log["shoulderposition"] / 1e-4
    assert counts == pytest.approx(counts.round(), abs=1e-6)
    assert (log["shoulderposition"] - log["shouldertrue_position"])[0] == pytest.approx(twist, rel=0.15, abs=6e-5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"driver.preset": "geared"}, "driver.preset should be 'geared-arm'"),
        ({"driver.backlash": {"knee": 0.01}}, "driver.backlash.knee is not one of"),
        ({"driver.backlash": -0.01}, "driver.backlash should be greater"),
        ({"driver.gear_ripple": 0.1}, "driver.gear_ripple of shoulder may be at most 0.0025"),
    ],
)
def test_a_bad_key_is_refused_by_name(tmp_path, keys, message):
    with pytest.raises(rtctl.InputError, match=message):
        rtctl.check(write_experiment(tmp_path, keys))
