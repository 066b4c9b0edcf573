"""The structured solver against the same model written as one dense covariance matrix."""

import numpy as np
import pytest

from digline_lab.stats.mixed import Factor, Mixed


@pytest.mark.parametrize(("periods", "strata"), [(3, 5), (6, 2), (1, 1)])
def test_agrees_with_dense_algebra(periods, strata):
    rng, n = np.random.default_rng(0), 40
    period, stratum = rng.integers(periods, size=n), rng.integers(strata, size=n)
    keys = {
        "all": 0 * period,
        "period": period,
        "stratum": stratum,
        "group": period * strata + stratum,
        "cell": rng.permutation(n),
    }
    factors = {name: Factor.of(key) for name, key in keys.items()}
    widths = dict(zip(keys, (4, 3, 2, 1, 1), strict=True))
    loadings = {name: rng.normal(size=(n, k)) for name, k in widths.items()}
    variances = {name: rng.uniform(0.1, 2, (len(factors[name]), k)) for name, k in widths.items()}
    noise, means = rng.uniform(0.1, 1, n), rng.normal(size=n)
    designs = {
        name: (np.eye(len(f))[f.level][:, :, None] * loadings[name][:, None]).reshape(n, -1)
        for name, f in factors.items()
    }
    inverse = np.linalg.inv(
        np.diag(noise) + sum(z * variances[name].ravel() @ z.T for name, z in designs.items())
    )

    model = Mixed(factors, loadings, variances, noise)
    assert model.solve(means) == pytest.approx(inverse @ means)
    for name, z in designs.items():
        assert model.information()[name].ravel() == pytest.approx(np.diag(z.T @ inverse @ z))
        expected = variances[name].ravel() * (z.T @ inverse @ means)
        assert model.effects(means)[name].ravel() == pytest.approx(expected)
