"""Checks that each servo is the one that was stated, and fit to be run, before anything is written to it."""

from rtctl_drivers.devices.bus_joints import OPENING_PATIENCE_S, require_time_for
from rtctl_drivers.devices.dynamixel import table
from rtctl_drivers.devices.dynamixel.line import Line
from rtctl_drivers.devices.dynamixel.settings import DynamixelSettings, ServoSettings
from rtctl_drivers.driver import Description
from rtctl_safety.errors import InputError, about

MODES = {"torque": table.CURRENT_MODE, "position": table.EXTENDED_POSITION_MODE}
MODE_READS = 3  # a servo may be deaf while it writes its EEPROM


def prepare(line: Line, settings: DynamixelSettings, wanted: Description) -> dict[str, int]:
    """Put each driven servo into its mode. Returns every servo's current limit, in counts."""
    setups, modes = {}, {channel.name: MODES[channel.kind] for channel in wanted.commanded}
    for name, joint in settings.joints.items():
        with about(f"driver.joints.{name}"):
            setups[name] = _read_setup(line, joint.id)
    _require_no_pairs(line, settings, setups)  # first, as the advice below would set a pair against each other
    for name, joint in settings.joints.items():
        with about(f"driver.joints.{name}"):
            _require_fit(joint, setups[name], modes.get(name))
    delays = table.RETURN_DELAY_UNIT_S * sum(table.RETURN_DELAY.decode(setup, 0) for setup in setups.values())
    require_time_for(settings.busy_time() + delays, wanted.rate_hz, "set each servo's Return Delay Time to 0")
    most = {name: table.CURRENT_LIMIT.decode(setup, 0) for name, setup in setups.items()}
    for channel in wanted.commanded:
        largest = most[channel.name] * settings.joints[channel.name].torque_per_count
        if channel.kind == "torque" and max(channel.upper, -channel.lower) > largest:
            raise InputError(
                f"the Current Limit of the servo of {channel.name} allows {largest:.3g} N m; "
                "set limits.torque below that"
            )
    for name, mode in modes.items():
        if table.OPERATING_MODE.decode(setups[name], 0) != mode:
            with about(f"driver.joints.{name}"):
                _set_mode(line, settings.joints[name].id, mode)
    return most


def _read_setup(line: Line, servo: int) -> bytes:
    if not (replies := line.read(table.SETUP, [servo], OPENING_PATIENCE_S)):
        raise InputError(
            f"servo {servo} does not answer; check its power, wiring, id and baud rate, "
            "and that it uses Protocol 2.0 with a Status Return Level above 0"
        )
    return replies[servo].data


def _require_no_pairs(line: Line, settings: DynamixelSettings, setups: dict[str, bytes]) -> None:
    """A servo also obeys what is sent to its Secondary ID, without answering, so every servo on the line is asked."""
    names = {joint.id: name for name, joint in settings.joints.items()}
    servos = line.find_servos() | names.keys()
    for servo in sorted(servos):
        setup = setups[names[servo]] if servo in names else _read_setup(line, servo)
        leader = table.SECONDARY_ID.decode(setup, table.SETUP.address)
        if leader in servos - {servo} and (name := names.get(leader, names.get(servo))):
            raise InputError(
                f"driver.joints.{name}: servos {leader} and {servo} are paired by Secondary ID, and rtctl drives only "
                "one servo for each joint. Do not change the Drive Mode or Homing Offset of either while they are "
                f"paired, or they will push against each other. If servo {leader} can carry the joint alone, set the "
                f"Secondary ID of servo {servo} to 255, leave its torque off, and name only servo {leader}"
            )


def _require_fit(joint: ServoSettings, setup: bytes, mode: int | None) -> None:
    def value(item: table.Item) -> int:
        return item.decode(setup, table.SETUP.address)

    models, number = table.known_models(), value(table.MODEL_NUMBER)
    if number != models[joint.model]:
        found = next((name for name in models if models[name] == number), f"number {number}")
        raise InputError(f"servo {joint.id} is model {found}, not {joint.model}")
    status = value(table.HARDWARE_ERROR)
    complaints = (
        (status, f"has a hardware error ({table.name_errors(status)}); remove the cause and switch it off and on"),
        (value(table.FIRMWARE_VERSION) < table.FIRST_FIRMWARE_WITH_WATCHDOG, "has no bus watchdog; update it"),
        # Reverse mode may turn only the position round, and another bit lets a goal switch the torque on.
        (value(table.DRIVE_MODE) & ~table.TIME_BASED_PROFILE, "needs a Drive Mode of 0; use `direction` instead"),
        # With an offset, some firmware runs away when its bus watchdog trips.
        (value(table.HOMING_OFFSET), "needs a Homing Offset of 0; use `zero` instead"),
        (not value(table.SHUTDOWN) & table.OVERHEATING, "would not shut down on overheating; restore its Shutdown"),
        (
            value(table.TORQUE_ENABLE) and value(table.OPERATING_MODE) != mode,
            "is powered in another mode; support the rig, and switch it off and on",
        ),
    )
    for applies, complaint in complaints:
        if applies:
            raise InputError(f"servo {joint.id} {complaint}")


def _set_mode(line: Line, servo: int, mode: int) -> None:
    line.write(table.OPERATING_MODE, {servo: mode})
    for _ in range(MODE_READS):
        replies = line.read(table.OPERATING_MODE, [servo], OPENING_PATIENCE_S)
        if replies and replies[servo].data[0] == mode:
            return
    raise InputError(f"servo {servo} did not take Operating Mode {mode}")
