"""The models that the data allow beside a fitted one. They travel in its MJCF, and the gate rehearses on them.

Each is stored as what it adds to the bodies' pseudo-inertias, the joints' values and the delay. So it can stand
beside any model of the rig, a later refit included.
"""

import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.parameters import Parameters, parameters_of, with_parameters
from rtctl.planning.model.regressor import TRIANGLE, inertia_of, pseudo_inertia, spread_of
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

PREFIX = "rtctl_doubt"
LIGHTEST = 0.1  # of a body's mass


def as_numerics(fitted: Model, others: list[Model]) -> dict[str, Vector]:
    """By name, as `<custom>` holds them."""
    base, numerics = parameters_of(fitted), {}
    moving = _moving(fitted)
    for number, other in enumerate(others, 1):
        values = parameters_of(other)
        heavier = (_pseudo(values, moving) - _pseudo(base, moving))[:, *TRIANGLE]
        added = np.subtract(values[3:6], base[3:6]).T
        rows = {
            "bodies": heavier,
            "joints": added,
            "delay": np.array(other.delay + other.lag - fitted.delay - fitted.lag),
        }
        for name, table in rows.items():
            for row, numbers in enumerate(np.atleast_2d(table)):
                numerics[f"{PREFIX}/{number}/{name}/{row}"] = numbers
    return numerics


def plausible_models(model: Model) -> list[Model]:
    """Those that its file holds, around `model`."""
    physics, tables = model.physics, {}  # type: ignore[var-annotated]
    for numeric in map(physics.numeric, range(physics.nnumeric)):
        if numeric.name.startswith(f"{PREFIX}/") and len(parts := numeric.name.split("/")) == 4:
            tables.setdefault(parts[1], {}).setdefault(parts[2], []).append(numeric.data)
    try:
        return [
            _changed(model, number, **{key: np.array(rows) for key, rows in one.items()})
            for number, one in tables.items()
        ]
    except (TypeError, ValueError) as error:
        raise InputError(f"the model's {PREFIX} entries no longer fit it; delete them, or identify it again") from error


def _changed(model: Model, number: str, bodies: Matrix, joints: Matrix, delay: Matrix) -> Model:
    values, moving = parameters_of(model), _moving(model)
    added = np.zeros((len(moving), 4, 4))
    added[:, *TRIANGLE] = added[:, *TRIANGLE[::-1]] = bodies.reshape(len(moving), 10)
    pseudo = _pseudo(values, moving) + added
    mass = values.mass[moving] = np.maximum(pseudo[:, 3, 3], LIGHTEST * values.mass[moving])
    centre = values.centre[moving] = pseudo[:, :3, 3] / mass[:, None]
    spreads, axes = np.linalg.eigh((pseudo - pseudo_inertia(mass, centre, np.zeros(3)))[:, :3, :3])
    values.inertia[moving] = inertia_of(axes * np.maximum(spreads, 1e-12)[:, None] @ axes.swapaxes(1, 2))
    armature, damping, friction = np.maximum(np.array(values[3:6]) + joints.T.reshape(3, len(values.damping)), 0.0)
    values = values._replace(armature=armature, damping=damping, friction=friction)
    name = f"{model.name} (resampled {number})"
    return with_parameters(model, name, values, max(0.0, model.delay + delay.item()), model.lag)


def _moving(model: Model) -> Vector:
    return np.flatnonzero((model.physics.body_mass > 0) & (model.physics.body_weldid > 0))


def _pseudo(values: Parameters, bodies: Vector) -> Matrix:
    return pseudo_inertia(values.mass[bodies], values.centre[bodies], spread_of(values.inertia[bodies]))
