"""OpenSim and SIMM tables: .mot and .sto."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.delimited import read_table
from rtctl.motion.formats.rows import check_row_count
from rtctl.motion.formats.text import read_lines
from rtctl.motion.recording import Channel, Recording
from rtctl.motion.units import UNKNOWN, UNSTATED
from rtctl_safety.errors import InputError

# The header gives only the unit of angles. The rest are SI, and OpenSim's own names tell them apart.
_UNIT_BY_NAME = {
    r"force.*_v[xyz]$|_f[xyz]$|_force$": "N",
    r"(torque|moment).*_[xyz]$|_m[xyz]$|_moment$": "N m",
    r"force.*_p[xyz]$|_t[xyz](_[lr])?(/value)?$|translation\w*(/value)?$|length$": "m",
    r"_t[xyz](_[lr])?(_u|/speed)$": "m/s",
    r"(activation|excitation)$": UNKNOWN,
}
# Beyond two turns, a joint's angle in a SIMM file cannot be in radians.
_TOO_MANY_RADIANS = 4 * np.pi
# OpenSim 4 turns only purely rotational coordinates into degrees (SimbodyEngine::scaleRotationalDofColumns). The file
# does not say which are coupled instead, but the published models name the kneecap's after the knee's, plus this.
_COUPLED = re.compile(r"([^/]+)_beta(/value|/speed|_u)?$")


def read(path: Path, options: ReadOptions) -> Recording:
    lines = read_lines(path)
    end = next((i for i, line in enumerate(lines) if line.strip(' \t,;"').lower() == "endheader"), None)
    if end is None:
        raise InputError(f"{path}: no 'endheader' line; the file is truncated, or is not an OpenSim table")
    header = "\n".join(lines[:end]).lower()
    if (kind := _field(header, "datatype")) not in (None, "double"):
        raise InputError(f"{path}: its header gives the data type {kind}; only tables of plain numbers are read")
    # OpenSim's time is in seconds, however far apart the rows are.
    table = read_table(path, lines, dataclasses.replace(options, time_unit=options.time_unit or "s"), end + 1)
    angle_unit, reason = _angle_unit(header, table)
    channels = [_with_unit(channel, _own_angle_unit(channel, table, angle_unit)) for channel in table.channels]
    return dataclasses.replace(
        table,
        channels=channels,
        unit_notes={c.name: note for c in channels if angle_unit == "deg" and (note := _unit_note(c))},
        notes=[f"unit of angles: {angle_unit}; {reason}", *_check_extent(header, table)],
    )


def _field(header: str, key: str) -> str | None:
    match = re.search(rf'^[ \t"]*{key}[ \t]*[= \t][ \t]*([^\s,;"]+)', header, re.MULTILINE)
    return match[1] if match else None


def _named_unit(name: str) -> str | None:
    return next((unit for pattern, unit in _UNIT_BY_NAME.items() if re.search(pattern, name, re.I)), None)


def _with_unit(channel: Channel, angle_unit: str) -> Channel:
    if channel.unit != UNKNOWN:
        return channel
    per_second = "/s" if channel.name.endswith(("_u", "/speed")) and angle_unit != UNSTATED else ""
    return channel._replace(unit=_named_unit(channel.name) or angle_unit + per_second)


def _own_angle_unit(channel: Channel, table: Recording, angle_unit: str) -> str:
    """OpenSim 3 wrote coupled coordinates in degrees too, so the size decides: the kneecap follows the knee."""
    if angle_unit != "deg" or not (coupled := _COUPLED.search(channel.name)):
        return angle_unit
    name = re.compile(rf"(^|/){re.escape(coupled[1] + (coupled[2] or ''))}$")
    leaders = [_size(other) for other in table.channels if name.search(other.name)]
    between = leaders[0] / np.sqrt(np.degrees(1.0)) if leaders else np.pi
    return "rad" if _size(channel) <= between else "deg"


def _size(channel: Channel) -> float:
    return float(np.nanmax(np.abs(channel.values), initial=0.0))


def _unit_note(channel: Channel) -> str | None:
    if _COUPLED.search(channel.name):
        return "is read in radians, in which OpenSim leaves a coupled coordinate" if channel.unit == "rad" else None
    if channel.unit == "deg" and 0 < _size(channel) <= np.pi:
        return (
            f"stays within {_size(channel):.2g} degrees; if OpenSim calls this coordinate coupled, "
            'it is in radians, so set its reference.unit to "rad"'
        )
    return None


def _angle_unit(header: str, table: Recording) -> tuple[str, str]:
    flag = _field(header, "indegrees")
    if flag in ("yes", "y", "true", "no", "n", "false"):
        return ("deg" if flag[0] in "yt" else "rad"), f"inDegrees={flag}"
    if prose := re.search(r"angles are in (deg|rad)", header):
        return prose[1], "the header says so in words"
    angles = (channel.values for channel in table.channels if _named_unit(channel.name) is None)
    if _field(header, "datarows") and any((np.abs(values) > _TOO_MANY_RADIANS).any() for values in angles):
        return "deg", "a SIMM header, whose format uses degrees, and values too large for radians"
    return UNSTATED, "the header does not say"


def _check_extent(header: str, table: Recording) -> list[str]:
    """Hand-edited files often miscount their rows, so a SIMM header's last time has the final word."""
    fields = (_field(header, key) for key in ("nrows", "datarows"))
    promised = [int(count) for count in fields if count and count.isdecimal()]
    found = len(table.time)
    if not promised or found in promised or table.lines is None:
        return []
    if span := re.search(r"^range\s+\S+\s+(\d+\.?\d*)", header, re.MULTILINE):
        half_step = (table.time[-1] - table.time[-2:][0]) / 2
        if table.time[-1] + half_step >= float(span[1]):
            return [f"the header counts {promised[0]} rows, and {found} cover its range of time"]
    return check_row_count(table.path, table.lines, min(promised), "nRows or datarows", spare=0 if span else 1)
