"""A declared candidate, with the equations that it is fitted to."""

from collections.abc import Sequence

import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.equations import TIMING, Equations
from rtctl.planning.model.evidence import Evidence
from rtctl.planning.model.fitting import Fit, Solution
from rtctl.planning.model.terms import RESIDUAL, SPRING, Structure, Term
from rtctl.workflows.identify.compliance import Compliance, candidate_models
from rtctl.workflows.identify.inquiry import Candidate
from rtctl.workflows.identify.selection import choose_terms
from rtctl_safety.compiled import Vector


class Contender:
    """`groups` numbers each trial by what must not be split."""

    def __init__(self, candidate: Candidate, nominal: Model, evidence: Sequence[Evidence], groups: Vector) -> None:
        self.candidate, self.name, self.groups = candidate, candidate.name, groups
        self.compliance: Compliance | None = None
        if candidate.model:
            whole, nominal = candidate_models(candidate.model, nominal)
            if whole.physics.nv > nominal.physics.nv:
                self.compliance = Compliance(whole, nominal, evidence, candidate.stiffness_range)
        joints, sprung = range(nominal.physics.nv), (nominal.physics.jnt_stiffness > 0) & candidate.springs
        given = tuple(Term(joint, name) for joint in joints for name in SPRING if sprung[joint])
        held = self.compliance.held if self.compliance else ()
        structure = Structure(candidate.inertias, candidate.payload, candidate.friction, given, held, carried=True)
        self.equations = Equations(nominal, evidence, structure, self.compliance)
        moving = [joint for joint in joints if not self.equations.resting[joint]]
        self._offers = [
            *(
                tuple(Term(joint, name) for name in SPRING)
                for joint in moving
                if candidate.springs and not sprung[joint]
            ),
            *((Term(joint, name),) for joint in moving for name in RESIDUAL if candidate.residual),
        ]

    def fit(self, used: Vector | None = None) -> Fit:
        """Its terms are chosen from the `used` equations alone."""
        fit = Fit(self.equations, used, robust=True)
        if self._offers and (terms := choose_terms(fit, self._offers, self.groups)):
            return Fit(self.equations.with_terms(terms), used, robust=True)
        return fit

    def model(self, fit: Fit, solution: Solution | None = None, name: str | None = None) -> Model:
        locked = fit.model(name or self.name, solution)
        return (
            self.compliance.model(locked, (solution or fit.solution).searched[TIMING:]) if self.compliance else locked
        )

    def over_its_range(self, fit: Fit, count: int) -> list[Model]:
        """The fitted model and, if it has unsensed joints, the same with other stiffness."""
        models = [self.model(fit)]
        for stiffness in np.linspace(-1, 1, count) if self.compliance else ():
            searched = np.append(fit.searched[:TIMING], np.zeros(len(fit.searched) - TIMING))
            searched[TIMING : TIMING + (len(searched) - TIMING) // 2], searched[-1] = stiffness, fit.searched[-1]
            name = f"{self.name}, {self.candidate.stiffness_range**stiffness:.2g} times as stiff as declared"
            models.append(self.model(fit, fit.solution._replace(searched=searched), name))
        return models
