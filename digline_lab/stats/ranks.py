"""Ranks, and the ranges that hold for all of them at once."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from digline_lab.columns import Bools, Floats, Ints
from digline_lab.stats.intervals import z_value

_GRID = np.linspace(-8, 8, 641)
_TIED = 1e-9


def joint_confidence(z: float, means: int) -> float:
    """Return the chance that all differences between some means lie within `z` standard errors.

    This is the distribution of the range of normal draws, as in Tukey's method.
    """
    density = np.exp(-(_GRID**2) / 2) / math.sqrt(2 * math.pi)
    within = special.ndtr(_GRID + z * math.sqrt(2)) - special.ndtr(_GRID)
    chance = means * (density * within ** (means - 1)).sum() * (_GRID[1] - _GRID[0])
    return min(float(chance), 1.0)


def pair_confidence(confidence: float, means: int) -> float:
    """Return the confidence that each difference needs, for all to hold with `confidence`."""
    if means <= 2:
        return confidence
    low, high = z_value(confidence), 8.0
    for _ in range(40):
        middle = (low + high) / 2
        if joint_confidence(middle, means) < confidence:
            low = middle
        else:
            high = middle
    return float(2 * special.ndtr(high) - 1)


def ranks(merit: Floats) -> Ints:
    """Rank from 1, the highest first. Equal values share the better rank."""
    return 1 + (merit[None, :] > merit[:, None] + _TIED).sum(axis=1)


def rank_ranges(ahead: Bools) -> tuple[Ints, Ints]:
    """Return the best and worst rank of each, where ``ahead[i, j]`` says that i surely beats j."""
    return 1 + ahead.sum(axis=0), len(ahead) - ahead.sum(axis=1)
