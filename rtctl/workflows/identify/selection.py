"""Chooses the few springs and residual terms that inner folds ask for."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from rtctl.planning.model.equations import Equations
from rtctl.planning.model.fitting import GENEROUS, Fit
from rtctl.planning.model.terms import Term
from rtctl_safety.compiled import Vector

INNER_FOLDS = 3
CALMING_ROWS = 3.0
WORTH = 0.35  # of its joint's held-out sum of squares, which is a fifth of the RMS
FLOOR_SHARE = 0.005  # of a joint's force: what is left below this is the method's own error


def stretches(equations: Equations, count: int) -> Vector:
    """For each equation, which of `count` equal stretches of its trial it lies in."""
    sizes = np.bincount(equations.logs)
    places = np.arange(len(equations.logs)) - (np.cumsum(sizes) - sizes)[equations.logs]
    return places * count // sizes[equations.logs]


def folds_of(equations: Equations, groups: Vector, used: Vector, count: int) -> Vector:
    """Whole groups of trials, dealt in turn. A lone group is cut into stretches."""
    present = np.unique(groups[equations.logs][used])
    if len(present) < 2:
        return stretches(equations, 2 * count) % count
    return np.searchsorted(present, groups[equations.logs]) % count


def choose_terms(fit: Fit, offers: list[tuple[Term, ...]], groups: Vector) -> list[Term]:
    """Greedily, while one of the `offers` lowers the held-out error of its joint by enough."""
    equations, terms = fit.equations, [term for offer in offers for term in offer]
    offered = equations.columns(terms) * fit.prior(terms)
    table = np.column_stack([fit.design @ fit.basis, offered]) * GENEROUS
    # What friction holds at rest would pass for a spring, unless it is lost in the scatter anyway.
    weights = fit.weights * (fit.clear | (fit.stiction(fit.solution.changes) < fit.scatter[equations.joints]))
    table = np.column_stack([table, fit.target(fit.searched)]) * weights[:, None]
    folds, joints = folds_of(equations, groups, fit.used, INNER_FOLDS), range(len(fit.scatter))
    parts = [[table[(folds == fold) & (equations.joints == joint)] for joint in joints] for fold in range(INNER_FOLDS)]
    # Backlash and noise shake the accelerations. A spring in place of some inertia would hide that, so it is cut off.
    parts = [[gaussian_filter1d(part, CALMING_ROWS, axis=0) for part in row] for row in parts]
    grams = np.array([[part.T @ part for part in row] for row in parts])
    training = grams.sum(axis=(0, 1)) - grams.sum(axis=1)
    floors = (FLOOR_SHARE * fit.forces) ** 2 * np.bincount(equations.joints, weights**2, len(joints)) + 1e-300

    def errors(chosen: list[Term]) -> Vector:
        """Held out, by joint."""
        kept = np.array([*range(fit.basis.shape[1]), *(fit.basis.shape[1] + terms.index(term) for term in chosen)], int)
        gram = training[:, kept][:, :, kept]
        found = np.linalg.solve(gram * (1 + 1e-13 * np.eye(len(kept))) + np.eye(len(kept)), training[:, kept, -1:])
        blend = np.zeros(training.shape[:2])
        blend[:, kept], blend[:, -1] = found[..., 0], -1.0
        return np.vecdot(blend[:, None], np.matvec(grams, blend[:, None])).sum(axis=0) + floors

    chosen: list[Term] = []
    while left := [offer for offer in offers if offer[0] not in chosen]:
        now = errors(chosen)
        gains = [(now - errors([*chosen, *offer])).sum() / now[offer[0].joint] for offer in left]
        if max(gains) < WORTH:
            break
        chosen += left[int(np.argmax(gains))]
    return chosen
