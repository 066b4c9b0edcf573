"""Number the groups of a few rows, and average within them."""

from __future__ import annotations

import numpy as np

from digline_lab.columns import Bools, Floats, Ints


def number(*keys: Ints | Bools) -> tuple[Ints, Ints]:
    """Number the distinct combinations of some codes, in sorted order. A code may be -1.

    Returns each row's group, and the first row of each group.
    """
    joint = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        width = int(key.max(initial=0)) + 2
        if int(joint.max(initial=0)) * width > 2**62:  # renumber, lest the next key overflow
            joint = np.unique(joint, return_inverse=True)[1]
        joint *= width
        joint += key
        joint += 1
    distinct, group = np.unique(joint, return_inverse=True)
    first = np.full(len(distinct), len(group))
    np.minimum.at(first, group, np.arange(len(group)))
    return group, first


def average(group: Ints, values: Floats, size: int) -> Floats:
    """Average each group's values, leaving out NaN. A group with none gets NaN."""
    known = ~np.isnan(values)
    counts = np.bincount(group[known], minlength=size)
    sums = np.bincount(group[known], values[known], size)
    return np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)
