"""Number the groups of a few rows, and average within them."""

from __future__ import annotations

import numpy as np

from digline_lab.columns import Bools, Floats, Ints


def number(*keys: Ints | Bools) -> tuple[Ints, Ints]:
    """Number the distinct combinations of some codes, in sorted order. A code may be -1.

    Returns each row's group, and the first row of each group.
    """
    shifted = [key.astype(np.int64) + 1 for key in keys]
    joint = np.ravel_multi_index(shifted, [key.max(initial=0) + 1 for key in shifted])
    _, first, group = np.unique(joint, return_index=True, return_inverse=True)
    return group, first


def average(group: Ints, values: Floats, size: int) -> Floats:
    """Average each group's values, leaving out NaN. A group with none gets NaN."""
    known = ~np.isnan(values)
    counts = np.bincount(group[known], minlength=size)
    sums = np.bincount(group[known], values[known], size)
    return np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)
