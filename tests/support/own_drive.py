"""A user's own drive for file mode: the simulator's plant under a PID with a notch, of which rtctl is told nothing."""

import math
import tomllib
from pathlib import Path

import numpy as np
import tomli_w
from scipy import signal

import rtctl
from rtctl.config.experiment import load_experiment
from rtctl.planning.plan.planner import plan_experiment
from rtctl.service.rig.rig import driver_config
from rtctl_drivers.frames import Frame, command_layout, sample_layout
from rtctl_drivers.sim.simulator import Simulator
from rtctl_safety.compiled import Matrix

SETTLE_S = 0.6
INTEGRAL_CORNER, NOTCH_AT, ROLL_OFF = 0.15, 12.0, 20.0  # of the bandwidth. The integral is never cleared


class OwnDrive:
    """Its bandwidth is `stiffer` times the experiment's. Without `notch_rad_s` and `integral` it is a plain PD."""

    def __init__(
        self,
        simulated: Path,
        seed: int = 0,
        stiffer: float = 1.0,
        integral: bool = True,
        notch_rad_s: float | None = None,
    ) -> None:
        self._planned = planned = plan_experiment(simulated, load_experiment(simulated))
        self.experiment, self.logbook = simulated.with_name("file-mode.toml"), simulated.with_name("book")
        self._command, self._log = simulated.with_name("command.csv"), simulated.with_name("log.csv")
        settings = tomllib.loads(simulated.read_text())
        self.experiment.write_text(tomli_w.dumps({key: settings[key] for key in settings if key != "driver"}))
        rtctl.export_command(self.experiment, self.logbook, self._command)
        joints = len(planned.names)
        self._rig, self._sample = Simulator(driver_config(planned, seed)), Frame(sample_layout(joints, joints, 0))
        self._rig.attach(self._sample, Frame(command_layout(joints, joints)))
        self._rig.release()
        bandwidth = stiffer * (planned.experiment.feedback.bandwidth_rad_s or 0.0)
        top = np.array([math.sqrt(2) * bandwidth, bandwidth**2, integral * INTEGRAL_CORNER * bandwidth**3])
        bottom = np.array([1 / (ROLL_OFF * bandwidth), 1, 0])
        if notch := notch_rad_s:
            top, bottom = np.polymul(top, [1, 0.1 * notch, notch**2]), np.polymul(bottom, [1, notch, notch**2])
        self._filter = signal.bilinear(top, bottom, 1 / planned.cycle.step)
        self._memory = np.zeros((len(bottom) - 1, joints))
        self._inertia = planned.model.driven_inertia(planned.cycle.motion.positions)

    def play(self) -> tuple[Matrix, Matrix]:
        """The exported command, once. Returns the measured and the true errors over the motion."""
        cycle, names = self._planned.cycle, self._planned.names
        table = np.genfromtxt(self._command, delimiter=",", names=True, deletechars="", dtype=None, encoding=None)
        feedforward, reference = (
            np.column_stack([table[f"{name}.{column}"] for name in names]) for column in ("feedforward", "reference")
        )
        (measured, true, sent), sample = np.zeros((3, *reference.shape)), self._sample.sample()
        truth = self._sample.row["truth"]["positions"][0].view(np.float64)
        for row in [0] * round(SETTLE_S / cycle.step) + list(range(len(reference))):
            sample.head["time"] += cycle.step
            self._rig.read(sample)
            measured[row], true[row] = sample.readings["value"], truth
            asked, self._memory = signal.lfilter(*self._filter, reference[[row]] - measured[row], 0, self._memory)
            sent[row] = feedforward[row] + self._inertia[row] @ asked[0]
            self._rig.write(sent[row])
        header = ",".join(["time_s", *(f"{name}.{column}" for column in ("position", "command") for name in names)])
        np.savetxt(
            self._log, np.column_stack([table["time_s"], measured, sent]), "%.17g", ",", header=header, comments=""
        )
        return (reference - measured)[cycle.in_motion], (reference - true)[cycle.in_motion]

    def hand_in(self) -> None:
        rtctl.import_trial(self.experiment, self.logbook, self._log, out=self._command)
