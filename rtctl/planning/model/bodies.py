"""Coordinates in which every value is a physically valid set of bodies, and zero is the nominal model."""

import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.parameters import parameters_of
from rtctl.planning.model.regressor import TRIANGLE, inertia_of, pseudo_inertia, spread_of
from rtctl.planning.model.terms import Structure
from rtctl_safety.compiled import Matrix, Vector

# What one unit of each coordinate is worth, which is also how far it is expected to be from zero.
MASS_PRIOR = 0.2  # as a logarithm
CENTRE_PRIOR = 0.2  # of the body's size
SHAPE_PRIOR = 0.3
PAYLOAD_GUESS = 0.1  # of the mass of the body that carries it
PAYLOAD_PRIOR = 2.0  # as a logarithm
PAYLOAD_REACH = 2.0  # of the body's size
COORDINATES = 15  # mass, centre (3), shape (6), and a payload's mass, place (3) and size
OWN_COORDINATES = 10
NUDGE = 1e-6


class Bodies:
    """The bodies that have mass and move. Each end of a chain may also carry a payload."""

    def __init__(self, nominal: Model, structure: Structure) -> None:
        physics, self._nominal = nominal.physics, parameters_of(nominal)
        self.indices = np.flatnonzero((physics.body_mass > 0) & (physics.body_weldid > 0))
        self.indices = np.setdiff1d(self.indices, structure.held).astype(int)
        self.mass, self._centre = self._nominal.mass[self.indices], self._nominal.centre[self.indices]
        spread = spread_of(self._nominal.inertia[self.indices])
        radii = np.trace(spread, axis1=1, axis2=2) / self.mass
        self.size = np.sqrt(radii + np.sum(self._centre**2, axis=1))
        values, vectors = np.linalg.eigh(spread)
        self._root = vectors * np.sqrt(np.maximum(values, 1e-6 * (self.mass * self.size**2)[:, None]))[:, None]
        carries = structure.payload & (physics.body_subtreemass[self.indices] <= self.mass * (1 + 1e-9))
        self._payload = PAYLOAD_GUESS * self.mass * carries
        self.free = np.where(np.arange(COORDINATES) < OWN_COORDINATES, structure.inertias, carries[:, None])
        self.nominal = pseudo_inertia(self.mass, self._centre, spread)[:, *TRIANGLE]

    def pseudo_inertias(self, coordinates: Matrix) -> Matrix:
        """`coordinates` is bodies by `COORDINATES`, after any leading axes."""
        growth = np.exp(MASS_PRIOR * coordinates[..., 0])
        centre = self._centre + CENTRE_PRIOR * self.size[:, None] * coordinates[..., 1:4]
        stretch = np.zeros((*growth.shape, 3, 3))
        stretch[..., [0, 1, 2], [0, 1, 2]] = np.exp(SHAPE_PRIOR * coordinates[..., 4:7])
        stretch[..., [0, 0, 1], [1, 2, 2]] = SHAPE_PRIOR * coordinates[..., 7:10]
        root = self._root @ stretch
        link = pseudo_inertia(self.mass * growth, centre, growth[..., None, None] * (root @ root.swapaxes(-1, -2)))
        load = self._payload * np.exp(PAYLOAD_PRIOR * coordinates[..., 10])
        place = self._centre + PAYLOAD_REACH * self.size[:, None] * coordinates[..., 11:14]
        bulk = load * (0.2 * self.size) ** 2 * np.exp(coordinates[..., 14])
        return link + pseudo_inertia(load, place, bulk[..., None, None] * np.eye(3))

    def changes(self, coordinates: Matrix) -> Matrix:
        """Of the ten inertial parameters from the nominal ones, by body."""
        return self.pseudo_inertias(coordinates)[..., *TRIANGLE] - self.nominal

    def slopes(self, coordinates: Matrix) -> Matrix:
        """Bodies by ten by coordinates. A body depends only on its own, so one nudge serves them all."""
        nudges = NUDGE * np.eye(COORDINATES)[:, None] * self.free
        return np.moveaxis(self.changes(coordinates + nudges) - self.changes(coordinates - nudges), 0, 2) / (2 * NUDGE)

    def inertials(self, coordinates: Matrix) -> tuple[Vector, Matrix, Matrix]:
        """Mass, centre and inertia of every body of the model."""
        pseudo = self.pseudo_inertias(coordinates)
        mass, centre, inertia = (values.copy() for values in self._nominal[:3])
        own_mass = mass[self.indices] = pseudo[:, 3, 3]
        own_centre = centre[self.indices] = pseudo[:, :3, 3] / own_mass[:, None]
        inertia[self.indices] = inertia_of((pseudo - pseudo_inertia(own_mass, own_centre, np.zeros(3)))[:, :3, :3])
        return mass, centre, inertia
