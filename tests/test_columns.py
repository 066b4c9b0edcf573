"""The piecewise kernels against NumPy's, on more rows than one piece holds."""

import numpy as np
import pytest

from digline_lab import columns


@pytest.mark.parametrize("order", [np.asarray, np.sort])
@pytest.mark.parametrize("levels", [3, 300, 100_000])
def test_group_numbers_combinations_in_order_and_finds_their_first_rows(levels, order):
    rng = np.random.default_rng(0)
    first, second = order(rng.integers(-1, levels, 150_000)), rng.integers(-1, 4, 150_000)
    _, examples, groups = np.unique(first * 8 + second, return_index=True, return_inverse=True)
    found = columns.group(first, second)
    np.testing.assert_array_equal(found[0], groups)
    np.testing.assert_array_equal(found[1], examples)
    np.testing.assert_array_equal(columns.tally(found[0]), np.bincount(groups))
