"""The models that the data allow beside a fitted one. They travel in its MJCF, and the gate rehearses on them.

Each is stored as a change: a factor L for each body's pseudo-inertia J, which becomes L J L', and what is added to
the joints' values and to the delay. So it is physically valid beside any model of the rig, a later refit included.
"""

import numpy as np

from rtctl.model.dynamics import Model
from rtctl.model.parameters import Parameters, parameters_of, with_parameters
from rtctl.model.regressor import TRIANGLE, inertia_of, pseudo_inertia, spread_of
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

PREFIX = "rtctl_doubt"


def as_numerics(fitted: Model, others: list[Model]) -> dict[str, Vector]:
    """By name, as `<custom>` holds them."""
    base, numerics = parameters_of(fitted), {}
    moving = _moving(fitted)
    for number, other in enumerate(others, 1):
        values = parameters_of(other)
        roots = [np.linalg.cholesky(_pseudo(one, moving)) for one in (values, base)]
        factors = (roots[0] @ np.linalg.inv(roots[1])).swapaxes(1, 2)[:, *TRIANGLE]
        added = np.subtract(values[3:6], base[3:6]).T
        rows = {
            "bodies": factors,
            "joints": added,
            "delay": np.array(other.delay + other.lag - fitted.delay - fitted.lag),
        }
        for name, table in rows.items():
            for row, numbers in enumerate(np.atleast_2d(table)):
                numerics[f"{PREFIX}/{number}/{name}/{row}"] = numbers
    return numerics


def doubted_models(model: Model) -> list[Model]:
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
    upper = np.zeros((len(moving), 4, 4))
    upper[:, *TRIANGLE] = bodies.reshape(len(moving), 10)
    pseudo = upper.swapaxes(1, 2) @ _pseudo(values, moving) @ upper
    mass = values.mass[moving] = pseudo[:, 3, 3]
    centre = values.centre[moving] = pseudo[:, :3, 3] / mass[:, None]
    values.inertia[moving] = inertia_of((pseudo - pseudo_inertia(mass, centre, np.zeros(3)))[:, :3, :3])
    armature, damping, friction = np.maximum(np.array(values[3:6]) + joints.T.reshape(3, len(values.damping)), 0.0)
    values = values._replace(armature=armature, damping=damping, friction=friction)
    name = f"{model.name} with doubt {number}"
    return with_parameters(model, name, values, max(0.0, model.delay + delay.item()), model.lag)


def _moving(model: Model) -> Vector:
    return np.flatnonzero((model.physics.body_mass > 0) & (model.physics.body_weldid > 0))


def _pseudo(values: Parameters, bodies: Vector) -> Matrix:
    return pseudo_inertia(values.mass[bodies], values.centre[bodies], spread_of(values.inertia[bodies]))
