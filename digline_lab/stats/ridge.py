"""Ridge regression, with each row's coefficients learnt without it."""

from __future__ import annotations

import numpy as np

from digline_lab.columns import Floats

_PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0)  # on standardised clues, in rows' worth
_BASE_PENALTY = 0.5
_WORTHWHILE = 0.97  # of the error without the clues


def cross_fitted(base: Floats, clues: Floats, outcome: Floats) -> Floats | None:
    """Return the clues' coefficients for each row, from a fit to all the other rows.

    `base` holds the predictors that are used in any case. The penalty is chosen by leave-one-out
    error, and None is returned where the clues do not lower that.
    """
    spread = clues.std(axis=0)
    varied = spread > 1e-9
    if not varied.any():
        return None
    standard = (clues - clues.mean(axis=0))[:, varied] / spread[varied]
    design, outcome = np.column_stack([base, standard]), outcome - outcome.mean()
    penalties = np.full(base.shape[1], _BASE_PENALTY)
    without, _ = _leave_one_out(base, outcome, penalties)
    error, coefficients = min(
        (
            _leave_one_out(design, outcome, np.append(penalties, np.full(varied.sum(), penalty)))
            for penalty in _PENALTIES
        ),
        key=lambda fit: fit[0],
    )
    if error >= _WORTHWHILE * without:
        return None
    unscaled = np.zeros(clues.shape)
    unscaled[:, varied] = coefficients[:, base.shape[1] :] / spread[varied]
    return unscaled


def _leave_one_out(design: Floats, outcome: Floats, penalties: Floats) -> tuple[float, Floats]:
    """Return the sum of squared errors, and the coefficients without each row in turn."""
    pull = np.linalg.solve(design.T @ design + np.diag(penalties), design.T).T
    coefficients = outcome @ pull
    error = (outcome - design @ coefficients) / (1 - np.einsum("ij,ij->i", design, pull))
    return float(error @ error), coefficients - pull * error[:, None]
