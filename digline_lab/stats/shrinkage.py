"""How far to shrink each effect, learnt from the effects of its kind.

Effects are in units of one output's noise. Those of one kind are normal with an unknown spread,
and related kinds draw their spreads from a half-Cauchy prior with a common, unknown scale. Both
are integrated on a grid, and the answer is handed back as normal priors that act the same way.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from digline_lab.columns import Floats

_SPREADS = np.geomspace(0.004, 100, 28)
_WITHIN_95 = special.erf(_SPREADS[:, None] * 1.96 / _SPREADS / np.sqrt(2))
ODD_SHARE, ODD_SPREAD = 0.03, 0.4  # a few effects may be unlike the rest, by this much
ODD_CAUTIOUS = 0.1
CAUTION = 2.0
FLOOR = 0.0


@dataclass(frozen=True)
class Evidence:
    """What the data say about each effect of one kind, apart from that effect's own prior.

    Attributes
    ----------
    score, precision
        An effect's estimate is `score / precision`, with variance `1 / precision`.
    size
        The spread expected of this kind, relative to the related kinds.
    odd
        Whether single effects may stand far out.
    """

    score: Floats
    precision: Floats
    size: float = 1.0
    odd: bool = False


@dataclass(frozen=True)
class Prior:
    """Variances for the effects of one kind.

    Attributes
    ----------
    best
        For each effect, the variance that gives its posterior mean.
    cautious
        Larger ones, for intervals.
    unseen
        For an effect with no data: its 95% range is that of the posterior prediction.
    """

    best: Floats
    cautious: Floats
    unseen: float


def priors(kinds: Sequence[Evidence], typical: float) -> list[Prior]:
    """Learn the priors of related kinds of effect, whose spreads are expected near `typical`."""
    likelihoods = [_likelihood(kind) for kind in kinds]
    links = [_half_cauchy(kind.size * _SPREADS[:, None]) for kind in kinds]
    support = [link @ like + 1e-300 for link, (like, _) in zip(links, likelihoods, strict=True)]
    log_scale = np.log(support).sum(axis=0)
    scale = np.exp(log_scale - log_scale.max()) * _half_cauchy(np.array(typical))
    found = []
    for kind, link, own, (like, odd) in zip(kinds, links, support, likelihoods, strict=True):
        posterior = (scale / own) @ link * like
        found.append(_prior(kind, posterior / posterior.sum(), odd))
    return found


def _half_cauchy(scale: Floats) -> Floats:
    """The prior's mass at each spread of the grid."""
    edges = np.concatenate([[0], np.sqrt(_SPREADS[1:] * _SPREADS[:-1]), [np.inf]])
    return np.diff(np.arctan(edges / scale)) * 2 / np.pi


def _log_density(kind: Evidence, variances: Floats) -> Floats:
    growth = 1 + variances[:, None] * kind.precision
    return (variances[:, None] * kind.score**2 / growth - np.log(growth)) / 2


def _odd_variances() -> Floats:
    return 4 * _SPREADS**2 + ODD_SPREAD**2


def _likelihood(kind: Evidence) -> tuple[Floats, Floats | None]:
    """Return the likelihood of each spread, and at each the log odds that an effect is odd."""
    usual, odds = _log_density(kind, _SPREADS**2), None
    if kind.odd:
        odds = _log_density(kind, _odd_variances()) - usual + special.logit(ODD_SHARE)
        usual += np.logaddexp(0, odds)
    total = usual.sum(axis=1)
    return np.exp(total - total.max()), odds


def _prior(kind: Evidence, posterior: Floats, odds: Floats | None) -> Prior:
    unseen = float(np.exp(np.interp(0.95, _WITHIN_95 @ posterior, np.log(_SPREADS))) ** 2)

    def matched(weights: Floats, tilt: float) -> Floats:
        likely = weights > 1e-6 * weights.max()
        usual = _SPREADS[likely, None] ** 2
        kept = 1 / (1 + usual * kind.precision)
        moved = usual * kept
        if odds is not None:
            share, wide = special.expit(odds[likely] + tilt), _odd_variances()[likely, None]
            kept = (1 - share) * kept + share / (1 + wide * kind.precision)
            moved = (1 - share) * moved + share * wide / (1 + wide * kind.precision)
        return (weights[likely] @ moved) / (weights[likely] @ kept)

    best = matched(posterior, 0)
    tilted = posterior * np.minimum(_SPREADS, 0.3) ** FLOOR
    cautious = matched(tilted, special.logit(ODD_CAUTIOUS) - special.logit(ODD_SHARE))
    return Prior(best, CAUTION * cautious, unseen)
