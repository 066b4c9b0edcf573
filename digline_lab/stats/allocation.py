"""How many outputs to re-score in each cell, and how wide the interval will then be."""

from __future__ import annotations

import numpy as np

from digline_lab.columns import Floats, Ints, group
from digline_lab.schema import Scale
from digline_lab.stats.bridge import Bridge
from digline_lab.stats.cells import Cells, span
from digline_lab.stats.intervals import z_value

ASSUMED_NOISE = 0.15  # before any re-score: the sd of an output's change, as a share of the scale
_FLOOR = 0.15  # the share of a second wave that goes out in equal quotas
DOUBT = 0.2


def quotas(capacity: Ints, n: int) -> Ints:
    """Share out `n` equally. Cells too small for their quota hand the rest on."""
    return _fill(np.ones(len(capacity)), np.zeros(len(capacity), np.int64), capacity, n)


def top_up(cells: Cells, taken: Ints, bridge: Bridge, n: int) -> Ints:
    """Share out `n` further outputs, most of them where the first ones moved unpredictably.

    This is Neyman's allocation for the sum of the periods' variances, above a floor in every
    period and stratum.
    """
    size, taken = np.rint(cells.size).astype(np.int64), taken.astype(np.int64)
    if not len(size):
        return size
    share, variance = _shares(cells), bridge.predict(cells)[1]
    # A cell where nothing has moved yet may only have been lucky.
    need = share * np.sqrt(variance + DOUBT * np.average(variance, weights=share))
    groups = group(cells.period, cells.stratum)[0]
    had, room = (np.bincount(groups, x).astype(np.int64) for x in (taken, size))
    floor = had + quotas(np.maximum(np.minimum(room, 1) - had, 0), n)
    floor += quotas(room - floor, min(int(_FLOOR * n), n - int((floor - had).sum())))
    ideal = _level(need, taken, size, n)
    wanted = np.bincount(groups, ideal) + had
    totals = floor - had + _fill(wanted + 1e-9, floor, room, n - int((floor - had).sum()))
    return _round(_level(need, taken, size, totals, groups), groups, totals)


def expected_half_width(
    cells: Cells, counts: Floats, bridge: Bridge | None, new_scale: Scale, confidence: float
) -> Floats:
    """Plan each period's re-score interval, were `counts` outputs of each cell re-scored in all."""
    z, length = z_value(confidence), span(new_scale)
    if bridge is None:
        noise = np.full(len(counts), (ASSUMED_NOISE * length) ** 2)
        between = 0.02 * (ASSUMED_NOISE * length) ** 2
    else:
        noise, between = bridge.predict(cells)[1], bridge.period_variance()
    period = cells.period
    unseen = _shares(cells) * np.maximum(1 - counts / np.maximum(cells.size, 1e-9), 0)
    n, left = np.bincount(period, counts), np.bincount(period, unseen)
    own = np.bincount(period, unseen * noise) / np.maximum(left, 1e-12)
    direct = own / np.maximum(n, 1e-9) + 1e-30
    trust = between / (between + direct)
    common = 1 / max(float(((left > 0) / (between + direct)).sum()), 1 / length**2)
    variance = left**2 * (trust * direct + (1 - trust) ** 2 * common)
    variance += left * own / np.maximum(np.bincount(period, cells.size), 1)
    return z * np.sqrt(variance) + left * 0.5 * length / max(float(n.sum()), 1)


def _shares(cells: Cells) -> Floats:
    """Each cell's share of its period."""
    return cells.size / np.maximum(np.bincount(cells.period, cells.size), 1e-9)[cells.period]


def _fill(need: Floats, taken: Ints, size: Ints, n: int) -> Ints:
    """Share out `n` more whole outputs, bringing the totals into proportion with `need`."""
    n = max(min(n, int((size - taken).sum())), 0)
    if not n:
        return np.zeros(len(size), np.int64)
    return _round(_level(need, taken, size, n), np.zeros(len(size), np.intp), np.array([n]))


def _level(
    need: Floats, taken: Ints, size: Ints, n: int | Ints, groups: Ints | None = None
) -> Floats:
    """Raise the cells of each group in proportion to `need`, until they hold `n` more."""
    groups = np.zeros(len(need), np.intp) if groups is None else groups
    need, room = np.maximum(need, 1e-12 * need.max()), np.maximum(size - taken, 0)
    low = np.full(np.size(n), np.log(1e-6 / need.sum()))
    high = np.full(np.size(n), np.log(((size + 1) / need).max()))
    for _ in range(50):
        middle = (low + high) / 2
        more = np.minimum(np.maximum(np.exp(middle)[groups] * need - taken, 0), room)
        over = np.bincount(groups, more) >= n
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    return np.minimum(np.maximum(np.exp(high)[groups] * need - taken, 0), room)


def _round(amounts: Floats, groups: Ints, totals: Ints) -> Ints:
    """Round to each group's total, spreading the spare units evenly along its cells."""
    order = np.argsort(groups, kind="stable")
    whole = np.floor(amounts).astype(np.int64)
    part = amounts - whole
    spare = totals - np.bincount(groups, whole)
    part *= (spare / np.maximum(np.bincount(groups, part), 1e-300))[groups]
    whole[order] += np.diff(np.floor(np.cumsum(part[order]) + 0.499), prepend=0).astype(np.int64)
    return whole
