"""Time the public functions on the sample and on large inputs of other shapes.

    python benchmarks/shapes.py WORK_FOLDER [SHAPE ...]

Each call is timed once, in the order printed, so the first analysis pays for what all share.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from pathlib import Path

import duckdb
from generate import scored_rows

import digline_lab as dl
from digline_lab.examples import SAMPLES

CALLS = {
    "series": dl.series,
    "restate": lambda h: dl.restate(h, by="topic"),
    "compare": lambda h: dl.compare(h, by="topic"),
    "offsets": lambda h: dl.offsets(h, by="topic"),
    "stability": lambda h: dl.stability(h, by="topic"),
    "transitions": dl.transitions,
    "plan": lambda h: dl.plan(h, by="topic"),
    "rescore_set": lambda h: dl.rescore_set(h, by="topic"),
    "changelog": lambda h: dl.changelog(h, by="topic"),
    "receipt": lambda h: h.receipt,
    "chart": lambda h: dl.restate(h, by="topic").plot().figure.canvas.draw(),
    "deck": lambda h: dl.report(h, by="topic").render(".pptx"),
}


def derived(folder, name, query):
    """Write a variation on 2,000,000 rows as Parquet. The query reads ``routine``."""
    source, target = scored_rows(folder, 2_000_000, "parquet"), folder / f"{name}.parquet"
    if not target.exists():
        for table in ("routine", "rescored"):
            duckdb.read_parquet(str(source / f"{table}.parquet")).create_view(table)
        duckdb.sql(query).write_parquet(str(target))
    return target


def small_files(folder):
    source, target = scored_rows(folder, 200_000, "jsonl"), folder / "small-files"
    if not target.exists():
        target.mkdir()
        lines = [line for path in source.iterdir() for line in path.read_bytes().splitlines(True)]
        for i in range(10_000):
            (target / f"{i}.jsonl").write_bytes(b"".join(lines[i::10_000]))
    return target


_RECURRING = """
select * replace (right(item_id, 3) as item_id), left(item_id, 7) as run
from (from routine union all from rescored)
"""
_IN_FULL = """
from routine union all
select * replace ('c4ca4238a0b9' as judge, '2027-01-01T00:00:00Z' as scored_at,
                  least(5, score + (hash(item_id) % 4 = 0)::int) as score)
from routine where judge != 'c4ca4238a0b9'
"""
SHAPES = {
    "sample": lambda folder: (SAMPLES / "history", {}),
    "500 strata": lambda folder: (scored_rows(folder, 2_000_000, "parquet", strata=500), {}),
    "daily": lambda folder: (scored_rows(folder, 2_000_000, "parquet"), {"period": "D"}),
    "recurring items": lambda folder: (derived(folder, "recurring", _RECURRING), {}),
    "full re-score": lambda folder: (derived(folder, "in-full", _IN_FULL), {}),
    "long texts": lambda folder: (scored_rows(folder, 200_000, "jsonl", text=4096), {}),
    "10,000 files": lambda folder: (small_files(folder), {}),
}


def timed(call, *arguments, **keywords):
    start = time.perf_counter()
    try:
        result = call(*arguments, **keywords)
    except dl.NotComparableError:
        result = None
    return result, time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    given = parser.parse_args()
    duckdb.execute("set enable_progress_bar = false")
    for call in CALLS.values():  # the imports that happen on use
        call(dl.example())
    print("| Seconds | load |", " | ".join(CALLS), "|")
    for shape in given.shapes:
        source, options = SHAPES[shape](given.folder)
        history, seconds = timed(dl.load, source, scale=(1, 5), **options)
        times = [seconds, *(timed(call, history)[1] for call in CALLS.values())]
        print(f"| {shape} |", " | ".join(f"{t:.2f}" for t in times), "|", flush=True)
    people = dl.example("triage")
    others = {name: getattr(dl, name) for name in ("agreement", "triage", "control", "canary")}
    for name, call in (others | {"review": lambda _: dl.review(dl.example())}).items():
        print(f"{name}, on its sample: {timed(call, people)[1]:.2f} s")
    command = [sys.executable, "-m", "digline_lab", "report", SAMPLES / "history"]
    command += ["-o", given.folder / "sample.pptx"]
    seconds = timed(subprocess.run, command, check=True, capture_output=True)[1]
    print(f"digline-lab report, on the sample, with imports: {seconds:.2f} s")


if __name__ == "__main__":
    main()
