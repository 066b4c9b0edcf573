import numpy as np
import pytest

from digline_lab.stats.groups import number


@pytest.mark.parametrize("levels", [3, 2**40])
def test_number_codes_combinations_in_order_and_finds_their_first_rows(levels):
    keys = np.random.default_rng(0).integers(-1, levels, (50, 3)).repeat(3, axis=0)
    _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    assert [each.tolist() for each in number(*keys.T)] == [group.tolist(), first.tolist()]
