"""The columns that a sample is checked against, written as SQL for an engine."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from digline_lab.columns import Floats
from digline_lab.history import covariates
from digline_lab.history.covariates import BINS, QUANTILE_ROWS
from digline_lab.history.criteria import Criterion
from digline_lab.history.readings import UNSCORED, Readings
from digline_lab.history.row_counts import stands_for
from digline_lab.queries.relations import run
from digline_lab.stats.cells import BANDS
from digline_lab.warehouse.cells import stretch_of_period
from digline_lab.warehouse.codes import as_stored, of_criterion
from digline_lab.warehouse.engine_readings import Codes, EngineReadings


@covariates.recoded.register
def _recoded(codes: Codes, new_codes: np.ndarray) -> Codes:
    ends = np.flatnonzero(np.diff(new_codes.astype(int)))
    choices = " ".join(f"when {codes.sql} <= {end} then {int(new_codes[end])}" for end in ends)
    last = str(int(new_codes[-1]))
    return replace(codes, sql=f"case {choices} else {last} end" if choices else last)


@covariates.binned.register
def _binned(readings: EngineReadings, name: str) -> tuple[Codes, list[float]] | None:
    """The quantiles are those of a sample by lot, where there are many outputs."""
    stored = as_stored(readings, name)
    share = (
        QUANTILE_ROWS
        / stands_for(readings.outputs)[readings.routine["period"].to_numpy() >= 0].sum()
    )
    sampled = "true" if share >= 1 else f"{readings.lots(0).sql} < {share}"
    rows = readings.channel.query(
        f"""
        with counted as (
            select number, count(number) as n, min(every) as lowest, max(every) as highest
            from (select {stored.sql} as every, case when {sampled} then {stored.sql} end as number
                  from ({readings.outputs_sql}) as outputs) as numbers
            group by number
        ), running as (
            select number, sum(n) over (order by number) as up_to, sum(n) over () as total,
                min(lowest) over () as lowest, max(highest) over () as highest
            from counted
        )
        select min(number) as edge, min(lowest) as lowest, max(highest) as highest
        from running cross join steps
        where number is not null and up_to > floor(1e0 * step / {BINS} * (total - 1))
        group by step
        """,
        {"steps": pa.table({"step": np.arange(1, BINS)})},
    )
    if not len(rows):
        return None
    edges = np.unique(rows["edge"].to_numpy()).tolist()
    choices = " ".join(f"when {stored.sql} < {edge!r} then {i}" for i, edge in enumerate(edges))
    sql = f"case {choices} when {stored.sql} is null then {len(edges) + 1} else {len(edges)} end"
    return replace(stored, sql=sql), [rows["lowest"][0].as_py(), *edges, rows["highest"][0].as_py()]


@covariates.period_spans.register
def _period_spans(readings: EngineReadings) -> tuple[Floats, Floats]:
    """The examples have each period's first and last date, unless the outputs were regrouped."""
    if readings.is_regrouped:
        sql = """select period, min(dated_at) as earliest, max(dated_at) as latest
            from routine where dated_at is not null group by period"""
        rows = run(readings, sql)
        dates = {"period": np.tile(rows["period"], 2), "at": [*rows["earliest"], *rows["latest"]]}
        readings = replace(readings, routine=pa.table(dates))
    return covariates.period_spans.dispatch(Readings)(readings)


@covariates.stretch_codes.register
def _stretch_codes(readings: EngineReadings, start: Floats, length: Floats) -> Codes:
    stretch = stretch_of_period(readings, start, length)
    undated = len(readings.periods) * BINS
    return replace(stretch, sql=f"coalesce(period * {BINS} + {stretch.sql}, {undated})")


@covariates.band_codes.register
def _band_codes(other: EngineReadings) -> Codes:
    return of_criterion(other, f"nullif(band, {UNSCORED})", BANDS)


@covariates.text_codes.register
def _text_codes(readings: EngineReadings, criterion: Criterion) -> Codes | None:
    if readings.store.table.roles.keys().isdisjoint(("output", "output_ref")):
        return None
    kept = Codes("greatest(has_text, has_ref)")
    rows = run(readings, "select kept from routine group by kept", per_output={"kept": kept})
    return kept if len(rows["kept"]) > 1 else None
