"""Seeded random rigs whose plants have what their models lack. Everything here is simulated.

    python -m tests.support.random_plants [--first SEED] [--count N]   # checks each rig, prints its first error

A model holds what a data sheet would give. The plant has other masses, and the simulator's preset for its kind of drive
with each effect scaled at random. The feedback's bandwidth is drawn below what the delay and the flex allow.
"""

import argparse
import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli_w

import rtctl
from rtctl_drivers.mechanism import CommandMode, load_mechanism
from rtctl_drivers.sim.effects import joint_sizes
from rtctl_drivers.sim.presets import PRESETS
from rtctl_safety.compiled import Matrix, Vector

Random = np.random.Generator

GRAVITY = 9.81
SAMPLE_RATE_HZ = 200
DELAY_PHASE = 0.25  # rad at the bandwidth, which leaves a phase margin of about 40 degrees
GEAR_SEPARATION = 5.0  # of a gear's ringing above the bandwidth, where the encoder is beyond the gear
MOST_SAG = 0.03  # rad, of a servo that holds its arm out level
SAGGING_SPEED = 3.0  # rad/s: a simulated servo takes up its load only when the run begins
PEAK_SPEED, PEAK_ACCELERATION = 1.875, 5.774  # of a minimum-jerk move of unit length and duration

# Each preset value is multiplied by a factor between these; of a ratio, its distance from 1 is.
_FACTORS = {
    **dict.fromkeys(("dry_friction", "viscous_friction", "load_friction", "breakaway_ratio"), (0.4, 2.0)),
    **dict.fromkeys(("stribeck_velocity", "presliding", "gear_ripple", "cogging", "backlash"), (0.4, 2.0)),
    **dict.fromkeys(("warm_friction_ratio", "warm_torque_ratio"), (0.3, 1.5)),
    "gear_stiffness": (0.7, 2.0),
}


class RandomRig(NamedTuple):
    experiment: Path
    family: str
    mode: CommandMode
    description: str


@dataclass(frozen=True)
class Design:
    """What a family draws."""

    model: str
    plant: str
    motion: Matrix  # time, then each joint
    preset: str
    description: str
    rate_hz: int
    delay_s: float
    lag_s: float
    bandwidth_rad_s: float | None  # None in position mode
    driver: dict[str, Any] = field(default_factory=dict)


def random_rig(seed: int, folder: Path) -> RandomRig:
    """Writes a rig's four files into `folder`. Consecutive seeds take the families in turn."""
    family = list(FAMILIES)[seed % len(FAMILIES)]
    random = np.random.default_rng(seed)
    design = FAMILIES[family](random)
    mode: CommandMode = "torque" if design.bandwidth_rad_s else "position"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.xml").write_text(design.model)
    (folder / "plant.xml").write_text(design.plant)
    names = load_mechanism(folder / "model.xml", mode).names
    np.savetxt(folder / "motion.csv", design.motion, "%.14f", ",", header=",".join(["time_s", *names]), comments="")
    speed = np.abs(np.diff(design.motion[:, 1:], axis=0)).max() * SAMPLE_RATE_HZ
    driver = {"kind": "sim", "plant": "plant.xml", "command_delay_s": design.delay_s, "torque_lag_s": design.lag_s}
    table: dict[str, Any] = {
        "rate_hz": design.rate_hz,
        "mode": mode,
        "model": {"file": "model.xml"},
        "reference": {"file": "motion.csv"},
        "limits": {"velocity": _rounded(3 * speed + SAGGING_SPEED * (mode == "position"))},
        "driver": driver | _effects(random, design, folder / "plant.xml", mode) | design.driver,
    }
    description = f"{design.description}, {1e3 * design.delay_s:.2g} ms delay, {1e3 * design.lag_s:.2g} ms lag"
    if design.bandwidth_rad_s:
        table["feedback"] = {"bandwidth_rad_s": design.bandwidth_rad_s}
        description += f", {design.bandwidth_rad_s:g} rad/s"
    (folder / "experiment.toml").write_text(f"# {description}\n{tomli_w.dumps(table)}")
    return RandomRig(folder / "experiment.toml", family, mode, description)


def _effects(random: Random, design: Design, path: Path, mode: CommandMode) -> dict[str, Any]:
    plant = load_mechanism(path, mode)
    pose = np.zeros(len(plant.names))
    pose[list(plant.driven)] = design.motion[0, 1:]
    sizes, keys = joint_sizes(plant, pose), dict[str, Any]()
    for name, joint in zip(plant.driven_names, plant.driven, strict=True):
        typical = PRESETS[design.preset](sizes[joint])
        for key in sorted(typical.keys() & _FACTORS.keys()):
            neutral = float(key.endswith("_ratio"))
            value = neutral + (typical[key] - neutral) * _draw(random, *_FACTORS[key])
            keys.setdefault(key, {})[name] = _rounded(value)
        keys.setdefault("torque_constant_ratio", {})[name] = _rounded(random.uniform(0.9, 1.08))
    noise = _rounded(typical["encoder_resolution"] * random.uniform(0.1, 0.5))
    return {"preset": design.preset, "position_noise": noise, "friction_variation": _draw(random, 5e-4, 5e-3), **keys}


def _geared_arm(random: Random) -> Design:
    joints, side = int(random.integers(1, 4)), str(random.choice(["link", "motor"]))
    arm = _Arm(random, joints, reach=_draw(random, 0.4, 1.0), mass=_draw(random, 2, 15), top_speed=2.0)
    rate_hz, delay, lag = int(random.choice([500, 1000])), _draw(random, 5e-4, 4e-3), _draw(random, 5e-4, 4e-3)
    ringing = math.tau * 20 * math.sqrt(_FACTORS["gear_stiffness"][0])  # the least that the preset allows
    most = min(_most_bandwidth(rate_hz, delay, lag), ringing / GEAR_SEPARATION if side == "link" else math.inf)
    motors = [f'<motor joint="{name}" ctrlrange="{-limit} {limit}"/>' for name, limit in arm.torque_limits.items()]
    driver: dict[str, Any] = {"encoder_side": side}
    if random.random() < 0.3:  # a planetary gear
        driver["backlash"] = _draw(random, 2e-4, 1.5e-3)
    description = f"{joints}-joint geared arm, {arm.payload:.2g} kg payload, {side} encoders"
    description += ", backlash" * ("backlash" in driver)
    timing = rate_hz, delay, lag, _bandwidth(random, [12, 16, 20, 30, 40], most)
    return Design(arm.model(motors), arm.plant(motors), arm.motion, "geared-arm", description, *timing, driver)


def _servo_arm(random: Random) -> Design:
    joints = int(random.integers(1, 4))
    arm = _Arm(random, joints, reach=_draw(random, 0.2, 0.5), mass=_draw(random, 0.3, 1.5), top_speed=1.2)
    frequency, damping_ratio = _draw(random, 35, 70), random.uniform(0.6, 1.0)

    def servos(error: float) -> list[str]:
        stiffness = np.maximum(arm.inertias * frequency**2, arm.weights / MOST_SAG)
        gains = np.column_stack([stiffness, 2 * damping_ratio * np.sqrt(stiffness * arm.inertias)])
        gains *= 1 + random.uniform(-error, error, gains.shape)
        return [
            f'<position joint="{name}" kp="{kp:.4g}" kv="{kv:.4g}" forcerange="{-limit} {limit}"/>'
            for (name, limit), (kp, kv) in zip(arm.torque_limits.items(), gains, strict=True)
        ]

    description = f"{joints}-joint servo arm, {arm.payload:.2g} kg payload, servos of {frequency:.0f} rad/s or more"
    timing = int(random.choice([100, 200, 250])), _draw(random, 2e-3, 1.5e-2), _draw(random, 1e-3, 8e-3), None
    return Design(arm.model(servos(0)), arm.plant(servos(0.2)), arm.motion, "hobby-servo", description, *timing)


def _ball_screw(random: Random) -> Design:
    mass, rotor_share, load = _draw(random, 10, 150), random.uniform(0.3, 1.5), random.uniform(-0.1, 0.3)
    force = _rounded(mass * (1 + rotor_share) * _draw(random, 4, 12))
    side = str(random.choice(["link", "motor"]))

    def xml(carried: float) -> str:
        body = _carriage("x", "1 0 0", carried, f'armature="{mass * rotor_share:.5g}"') + "</body>"
        return _mjcf(body, [f'<motor joint="x" ctrlrange="{-force} {force}"/>'], 5e-4)

    motion = _motion(
        random, np.zeros(1), np.full(1, _draw(random, 0.02, 0.2)), 0.4, 0.3 * force / mass / (1 + rotor_share)
    )
    delay, lag = _draw(random, 2e-4, 2e-3), _draw(random, 2e-4, 1.5e-3)
    timing = 1000, delay, lag, _bandwidth(random, [40, 60, 80, 100, 140], _most_bandwidth(1000, delay, lag))
    description = f"ball screw, {mass * (1 + load):.0f} kg taken for {mass:.0f}, {side} encoder"
    return Design(xml(mass), xml(mass * (1 + load)), motion, "ball-screw", description, *timing, {"encoder_side": side})


def _stage(random: Random) -> Design:
    """The motor and the scale are on the carriage, and a part of the load rides on a spring."""
    names = ["x", "y"][: random.integers(1, 3)]
    masses = _draw(random, 3, 30) * np.array([1, random.uniform(0.3, 0.7)])[: len(names)]
    forces = [_rounded(mass * _draw(random, 10, 25)) for mass in np.cumsum(masses[::-1])[::-1]]
    motors = [f'<motor joint="{n}" ctrlrange="{-force} {force}"/>' for n, force in zip(names, forces, strict=True)]
    rate_hz, delay, lag = int(random.choice([1000, 2000])), _draw(random, 1e-4, 1e-3), _draw(random, 1e-4, 8e-4)
    bandwidth = _bandwidth(random, [30, 40, 60, 80, 120], _most_bandwidth(rate_hz, delay, lag))
    model = plant = ""
    modes_hz = [_draw(random, 25, 90) for _ in names]
    for name, axis, mass, mode_hz in zip(names, ("1 0 0", "0 1 0"), masses, modes_hz, strict=False):
        true_mass, cable = mass * random.uniform(0.9, 1.15), mass * _draw(random, 0.1, 2)
        sprung, frequency = true_mass * random.uniform(0.1, 0.35), math.tau * mode_hz
        fed = _damping_taken(frequency, sprung / true_mass, bandwidth, _lateness(rate_hz, delay, lag))
        damping = 2 * max(_draw(random, 0.01, 0.06), 2 * fed) * sprung * frequency
        spring = f'stiffness="{sprung * frequency**2:.5g}" damping="{damping:.5g}"'
        model += _carriage(name, axis, mass)
        plant += _carriage(name, axis, true_mass - sprung, f'stiffness="{cable:.4g}"')
        plant += _carriage(f"{name}_mode", axis, sprung, spring) + "</body>"
    motion = _motion(random, np.zeros(len(names)), np.full(len(names), _draw(random, 0.02, 0.15)), 0.6, 3.0)
    timing = rate_hz, delay, lag, bandwidth
    ringing = " and ".join(f"{mode_hz:.0f}" for mode_hz in modes_hz)
    files = (_mjcf(bodies + "</body>" * len(names), motors, 5e-4) for bodies in (model, plant))
    return Design(next(files), next(files), motion, "linear-motor", f"{len(names)}-axis stage, {ringing} Hz", *timing)


FAMILIES: dict[str, Callable[[Random], Design]] = {
    "geared-arm": _geared_arm,
    "ball-screw": _ball_screw,
    "stage": _stage,
    "servo-arm": _servo_arm,
}


class _Arm:
    """A planar arm under gravity that lies level at zero, with motors sized to hold it out and swing it."""

    def __init__(self, random: Random, joints: int, reach: float, mass: float, top_speed: float) -> None:
        self._names = ["shoulder", "elbow", "wrist"][:joints]
        taper = random.uniform(0.55, 0.9) ** np.arange(joints)
        self._lengths, self._masses = reach * taper / taper.sum(), mass * taper**2 / (taper**2).sum()
        self._true_masses = self._masses * random.uniform(0.92, 1.08, joints)
        self.payload = float(self._masses[-1] * random.uniform(0.05, 0.25))
        ends = np.cumsum(self._lengths)
        levers = np.triu((ends - self._lengths / 2) - (ends - self._lengths)[:, None])  # by joint and link
        carries = levers > 0
        links = (levers * self._masses) @ levers.T + (carries * self._masses * self._lengths**2 / 12) @ carries.T
        self._armatures = np.diag(links) * random.uniform(0.3, 1.2, joints)
        self.inertias = np.diag(links) + self._armatures
        acceleration = 4 * top_speed
        self.weights = GRAVITY * levers @ self._masses
        needed = self.weights + acceleration * (links.sum(axis=1) + self._armatures)
        self.torque_limits = {n: _rounded(t * random.uniform(2, 3)) for n, t in zip(self._names, needed, strict=True)}
        start, travel = random.uniform(-0.8, 0.8, joints), random.uniform(0.4, 1.0, joints)
        self.motion = _motion(random, start, travel, top_speed, acceleration)

    def model(self, actuators: list[str]) -> str:
        return self._xml(self._masses, "", actuators)

    def plant(self, actuators: list[str]) -> str:
        payload = f'<geom name="payload" size="0.02" pos="{self._lengths[-1]:.4f} 0 0" mass="{self.payload:.5g}"/>'
        return self._xml(self._true_masses, payload, actuators)

    def _xml(self, masses: Vector, payload: str, actuators: list[str]) -> str:
        bodies, offset = "", 0.0
        for name, length, mass, armature in zip(self._names, self._lengths, masses, self._armatures, strict=True):
            bodies += f'<body name="{name}" pos="{offset:.4f} 0 0">\n'
            bodies += f'<joint name="{name}" axis="0 1 0" range="-2.8 2.8" armature="{armature:.5g}"/>\n'
            bodies += f'<geom type="cylinder" size="0.015" fromto="0 0 0 {length:.4f} 0 0" mass="{mass:.5g}"/>\n'
            offset = length
        tool = f'<site name="tool" pos="{offset:.4f} 0 0"/>{payload}'
        return _mjcf(bodies + tool + "</body>" * len(self._names), actuators, 1e-3)


def _carriage(name: str, axis: str, mass: float, more: str = "") -> str:
    """The body is left open, for what it carries."""
    joint = f'<joint name="{name}" type="slide" axis="{axis}" range="-0.5 0.5" {more}/>'
    return f'<body name="{name}">{joint}<geom type="box" size="0.05 0.05 0.02" mass="{mass:.5g}"/>\n'


def _mjcf(bodies: str, actuators: list[str], step: float) -> str:
    return f"""<mujoco>
<compiler angle="radian"/><option timestep="{step}" integrator="implicitfast"/>
<default><geom contype="0" conaffinity="0"/></default>
<worldbody>
{bodies}
</worldbody>
<actuator>{"".join(actuators)}</actuator>
</mujoco>
"""


def _motion(random: Random, start: Vector, travel: Vector, top_speed: float, top_acceleration: float) -> Matrix:
    """Each joint goes out and back by minimum-jerk moves, with its own timing and perhaps a dwell between them."""
    samples = int(random.integers(10, 21)) * SAMPLE_RATE_HZ // 10
    time = np.arange(samples + 1) / SAMPLE_RATE_HZ
    columns = [time]
    for first, wanted in zip(start, travel, strict=True):
        moving = time[-1] * random.choice([1.0, 0.85])
        out = moving * random.uniform(0.4, 0.6)
        quickest = min(out, moving - out)
        length = min(wanted, top_speed * quickest / PEAK_SPEED, top_acceleration * quickest**2 / PEAK_ACCELERATION)
        shape = _minimum_jerk(time / out) - _minimum_jerk(1 - (time[-1] - time) / (moving - out))
        columns.append(first + random.choice([-1, 1]) * length * shape)
    return np.column_stack(columns)


def _minimum_jerk(progress: Vector) -> Vector:
    s = np.clip(progress, 0, 1)
    return s**3 * (10 - 15 * s + 6 * s**2)


def _lateness(rate_hz: int, delay: float, lag: float) -> float:
    return delay + lag + 1.5 / rate_hz  # sampling, holding and differencing add 1.5 ticks


def _most_bandwidth(rate_hz: int, delay: float, lag: float) -> float:
    return DELAY_PHASE / _lateness(rate_hz, delay, lag)


def _damping_taken(frequency: float, sprung_share: float, bandwidth: float, lateness: float) -> float:
    """The damping ratio that late feedback takes from a collocated mode, which rings at `frequency` when clamped."""
    s = 1j * frequency / math.sqrt(1 - sprung_share)
    damper = (math.sqrt(2) * bandwidth / (1 + 0.05 / bandwidth * s) + bandwidth**2 / s) * np.exp(-s * lateness)
    return float(-damper.real * sprung_share / (2 * frequency))


def _bandwidth(random: Random, choices: list[int], most: float) -> float:
    return float(random.choice([choice for choice in choices if choice <= most] or [math.floor(most)]))


def _draw(random: Random, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return _rounded(math.exp(random.uniform(math.log(low), math.log(high))))


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=20)
    arguments = parser.parse_args()
    for seed in range(arguments.first, arguments.first + arguments.count):
        with tempfile.TemporaryDirectory() as folder:
            rig = random_rig(seed, Path(folder))
            rtctl.check(rig.experiment)
            with rtctl.Session(rig.experiment, Path(folder, "book"), in_process=True, seed=seed) as session:
                session.arm()
                error = session.run_trial().metrics["true_rms_error"]
        print(f"{seed:4} {1e6 * error:9.1f} {'µrad' if 'arm' in rig.family else 'µm  '} {rig.description}")


if __name__ == "__main__":
    main()
