"""`load`: from whatever the analyst has to a history."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from digline_lab import parking
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import additions, merge
from digline_lab.history.core import History
from digline_lab.history.settings import EVERY, Boundary, Settings, read_names, read_scales
from digline_lab.periods import Calendar
from digline_lab.schema import UNNAMED_JUDGE, Scale


def load(
    source: Any,
    *,
    scale: Scale | Mapping[str, Scale] | None = None,
    names: Mapping[str, str] | None = None,
    period: str | None = None,
    tz: str | None = None,
    boundaries: Any = None,
    **options: Any,
) -> History:
    """Load evaluation results.

    Parameters
    ----------
    source
        A file, folder, glob, URL, DataFrame, Arrow table or saved history, or a list of them.
    scale
        The lowest and highest score, as ``(1, 5)``, or such pairs by criterion or judge. Scores
        outside it count as unscored. If left out it is inferred, and results say so.
    names
        Names for judges, as ``{"5be0c1d27a94": "v4"}``.
    period
        ``Q``, ``M``, ``W``, ``D``, ``Y``, or ``Q-JAN`` for the quarters of a fiscal year that ends
        in January. By default the periods that the rows state, or else quarters.
    tz
        The time zone of the periods, and of times that state none. UTC by default.
    boundaries
        Dates on which the judge changed although the rows do not show it, as
        ``{"2026-10-01": "v5"}``, a list of dates, or one date.
    **options
        How to read tables: ``columns={"item_id": "id"}``, ``judge="v4"`` for rows that name
        none, ``encoding``, ``dayfirst`` and ``sheet``.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = {"item_id": ["a", "b"], "score": [4, 5], "judge": "v4", "period": "2026Q3"}
    >>> load(pd.DataFrame(rows), scale=(1, 5)).receipt.finding
    'Read 2 scores of 2 outputs from 1 source: 2 used.'
    """
    Calendar(period, tz or "UTC")
    scales = read_scales(scale)
    sources = source if isinstance(source, list | tuple) else [source]
    held, fresh = additions.open_saved(sources)
    earlier = _combined([settings for _, settings in held])
    calendar = Calendar(period or earlier.calendar.length, tz or earlier.calendar.tz)
    if not isinstance(boundaries, Mapping):
        dates = boundaries if isinstance(boundaries, list | tuple) else [boundaries]
        boundaries = {} if boundaries is None else dict.fromkeys(dates)
    declared = [Boundary.on(date, name, None, calendar.tz) for date, name in boundaries.items()]
    if declared:
        options["judge"] = options.get("judge") or UNNAMED_JUDGE
    parts = [tables for tables, _ in held]
    if fresh or not held:
        parts += additions.read(fresh, calendar, options)
    tables = merge.merge(parts, calendar).tables if fresh or len(held) > 1 else parts[0]
    if fresh or calendar != earlier.calendar:
        merge.refuse_unclear_recurrence(tables, calendar)
    del parts
    if len(tables.outputs) > parking.ROWS_IN_MEMORY:
        parking.settle()
    if not any(map(len, tables.scores.values())):
        raise ArgumentError("The sources hold no scores.")
    settings = replace(
        earlier,
        calendar=calendar,
        scales={**earlier.scales, **scales},
        names={**earlier.names, **read_names(names)},
        boundaries=(*earlier.boundaries, *declared),
    )
    history = History(tables, settings).checked()
    if unknown := scales.keys() - {EVERY, *tables.scores, *tables.judges}:
        known = [*history.criteria, *(judge.label for judge in history.versions())]
        if unknown := unknown - set(known):
            raise ArgumentError(
                f"scale= names {listing(sorted(unknown))}, but the criteria and judges are "
                f"{listing(known, 20)}."
            )
    return history


def _combined(saved: list[Settings]) -> Settings:
    """Keep what was declared of every saved history; where they disagree, the first wins."""
    combined = saved[0] if saved else Settings()
    for other in saved[1:]:
        combined = Settings(
            combined.calendar,
            {**other.scales, **combined.scales},
            {**other.names, **combined.names},
            tuple(dict.fromkeys(combined.boundaries + other.boundaries)),
            {**other.same, **combined.same},
        )
    return combined
