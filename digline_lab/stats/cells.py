"""Outputs reduced to cells: one for each period, stratum and band of the old score."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from digline_lab.columns import Bools, Floats, Ints
from digline_lab.schema import Scale

BANDS = 11  # every point of a scale up to 0-10 gets a band to itself


@dataclass(frozen=True)
class Cells:
    """Outputs, with one entry for each period, stratum and band.

    Attributes
    ----------
    period, stratum, band
        Small codes, which need not be contiguous.
    old
        The mean old score of the outputs meant.
    size
        How many outputs are meant.
    weights
        The sum of their weights and of their squared weights; None where each weighs 1.
    """

    period: Ints
    stratum: Ints
    band: Ints
    old: Floats
    size: Floats
    weights: tuple[Floats, Floats] | None = None

    @property
    def weight(self) -> Floats:
        """How much of the traffic each cell stands for."""
        return self.size if self.weights is None else self.weights[0]

    @property
    def effective_size(self) -> Floats:
        """How many outputs of equal weight would give as steady a mean."""
        return self.size if self.weights is None else self.weights[0] ** 2 / self.weights[1]

    def take(self, rows: Ints | Bools) -> Cells:
        return Cells(
            period=self.period[rows],
            stratum=self.stratum[rows],
            band=self.band[rows],
            old=self.old[rows],
            size=self.size[rows],
            weights=self.weights and (self.weights[0][rows], self.weights[1][rows]),
        )


@dataclass(frozen=True)
class Pairs:
    """The outputs that both judges scored. An entry stands for `count` outputs that are alike.

    Attributes
    ----------
    cell
        Each output's position in the population's `Cells`.
    item
        A code for each output's item, or None when no item recurs.
    """

    cell: Ints
    old: Floats
    new: Floats
    count: Floats
    item: Ints | None = None


def bands(old: Floats, scale: Scale) -> Ints:
    """Return the band of each old score: the nearest tenth of the scale."""
    position = unit(old, scale)
    position *= BANDS - 1
    position += 0.5
    return np.clip(position, 0, BANDS - 1, out=position).astype(np.int8)


def span(scale: Scale) -> float:
    """Return the length of a scale, or 1 for a scale of one point."""
    return float(scale[1] - scale[0]) or 1.0


def unit(scores: Floats, scale: Scale) -> Floats:
    """Put scores on a scale from 0 to 1."""
    shifted = np.subtract(scores, scale[0], dtype=np.float64)
    shifted /= span(scale)
    return shifted
