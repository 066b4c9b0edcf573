"""False claims, power and coverage with clusters and weights, on synthetic worlds.

    python benchmarks/clusters.py [--draws 400] [--public FOLDER]

No cluster is declared. With the folder of the public data, LLMJudge's real queries are also dealt
at random into two quarters.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import digline_lab as dl

STARTS = {"2026Q3": pd.Timestamp("2026-07-01"), "2026Q4": pd.Timestamp("2026-10-01")}


def quarter(rng, period, n, shock):
    """Both judges' grades of one latent quality. `shock` adds to it, and may add columns."""
    seconds = rng.integers(0, 91 * 86400, n)
    rows = pd.DataFrame(
        {
            "item_id": [f"{period}-{i}" for i in range(n)],
            "produced_at": STARTS[period] + pd.to_timedelta(seconds, unit="s"),
            "topic": rng.choice(list("abcd"), n),
        }
    )
    rows.attrs = {"period": period, "day": seconds // 86400}
    quality = 3.5 + rng.normal(0, 0.8, n) + shock(rows, rng)
    kinder = 0.3 + 0.6 * rows.attrs.get("flagged", 0)
    for judge, lift, noise in (("v4", 0, 0.5), ("v5", kinder, 0.25)):
        rows[judge] = np.clip(np.round(quality + lift + rng.normal(0, noise, n)), 1, 5)
    rows.attrs = {}
    return rows


def independent(rows, rng):
    """No clusters, but columns that could be taken for them: a length, and 200 intents."""
    rows["tokens"] = rng.integers(20, 400, len(rows))
    intent = rng.integers(0, 200, len(rows))
    rows["intent"] = [f"intent {i}" for i in intent]
    return (rows["tokens"] - 210) / 300 + np.sin(intent) * 0.3


def conversations(rows, rng):
    conversation = np.arange(len(rows)) // 8
    rows["conversation_id"] = [f"{rows.attrs['period']}-{c}" for c in conversation]
    return rng.normal(0, 0.6, conversation.max() + 1)[conversation]


def days(rows, rng, sd=0.15):
    return rng.normal(0, sd, 91)[rows.attrs["day"]]


def mild_days(rows, rng):
    return days(rows, rng, sd=0.08)


def weeks(rows, rng):
    week = rows["produced_at"].dt.isocalendar().week.to_numpy(int)
    return rng.normal(0, 0.15, 54)[week]


def customers(rows, rng):
    """300 customers in both quarters, whose volume changes from one to the next."""
    volume = rng.lognormal(0, 1, 300)
    customer = rng.choice(300, len(rows), p=volume / volume.sum())
    rows["account"] = [f"account {c}" for c in customer]
    return np.tile([-0.4, 0.0, 0.4], 100)[customer]


def oversampled(rows, rng):
    """5% of the traffic is flagged. The log takes more of it, and says so in `weight`."""
    share = 0.1 if rows.attrs["period"] == "2026Q3" else 0.4
    flagged = np.arange(len(rows)) < share * len(rows)
    rows["weight"] = np.where(flagged, 0.05 / share, 0.95 / (1 - share))
    rows.attrs["flagged"] = flagged
    return -1.5 * flagged


def weighted_conversations(rows, rng):
    return oversampled(rows, rng) + conversations(rows, rng)


WORLDS = [
    independent,
    conversations,
    days,
    mild_days,
    weeks,
    customers,
    oversampled,
    weighted_conversations,
]


def reported(quarters, judges, **options):
    parts = [
        rows.drop(columns=["v4", "v5"]).assign(judge=judge, score=rows[judge])
        for rows, judge in zip(quarters, judges, strict=True)
    ]
    return dl.load(pd.concat(parts), scale=(1, 5), **options)


def truth(world):
    rng = np.random.default_rng(99)
    rows = pd.concat([quarter(rng, "2026Q3", 4000, world) for _ in range(300)])
    return np.average(rows["v5"], weights=rows.get("weight"))


def one_draw(world, seed, level):
    rng = np.random.default_rng(seed)
    quarters = [quarter(rng, period, 4000, world) for period in STARTS]
    measured = dl.compare(reported(quarters, ["v5", "v5"]))
    unclustered = dl.compare(reported(quarters, ["v5", "v5"], columns={"cluster": "item_id"}))
    history = reported(quarters, ["v4", "v5"])
    drawn = dl.rescore_set(history, 400, by="topic", seed=seed)
    scored = quarters[0][quarters[0]["item_id"].isin(drawn.to_pandas()["item_id"])]
    history = history.add(scored[["item_id"]].assign(judge="v5", score=scored["v5"]), drawn=drawn)
    restated, sampled = dl.restate(history).to_pandas().iloc[0], dl.compare(history).product
    better = lambda rows, rng: world(rows, rng) + 0.25  # noqa: E731
    improved = [quarters[0], quarter(rng, "2026Q4", 4000, better)]
    return {
        "clusters found": measured.cluster is not None,
        "false claim": measured.product.excludes_zero,
        "same, ignoring clusters": unclustered.product.excludes_zero,
        "false claim, restated": sampled.excludes_zero,
        "restated level covered": restated["low"] <= level <= restated["high"],
        "gain of 0.2 found": dl.compare(reported(improved, ["v5", "v5"])).verdict == "better",
        "width over unclustered": width(measured.product) / width(unclustered.product),
    }


def width(estimate):
    return estimate.high - estimate.low


def real_queries(folder, draws):
    scores = pd.read_parquet(folder / "llmjudge/scores.parquet")
    rng, claims = np.random.default_rng(0), []
    for _ in range(draws):
        rows = scores[scores["judge"] == rng.choice(scores["judge"].unique())]
        queries = rng.permutation(rows["group"].unique())
        period = np.where(rows["group"].isin(queries[: len(queries) // 2]), *STARTS)
        history = dl.load(rows.assign(period=period, judge="judge"), scale=(0, 3))
        claims.append(dl.compare(history).product.excludes_zero)
    return np.mean(claims)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--public", type=Path)
    given = parser.parse_args()
    rows = {}
    for world in WORLDS:
        level = truth(world)
        draws = pd.DataFrame(one_draw(world, seed, level) for seed in range(given.draws))
        rows[world.__name__.replace("_", " ")] = draws.mean()
    print(pd.DataFrame(rows).T.round(3).to_string())
    if given.public:
        print(f"real queries, false claim: {real_queries(given.public, given.draws):.3f}")


if __name__ == "__main__":
    main()
