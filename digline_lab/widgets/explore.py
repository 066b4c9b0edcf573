"""`explore`, kept apart from the explorer so that ipywidgets is imported only on use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from digline_lab.errors import ArgumentError
from digline_lab.history import History
from digline_lab.history.strata import By, names_of

if TYPE_CHECKING:
    from digline_lab.widgets.explorer import Explorer


def explore(
    history: History,
    *,
    criterion: str | None = None,
    by: By = None,
    cost_per_call: float | None = None,
) -> Explorer:
    """Open the analyses as a widget, in which each view shows the call that reproduces it.

    Parameters
    ----------
    criterion, by, cost_per_call
        Where the controls start. `by` takes up to two strata; the price is in dollars.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.explore(dl.example(), by="topic").code
    "dl.restate(h, to='v5', by='topic')"
    """
    from digline_lab.widgets.explorer import Explorer

    if not isinstance(history, History):
        raise ArgumentError(f"Expected a History, as from load(); got {type(history).__name__}.")
    if len(names := names_of(by)) > 2:
        raise ArgumentError(f"The explorer takes up to two strata; by names {len(names)}.")
    if not isinstance(price := cost_per_call or 0, int | float) or not price >= 0:
        raise ArgumentError(f"cost_per_call must be a number, 0 or more; got {cost_per_call!r}.")
    return Explorer(history, criterion and history.criterion(criterion).name, names, price)
