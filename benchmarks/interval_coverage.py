"""Coverage of the 95% intervals, on synthetic histories whose truth is known.

python benchmarks/interval_coverage.py [--draws 300] [--only offsets one_wave chain]

Each draw makes a new history. Each row gives the share of intervals that held the truth, among
those given: a period that is not restatable has none.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

import digline_lab as dl

Rng = np.random.Generator
Checks = Iterator[tuple[str, float, float, float]]  # a name, two bounds and the truth
QUARTERS = ["2026Q1", "2026Q2", "2026Q3", "2026Q4"]
HARD = [0.2, 0.3, 0.3, 0.45]  # each quarter's share of hard items


@dataclass(frozen=True)
class World:
    """Items have a quality, which three judges read. Each output may stray from its item's."""

    kind: str
    items: int
    runs: int = 1  # above 1, the same items recur in every run of every quarter

    def __str__(self) -> str:
        return f"{self.kind}, {self.items} items" + f" x {self.runs} runs" * (self.runs > 1)

    @property
    def scale(self) -> tuple[int, int]:
        return {"91% pass": (0, 1), "1-5": (1, 5), "0-100": (0, 100)}[self.kind]

    def draw(self, rng: Rng, items: int | None = None) -> pd.DataFrame:
        items, parts = items or self.items, []
        lasting = rng.random((4, items))
        for quarter, share in zip(QUARTERS, HARD, strict=True):
            own = lasting if self.runs > 1 else rng.random((4, items))
            for run in range(self.runs):
                quality, first, second = np.where(
                    rng.random((3, items)) < 0.8, own[1:], rng.random((3, items))
                )
                hard = own[0] < (share if self.runs == 1 else HARD[0])
                part = pd.DataFrame(self._scores(hard, quality, first, second))
                part["item_id"] = np.arange(items) + (self.runs == 1) * len(parts) * items
                parts.append(part.assign(hard=hard, period=quarter, run=f"{quarter}-{run}"))
        return pd.concat(parts, ignore_index=True)

    def _scores(self, hard: np.ndarray, *lots: np.ndarray) -> dict[str, np.ndarray]:
        quality, first, second = lots
        if self.kind == "91% pass":
            v3 = quality > np.where(hard, 0.16, 0.06)
            v4 = v3 ^ (first < np.where(v3, 0.02, 0.2))
            v5 = v4 ^ (second < np.where(v4, 0.03, 0.1))
        elif self.kind == "1-5":
            v3 = np.ceil(5 * quality ** np.where(hard, 1, 0.4))
            v4 = v3 + (first < np.where(hard, 0.6, 0.02))
            v5 = np.minimum(v4, 5) - (second < 0.15)
        else:  # small moves for all, and a fall to zero for 2%
            v3 = np.round(45 + 50 * quality - 15 * hard)
            v4 = np.round(v3 + 10 * first) * (first > 0.02)
            v5 = np.round(0.9 * v4 + 12 * second)
        return {
            name: np.clip(1.0 * v, *self.scale) for name, v in (("v3", v3), ("v4", v4), ("v5", v5))
        }

    @cached_property
    def truth(self) -> tuple[pd.DataFrame, float]:
        """Each quarter's mean under each judge, and the effect of mix from Q3 to Q4 under v4."""
        large = self.draw(np.random.default_rng(0), 500_000 // self.runs)
        last = large[large.period >= QUARTERS[2]]
        gap = last.groupby("hard").v4.mean().diff().iloc[1]
        shift = last.groupby("period").hard.mean().diff().iloc[1]
        return large.groupby("period")[["v3", "v4", "v5"]].mean(), gap * shift


def rows(outputs: pd.DataFrame, judge: str) -> pd.DataFrame:
    return outputs[["item_id", "period", "run", "hard"]].assign(score=outputs[judge], judge=judge)


def load(world: World, outputs: pd.DataFrame, judges: list[str]) -> dl.History:
    parts = [rows(outputs[outputs.period == q], j) for q, j in zip(QUARTERS, judges, strict=True)]
    return dl.load(pd.concat(parts), scale=world.scale)


def at_random(outputs: pd.DataFrame, quarters: list[str], n: int, rng: Rng) -> pd.DataFrame:
    return outputs[outputs.period.isin(quarters)].groupby("period").sample(n, random_state=rng)


def restated(
    name: str, world: World, history: dl.History, outputs: pd.DataFrame, to: str, upto: int
) -> Checks:
    table = dl.restate(history, to=to, by="hard").to_pandas()
    stored = outputs.groupby("period")[to].mean()
    for row in table.head(upto).itertuples():
        yield (
            f"{name} rescore_low/high | {world}",
            row.rescore_low,
            row.rescore_high,
            stored[row.period],
        )
        yield f"{name} low/high | {world}", row.low, row.high, world.truth[0][to][row.period]


def offsets(rng: Rng) -> Checks:
    """2% of the items move. Each stratum is one trial."""
    moves = {
        "one step up": lambda n: (old := rng.integers(1, 5, n), old + 1, 0.02),
        "whole scale down": lambda n: (np.full(n, 5), np.full(n, 1), -0.08),
        "any score to the top": lambda n: (rng.integers(1, 6, n), np.full(n, 5), 0.04),
    }
    parts, truth = [], {}
    for name, move in moves.items():
        for n in (25, 50, 100, 200):
            for trial in range(4):
                old, moved, effect = move(n)
                case = f"offsets | {name}, n={n}#{trial}"
                new, truth[case] = np.where(rng.random(n) < 0.02, moved, old), effect
                parts.append(pd.DataFrame({"case": case, "v3": old, "v4": new}))
    outputs = pd.concat(parts, ignore_index=True).rename_axis("item_id").reset_index()
    table = outputs.melt(["item_id", "case"], var_name="judge", value_name="score")
    history = dl.load(table.assign(period=QUARTERS[0]), scale=(1, 5))
    for row in dl.offsets(history, "v3", "v4", by="case").to_pandas().itertuples():
        yield row.case.split("#")[0], row.low, row.high, truth[row.case]


def one_wave(world: World, rng: Rng) -> Checks:
    """The series, then a restatement and a comparison from one set of 200."""
    outputs, (means, mix) = world.draw(rng), world.truth
    history = load(world, outputs, ["v3", "v3", "v3", "v4"])
    for row in dl.series(history).to_pandas().itertuples():
        yield f"series | {world}", row.low, row.high, means[row.judge][row.period]
    drawn = dl.rescore_set(history, n=200, by="hard", seed=int(rng.integers(2**31)))
    keys = drawn.to_pandas()[["item_id", "run"]].astype({"item_id": int})
    history = history.add(rows(outputs.merge(keys), "v4"), drawn=drawn)
    yield from restated("restate", world, history, outputs, "v4", 3)
    split = dl.compare(history, *QUARTERS[2:], by="hard")
    start, middle, end = means.v3.iloc[2], means.v4.iloc[2], means.v4.iloc[3]
    parts = {"reported": end - start, "instrument": middle - start, "product": end - middle}
    for name, truth in (parts | {"mix": mix}).items():
        part = getattr(split, name)
        yield f"compare {name} | {world}", part.low, part.high, truth


def chain(world: World, rng: Rng) -> Checks:
    """The first quarter reaches v5 only through v4."""
    outputs = world.draw(rng)
    first = rows(at_random(outputs, QUARTERS[:1], 100, rng), "v4")
    second = rows(at_random(outputs, QUARTERS[1:3], 100, rng), "v5")
    history = load(world, outputs, ["v3", "v4", "v4", "v5"]).add(pd.concat([first, second]))
    yield from restated("chain", world, history, outputs, "v5", 1)


WORLDS = [
    World("91% pass", 600),
    World("91% pass", 60, runs=6),
    World("1-5", 60, runs=6),
    World("0-100", 600),
]


def each_world(check: Callable[[World, Rng], Checks]) -> Callable[[Rng], Checks]:
    return lambda rng: (found for world in WORLDS for found in check(world, rng))


STUDIES = {
    "offsets": offsets,
    "one_wave": each_world(one_wave),
    "chain": each_world(chain),
}


def coverage(study: Callable[[Rng], Checks], draws: int) -> pd.DataFrame:
    rng, held = np.random.default_rng(1), defaultdict(list)
    for _ in range(draws):
        for name, low, high, truth in study(rng):
            held[name].append(np.nan if pd.isna(low) else low - 1e-9 <= truth <= high + 1e-9)
    table = pd.DataFrame({name: pd.Series(hits, dtype=float) for name, hits in held.items()})
    given = table.count() / [len(hits) for hits in held.values()]
    return pd.DataFrame({"coverage": table.mean(), "intervals": table.count(), "given": given})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    args = parser.parse_args()
    for name in args.only:
        print(coverage(STUDIES[name], args.draws).sort_index().round(3).to_string(), flush=True)
