"""How long each control of the explorer takes to answer, on the sample and on a large history.

    python benchmarks/explorer.py FOLDER [--rows 2000000]

FOLDER keeps the generated rows. A time runs from the change of a control until the kernel has
the new chart and table; the browser's painting is not in it. Each repeat loads the history anew,
so no view has been computed before.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from generate import scored_rows

import digline_lab as dl
from digline_lab.widgets.explorer import Explorer


def moves(explorer: Explorer) -> Iterator[tuple[str, Callable[[], None]]]:
    """A visit to every tab that uses every control."""
    choice, views = explorer.choice, {view.title: view for view in explorer.views}

    def pick(name: str, control: object, index: int) -> tuple[str, Callable[[], None]]:
        return name, partial(setattr, control, "index", index)

    def tab(title: str) -> tuple[str, Callable[[], None]]:
        return f"tab: {title}", partial(explorer.go_to, title)

    yield pick("strata", choice.by, 1)
    yield pick("as reported", views["Series"].basis, 0)
    yield pick("restated again", views["Series"].basis, 1)
    yield pick("target judge", choice.target, 0)
    yield pick("target judge again", choice.target, 1)
    yield tab("Compare")
    yield pick("earlier period", views["Compare"].before, 0)
    yield tab("What changed")
    yield tab("Offsets")
    yield tab("Transitions")
    yield pick("stratum", choice.stratum, 1)
    yield tab("Outputs")
    yield pick("move", choice.move, 1)
    yield tab("Plan")
    yield pick("slider", views["Plan"].calls, 8)
    yield tab("Export")
    yield tab("Series")
    yield pick("criterion", choice.criterion, 1)
    for length in (("month", "M"), ("week", "W"), ("day", "D")):
        yield pick(f"period: {length[0]}", choice.period, choice.period.options.index(length))


def measure(load: Callable[[], dl.History], repeats: int) -> pd.DataFrame:
    """Return each control's median wall and CPU time, in milliseconds."""
    times = []
    for _ in range(repeats):
        explorer = dl.explore(load())
        for name, move in moves(explorer):
            wall, cpu = time.perf_counter(), time.process_time()
            move()
            times.append((name, time.perf_counter() - wall, time.process_time() - cpu))
            if explorer.message:
                raise SystemExit(f"{name}: {explorer.message}")
    table = pd.DataFrame(times, columns=["control", "wall", "cpu"])
    return (table.groupby("control", sort=False).median() * 1000).round().astype(int)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    rows = scored_rows(args.folder, args.rows, "parquet")
    cases = {
        "sample": (dl.example, 300),
        f"{args.rows:,} rows": (partial(dl.load, rows, scale={"score": (1, 5)}), 1000),
    }
    tables = {name: measure(load, args.repeats) for name, (load, _) in cases.items()}
    print(pd.concat(tables, axis=1).to_string(), end="\n\n")
    for name, table in tables.items():
        slowest = table["wall"].idxmax()
        print(
            f"{name}: median {table['wall'].median():.0f} ms, slowest {table['wall'].max()} ms "
            f"({slowest}); target {cases[name][1]} ms"
        )


if __name__ == "__main__":
    main()
