"""Synthetic scored rows for the benchmarks, written by DuckDB."""

from __future__ import annotations

from pathlib import Path

import duckdb

_ROWS = """
with drawn as (
    select
        i,
        timestamp '2026-01-01' + to_seconds(i * 31535000 // {rows}) as scored_at,
        hash(i, 'topic') % {strata} as stratum,
        1 + least(4, hash(i, 'a') % 3 + hash(i, 'b') % 4) as old
    from range({rows}) as t(i)
), judged as (
    select *, {judge} as version from drawn
)
select
    printf('a-%08d', i) as item_id,
    least(5, old + (version > 0 and stratum = 0 and hash(i, version) % 5 < 3)::int) as score,
    {{
        'cites_source': if(hash(i, 1) % 9 > 0, 'pass', 'fail'),
        'states_limit': if(hash(i, 2) % 4 > 0, 'pass', 'fail'),
        'polite': if(hash(i, 3) % 20 > 0, 'pass', 'fail')
    }} as criteria,
    left(md5(version::text), 12) as judge,
    strftime(scored_at + {delay}, '%Y-%m-%dT%H:%M:%SZ') as scored_at,
    printf('s3://evals/outputs/a-%08d.json', i) as output_ref,
    'topic ' || stratum as topic
    {more}
from judged
{where}
"""


def scored_rows(
    folder: Path, rows: int, suffix: str, *, judges: int = 2, strata: int = 4, text: int = 0
) -> Path:
    """Write a year of scores, and the newest judge's re-scores of 400 earlier outputs.

    With two judges the second takes over in October; more take equal turns.
    """
    target = folder / f"{rows}-{judges}-{strata}-{text}-{suffix}"
    if target.exists():
        return target
    draft = folder / "draft"
    draft.mkdir(parents=True, exist_ok=True)
    first_new = rows * 273 // 365 + rows // 10_000 if judges == 2 else rows - rows // judges
    routine = "(month(scored_at) > 9)::int" if judges == 2 else f"i * {judges} // {rows}"
    more = f", repeat(md5(i::text), {text // 32}) as output" if text else ""
    files = {
        "routine": {"judge": routine, "delay": "interval 0 days", "where": ""},
        "rescored": {
            "judge": judges - 1,
            "delay": "interval 365 days",
            "where": f"where i < {first_new - rows // 5000} order by hash(i, 'draw') limit 400",
        },
    }
    for name, parts in files.items():
        query = _ROWS.format(rows=rows, strata=strata, more=more, **parts)
        kind = "parquet" if suffix == "parquet" else "json"
        duckdb.execute("set enable_progress_bar = false")
        duckdb.execute(f"copy ({query}) to ? (format {kind})", [str(draft / f"{name}.{suffix}")])
    return draft.rename(target)
