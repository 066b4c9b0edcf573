"""Whether one judge's offsets from another hold from period to period."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from digline_lab.columns import Floats

_ENOUGH = 15  # pairs that make a period count as tested
_TOLERATED = 0.35  # a spread of periods, as a share of one output's noise
_NEGLIGIBLE = 0.005  # and as a share of the scale


@dataclass(frozen=True)
class Stability:
    """How the offsets differ between the periods that have re-scored outputs.

    Attributes
    ----------
    verdict
        "stable" needs evidence that the spread is small; a mere lack of significance is
        "untested".
    p_value
        For the hypothesis that every period has the same offsets.
    spread, spread_high
        The standard deviation of the periods' effects on the new scale, and its upper 95% bound.
    """

    verdict: Literal["stable", "unstable", "untested"]
    p_value: float
    spread: float
    spread_high: float


UNTESTED = Stability("untested", math.nan, math.nan, math.nan)


def assess(
    score: Floats, information: Floats, pairs: Floats, detail: float, noise: float, span: float
) -> Stability:
    """Test the periods' effects with Cochran's Q, and bound their spread by inverting it.

    `score` and `information` are those of each period's effect, in units of `noise`, when all
    periods are fitted alike. `detail` is the p-value for differences within the periods.
    """
    if (pairs >= _ENOUGH).sum() < 2:
        return UNTESTED
    # A period's information is net of the common mean, which Q allows for by itself.
    precision = np.maximum(information, 1e-9) / (1 - pairs / pairs.sum())
    q, df = float(score**2 @ (1 / precision)), len(score) - 1
    per_variance = float(precision.sum() - precision @ precision / precision.sum())
    spread = math.sqrt(max(q - df, 0) / per_variance)
    high = math.sqrt(_noncentrality_bound(max(q, df), df) / per_variance)
    p_value = min(float(special.chdtrc(df, q)) / 0.8, detail / 0.2, 1.0)
    verdict: Literal["stable", "unstable", "untested"]
    if p_value < 0.05 and (high * noise > _NEGLIGIBLE * span or detail < 0.01):
        verdict = "unstable"
    else:
        verdict = "stable" if high <= _TOLERATED else "untested"
    return Stability(verdict, p_value, spread * noise, high * noise)


def _noncentrality_bound(q: float, df: int) -> float:
    if q > 1e4:  # the exact inverse is slow here, and the root of Q is as good as normal
        return (math.sqrt(q - df) + 1.645) ** 2
    return float(special.chndtrinc(q, df, 0.05))
