"""The commands that get a user from what they have to an experiment that fits."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import rtctl
from rtctl.cli.output import print_json
from rtctl.cli.reading import AS_IT_SAYS, Reading
from rtctl_safety.errors import InputError

Numbers = Annotated[list[float] | None, Parameter(consume_multiple=True)]


def init(
    model: Path,
    motion: Path,
    *,
    out: Path = Path("experiment.toml"),
    mode: Literal["torque", "position"] | None = None,
    reading: Reading = AS_IT_SAYS,
) -> None:
    """Write a commented experiment for a model and a motion.

    Parameters
    ----------
    mode
        What the robot is commanded. By default, position if the model has only position servos, and else torque.
    """
    unsettled = rtctl.init(model, motion, out, mode, **vars(reading))
    print(f"Wrote {out}. " + "".join(f"Set {what}. " for what in unsettled) + f"Next: rtctl check {out}")


def ik(
    experiment: Path,
    file: Path,
    *,
    site: list[str],
    out: Path,
    axes: Annotated[str, Parameter(allow_leading_hyphen=True)] = "x,y,z",
    scale: float = 1.0,
    offset: Numbers = None,
    posture: Numbers = None,
    tolerance_mm: float = 1.0,
    unit: Literal["m", "cm", "mm", "um"] | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    speed: float | None = None,
    lowpass_hz: float | None = None,
    max_gap_s: float | None = None,
    reading: Reading = AS_IT_SAYS,
    json: bool = False,
) -> int:
    """Turn markers or a tool path into a joint reference. From --unit on, the options are keys of [reference].

    Parameters
    ----------
    experiment
        It gives the model and the limits.
    site
        SITE=MARKER, or SITE alone to follow the columns x, y and z. Repeat it for more sites. A body serves as a site.
    axes
        Which of the file's axes is the model's x, y and z. For a recording with y up: x,-z,y.
    offset
        Three numbers in metres, added last. By default the path begins where the site is in the posture.
    posture
        A position for each joint, preferred where the path leaves a choice. By default, the middle of each range.
    """
    sites = {name: marker or None for name, _, marker in (pair.partition("=") for pair in site)}
    if len(sites) < len(site):
        raise InputError("--site names the same site twice, and a site can follow only one path")
    found = rtctl.follow(
        experiment,
        file,
        sites,
        out,
        axes=axes,
        scale=scale,
        offset=offset,
        posture=posture,
        tolerance_mm=tolerance_mm,
        unit=unit,
        start_s=start_s,
        end_s=end_s,
        speed=speed,
        lowpass_hz=lowpass_hz,
        max_gap_s=max_gap_s,
        **vars(reading),
    )
    if json:
        print_json(found)
        return int(bool(found["out_of_reach"]))
    print(f"{found['controllable_dof']} of the {found['required_dof']} required degrees of freedom are controllable")
    shift = " ".join(f"{value:.4g}" for value in found["offset_m"])
    print(f"offset {shift} m; smoothed by up to {found['smoothed_by_mm']:.3g} mm")
    print(f"residual {found['rms_residual_mm']:.3g} mm RMS, {found['worst_residual_mm']:.3g} mm at worst")
    for stretch in found["out_of_reach"]:
        print("{site} is out of reach, or too fast, from {start_s:.3f} to {end_s:.3f} s".format(**stretch))
    print("Nothing was written." if found["out_of_reach"] else f"Wrote {out}.")
    return int(bool(found["out_of_reach"]))


def optimise(
    experiment: Path,
    *,
    out: Path,
    start: Numbers = None,
    goal: Numbers = None,
    duration_s: float | None = None,
    torque_share: float = 0.8,
    max_iterations: int = 500,
    json: bool = False,
) -> int:
    """Find a motion that fits the limits: near the experiment's reference, or from a start to a goal.

    Parameters
    ----------
    start
        A position for each joint.
    duration_s
        By default, the reference's own.
    torque_share
        How much of the torque limits the motion may use. The rest is for feedback and learning.
    """
    found = rtctl.optimise(
        experiment,
        out,
        start=start,
        goal=goal,
        duration_s=duration_s,
        torque_share=torque_share,
        max_iterations=max_iterations,
    )
    if json:
        print_json(found)
    else:
        print(f"stopped after {found['iterations']} iterations: {found['stopped']}")
        for name, distance in (found["moved_by"] or {}).items():
            print(f"  {name} departs from the reference by up to {distance:.3g}")
        print(f"It does not fit: {found['unfit']}. Nothing was written." if found["unfit"] else f"Wrote {out}.")
    return int(found["stopped"] != "converged" or found["unfit"] is not None)


COMMANDS = (init, ik, optimise)
