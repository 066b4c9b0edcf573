"""How often a trial finds where an edit acts, how often it invents a place, and its coverage.

python benchmarks/trial.py [--draws 200] [--only search threshold conclusions labels]

Each draw is a synthetic history of which 400 outputs are re-scored. Those for the search have eight
candidate columns, and no further outputs unless they are drawn by topic.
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
    "steps, the top of a number": {"where": "turns", "steps": 0.3},
    "rare steps, a flag": {"where": "flag", "steps": 0.04},
    "normal, sd 0.7": {"where": "topic", "sd": 0.7},
    "normal, sd 1.0": {"where": "topic", "sd": 1.0},
    "drawn by topic from 4,000": {"where": "topic", "steps": 0.3, "by": "topic"},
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


def rescored(outputs: pd.DataFrame, scale: tuple, seed: int, by: str | None = None) -> dl.History:
    rows = outputs.drop(columns=["old", "new"]).assign(score=outputs.old, judge="old")
    history = dl.load(rows, scale=scale)
    if len(outputs) <= CALLS:
        return history.add(outputs[["item_id"]].assign(score=outputs.new, judge="new"))
    drawn = dl.rescore_set(history, CALLS, by=by, seed=seed)
    scores = outputs.set_index("item_id").new[drawn.to_pandas().item_id].rename("score")
    return history.add(scores.reset_index().assign(judge="new"), drawn=drawn)


def searched(world: dict, effect: float, seed: int) -> pd.DataFrame:
    """Return the strata that were named."""
    rng, size = np.random.default_rng(seed), world.get("turns", 1)
    n = OUTPUTS if "by" in world else CALLS
    outputs = columns(rng, n // size).loc[lambda rows: rows.index.repeat(size)]
    outputs = outputs.reset_index(drop=True).assign(item_id=[f"o{i}" for i in range(n)])
    inside = {
        "topic": outputs.topic == "a",
        "flag": outputs.flag,
        "turns": outputs.turns > outputs.turns.quantile(0.75),
    }[world["where"]].to_numpy()
    if "sd" in world:
        old = 5 + rng.normal(0, 0.5, n)
        move = rng.normal(0, world["sd"], n)
        if size > 1:
            outputs["conversation_id"] = [f"c{i // size}" for i in range(n)]
            shared = rng.normal(0, world["sd"], (2, n // size)).repeat(size, axis=1)
            old, move = old + shared[0], (move + shared[1]) / 2**0.5
        move += effect * inside
    else:
        old, chance = rng.integers(2, 8, n), world["steps"]
        move = rng.choice([-1, 0, 1], n, p=[chance / 2, 1 - chance, chance / 2])
        move += inside & (rng.random(n) < effect)
    if world.get("weighted"):
        outputs["weight"] = rng.lognormal(0, 0.7, n)
    outputs = outputs.assign(old=np.clip(old, 0, 10), new=np.clip(old + move, 0, 10))
    return dl.trial(rescored(outputs, (0, 10), seed, world.get("by"))).where


def search(draws: int) -> None:
    print(f"{'world':28} {'found alone':>11} {'covered':>8} {'named with no effect':>21}")
    for name, world in WORLDS.items():
        alone = covered = invented = 0
        for seed in range(draws):
            where = searched(world, EFFECT, seed)
            if len(where) == 1 and _is_right(where.iloc[0], world["where"]):
                alone += 1
                covered += where.low[0] <= EFFECT <= where.high[0]
            invented += len(searched(world, 0.0, draws + seed)) > 0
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
            before, after = scores(np.random.default_rng(seed + 1), CALLS)
            outputs = pd.DataFrame({"item_id": range(CALLS), "old": before, "new": after})
            outputs = outputs.astype({"item_id": str})
            matched = dl.trial(rescored(outputs, (0, 1), seed), pass_at=bar).threshold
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
            statuses[dl.trial(rescored(outputs, (1, 7), seed)).status] += 1
        print(f"{name}:", "; ".join(f"{status} {n / draws:.1%}" for status, n in statuses.items()))


def labels(draws: int) -> None:
    """Sixty labels, drawn by the trial or at random. The old judge is right 78% of the time."""

    def verdicts(rng: np.random.Generator, n: int, mends: bool) -> pd.DataFrame:
        good = rng.random(n) < 0.7
        old = np.where(good, rng.random(n) > 0.2, rng.random(n) < 0.25)
        new = old ^ (rng.random(n) < 0.12)
        if mends:
            new = np.where(rng.random(n) < 0.4, good, old) ^ (rng.random(n) < 0.02)
        return pd.DataFrame({"old": old, "new": new, "truth": good}).astype(int)

    for name, mends in (("an edit that mends", True), ("an edit that adds noise", False)):
        everything = verdicts(np.random.default_rng(0), 2_000_000, mends)
        right = everything[["old", "new"]].eq(everything.truth, axis=0).mean()
        youden = everything.groupby("truth").mean().diff().iloc[1]
        truths, results = (right.new - right.old, youden.new - youden.old), {}
        for seed in range(draws):
            outputs = verdicts(np.random.default_rng(seed + 1), CALLS, mends)
            outputs["item_id"] = [f"o{i}" for i in range(CALLS)]
            history = rescored(outputs.drop(columns="truth"), (0, 1), seed)
            ways = {
                "drawn": dl.trial(history).to_label(60, seed=seed),
                "at random": outputs[["item_id"]].sample(60, random_state=seed),
            }
            for way, chosen in ways.items():
                truth = outputs.set_index("item_id").truth[chosen.item_id].to_numpy()
                given = history.add(chosen.assign(score=truth, judge="rater-1", kind="human"))
                versions = dl.trial(given).people.versions
                gains = zip((versions.closer, versions.sharper), truths, strict=True)
                results.setdefault(way, []).append(
                    [
                        versions.verdict == ("more right" if mends else "less right"),
                        versions.closer.estimate - truths[0],
                        *(gain.low <= true <= gain.high for gain, true in gains),
                    ]
                )
        for way, rows in results.items():
            text = "named {:.0%}, bias {:+.3f}, closeness covered {:.0%}, discrimination {:.0%}"
            print(f"{name}, {way}:", text.format(*np.mean(rows, axis=0)), flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (search, threshold, conclusions, labels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.draws)


if __name__ == "__main__":
    main()
