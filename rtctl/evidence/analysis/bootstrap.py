"""An interval for the mean of paired differences, one for each trial or participant."""

import numpy as np

from rtctl_safety.compiled import Vector

CONFIDENCE = 0.95
RESAMPLES = 4000
MIN_PAIRS = 5


def paired_interval(differences: Vector) -> tuple[float, float] | None:
    """The symmetric studentised bootstrap, since plain percentiles are too narrow for the few pairs that labs have.

    None if the pairs are too few, or too alike, to bound the mean.
    """
    count = len(differences)
    if count < MIN_PAIRS:
        return None
    mean, spread = float(differences.mean()), float(differences.std(ddof=1))
    if np.ptp(differences) == 0:
        return mean, mean
    generator, batch = np.random.default_rng(0), min(RESAMPLES, max(1, 1_000_000 // count))
    sizes = []
    for _ in range(-(-RESAMPLES // batch)):
        drawn = generator.choice(differences, (batch, count))
        with np.errstate(divide="ignore", invalid="ignore"):
            sizes.append(np.where(np.ptp(drawn, axis=1) > 0, abs(drawn.mean(1) - mean) / drawn.std(1, ddof=1), np.inf))
    reach = float(np.quantile(np.concatenate(sizes), CONFIDENCE, method="higher")) * spread
    return (mean - reach, mean + reach) if np.isfinite(reach) else None
