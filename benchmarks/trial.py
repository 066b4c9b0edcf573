"""How often a trial finds where an edit acts, how often it invents a place, and its coverage.

python benchmarks/trial.py [--draws 200] [--only search threshold conclusions]

Each draw is a synthetic history with eight candidate columns, of which 400 outputs are re-scored.
"""

from __future__ import annotations

import argparse
from collections import Counter

import numpy as np
import pandas as pd

import digline_lab as dl

OUTPUTS, CALLS, EFFECT = 4_000, 400, 0.6
# The noise of one output's move: the chance of a step of 1 either way, or a normal's sd.
WORLDS = {
    "steps, a value of four": {"where": "topic", "steps": 0.3},
    "steps, a flag": {"where": "flag", "steps": 0.3},
    "steps, the top of a number": {"where": "turns", "steps": 0.3},
    "rare steps": {"where": "topic", "steps": 0.04},
    "normal, sd 0.7": {"where": "topic", "sd": 0.7},
    "normal, sd 1.0": {"where": "topic", "sd": 1.0},
    "weighted": {"where": "topic", "steps": 0.3, "weighted": True},
    "conversations of 8": {"where": "topic", "sd": 0.7, "turns": 8},
}


def columns(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """Eight columns. `product` goes with `topic`, so that it is a decoy."""
    topic = rng.integers(4, size=n)
    return pd.DataFrame(
        {
            "topic": np.array(list("abcd"))[topic],
            "product": np.array(list("pqrs"))[np.where(rng.random(n) < 0.5, topic, topic[::-1])],
            "flag": rng.random(n) < 0.25,
            "language": rng.choice(
                ["en", "de", "fr", "es", "ja"], n, p=[0.6, 0.2, 0.1, 0.06, 0.04]
            ),
            "tier": rng.choice(["free", "pro", "team"], n),
            "region": rng.choice([f"region {i}" for i in range(12)], n),
            "turns": rng.lognormal(3, 1, n).round(1),
            "latency": rng.random(n),
        }
    )


def tried(outputs: pd.DataFrame, scale: tuple[float, float], seed: int, **options) -> dl.Trial:
    rows = outputs.drop(columns=["old", "new"]).assign(score=outputs.old, judge="old")
    history = dl.load(rows, scale=scale)
    drawn = dl.rescore_set(history, CALLS, seed=seed)
    scores = outputs.set_index("item_id").new[drawn.to_pandas().item_id].rename("score")
    history = history.add(scores.reset_index().assign(judge="new"), drawn=drawn)
    return dl.trial(history, "new", **options)


def searched(world: dict, effect: float, seed: int) -> tuple[pd.DataFrame, float]:
    """Return the strata that were named, and the true excess of the one that moves."""
    rng, size = np.random.default_rng(seed), world.get("turns", 1)
    outputs = columns(rng, OUTPUTS // size).loc[lambda rows: rows.index.repeat(size)]
    outputs = outputs.reset_index(drop=True).assign(item_id=[f"o{i}" for i in range(OUTPUTS)])
    inside = {
        "topic": outputs.topic == "a",
        "flag": outputs.flag,
        "turns": outputs.turns > outputs.turns.quantile(0.75),
    }[world["where"]].to_numpy()
    if "sd" in world:
        old = 5 + rng.normal(0, 0.5, OUTPUTS)
        move = rng.normal(0, world["sd"], OUTPUTS)
        if size > 1:
            outputs["conversation_id"] = [f"c{i // size}" for i in range(OUTPUTS)]
            shared = rng.normal(0, world["sd"], (2, OUTPUTS // size)).repeat(size, axis=1)
            old, move = old + shared[0], (move + shared[1]) / 2**0.5
        move += effect * inside
    else:
        old, chance = rng.integers(2, 8, OUTPUTS), world["steps"]
        move = rng.choice([-1, 0, 1], OUTPUTS, p=[chance / 2, 1 - chance, chance / 2])
        move += inside & (rng.random(OUTPUTS) < effect)
    if world.get("weighted"):
        outputs["weight"] = rng.lognormal(0, 0.7, OUTPUTS)
    outputs = outputs.assign(old=np.clip(old, 0, 10), new=np.clip(old + move, 0, 10))
    return tried(outputs, (0, 10), seed).where, effect


def search(draws: int) -> None:
    print(f"{'world':28} {'found alone':>11} {'covered':>8} {'named with no effect':>21}")
    for name, world in WORLDS.items():
        alone = covered = invented = 0
        for seed in range(draws):
            where, truth = searched(world, EFFECT, seed)
            if len(where) == 1 and _is_right(where.iloc[0], world["where"]):
                alone += 1
                covered += where.low[0] <= truth <= where.high[0]
            invented += len(searched(world, 0.0, draws + seed)[0]) > 0
        shares = alone / draws, covered / max(alone, 1), invented / draws
        print("{:28} {:11.1%} {:8.1%} {:21.1%}".format(name, *shares), flush=True)
    print("bundled history:", dl.trial(dl.example(), "v5").where.stratum.tolist())


def _is_right(row: pd.Series, column: str) -> bool:
    if column == "turns":
        return row["column"] == column and row["value"].startswith("over")
    return (row["column"], row["value"]) == (column, "a" if column == "topic" else True)


def threshold(draws: int) -> None:
    """The candidate adds 0.08 and noise to a score from 0 to 1. The truth is of all traffic."""

    def scores(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        old = rng.beta(5, 3, n)
        return old, np.clip(0.9 * old + 0.13 + rng.normal(0, 0.06, n), 0, 1)

    old, new = scores(np.random.default_rng(0), 2_000_000)
    for bar in (0.6, 0.3):
        truth, covered, widths = np.quantile(new, (old < bar).mean()), 0, []
        for seed in range(draws):
            before, after = scores(np.random.default_rng(seed + 1), OUTPUTS)
            outputs = pd.DataFrame({"item_id": range(OUTPUTS), "old": before, "new": after})
            outputs = outputs.astype({"item_id": str})
            matched = tried(outputs, (0, 1), seed, pass_at=bar).threshold
            covered += matched.low <= truth <= matched.high
            widths.append(matched.high - matched.low)
        print(
            f"threshold {bar} (passes {(old >= bar).mean():.0%}): covered {covered / draws:.1%}, "
            f"median width {np.median(widths):.3f}"
        )


def conclusions(draws: int) -> None:
    """Count each status from 400 calls, where the edit is only noise and where it is not."""
    worlds = {
        "noise, four flat quarters": ((0.3, 0.3, 0.3, 0.3), 0.0),
        "noise, a real fall": ((0.25, 0.55), 0.0),
        "the edit undoes that fall": ((0.25, 0.55), 0.6),
    }
    for name, (shares, lift) in worlds.items():
        statuses, quarter = Counter[str](), np.arange(OUTPUTS) % len(shares)
        for seed in range(draws):
            rng = np.random.default_rng(seed)
            inside = rng.random(OUTPUTS) < np.array(shares)[quarter]
            old = rng.integers(3, 6, OUTPUTS) - inside * (rng.random(OUTPUTS) < 0.6)
            move = rng.choice([-1, 0, 1], OUTPUTS, p=[0.05, 0.9, 0.05])
            move += inside & (rng.random(OUTPUTS) < lift)
            outputs = pd.DataFrame({"topic": np.where(inside, "a", "b"), "old": old})
            outputs["new"] = old + move
            outputs["item_id"] = [f"o{i}" for i in range(OUTPUTS)]
            outputs["period"] = [f"2026Q{i + 1}" for i in quarter]
            statuses[tried(outputs, (1, 7), seed).status] += 1
        print(f"{name}:", "; ".join(f"{status} {n / draws:.1%}" for status, n in statuses.items()))


def main() -> None:
    parts = {part.__name__: part for part in (search, threshold, conclusions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.draws)


if __name__ == "__main__":
    main()
