from rtctl_drivers.driver import Channel, Description, DriverConfig

JOINTS = ("base", "shoulder", "elbow")
TIMEOUT = {"controller": "/forward_effort_controller", "timeout_s": 0.5, "after_timeout": "hold"}


def order(kind="position", rate_hz=125, **keys):
    """The driver's configuration for the example's arm. None removes a key."""
    measured = tuple(Channel(name, "position", "rad") for name in JOINTS)
    commanded = tuple(Channel(name, kind, "rad" if kind == "position" else "N m") for name in JOINTS)
    settings = {"kind": "ros2", "domain_id": 42, "controller": "/forward_position_controller", "discovery_s": 60}
    settings |= ({} if kind == "position" else TIMEOUT) | keys
    settings = {key: value for key, value in settings.items() if value is not None}
    return DriverConfig(settings, ".", Description(measured, commanded, rate_hz, False, "hold"), [0.0] * 3, 0.2, 0)
