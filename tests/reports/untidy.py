"""Synthetic histories with what real scores carry: weights, clusters, variants, direction, named
periods and rollbacks."""

import numpy as np
import pandas as pd

import digline_lab as dl


def outputs(periods, n=900, seed=0):
    """Outputs of two topics, with a normal `noise` and a uniform `lot` each."""
    rng = np.random.default_rng(seed)
    size = n * len(periods)
    return pd.DataFrame(
        {
            "item_id": [f"i{k}" for k in range(size)],
            "period": np.repeat(periods, n),
            "topic": np.resize(["billing", "refunds"], size),
            "judge": "v4",
            "noise": rng.normal(0, 0.8, size),
            "lot": rng.random(size),
        }
    )


def graded(rows, lift=0.0):
    return (3.3 + rows.noise + lift).round().clip(1, 5)


def load(rows, **options):
    return dl.load(rows.drop(columns=["noise", "lot"]), **options)


def attacks(**options):
    """The attack rate goes from 15% to 29%. In refunds it trebles, and in billing it falls."""
    rows = outputs(["2026Q2", "2026Q3", "2026Q4"], n=1600)
    late = np.where(rows.topic == "refunds", 0.52, 0.06)
    chance = np.where(rows.period == "2026Q4", late, 0.15)
    return load(rows.assign(criterion="attack", score=(rows.lot < chance).astype(int)), **options)


def weighted():
    """Failures are oversampled in 2026Q4. Both weighted means are 4.40."""
    rows = outputs(["2026Q3", "2026Q4"], n=1000)
    late, place = rows.period == "2026Q4", rows.index % 1000
    failed = np.where(late, place < 400, place < 200)
    weight = np.where(late, np.where(failed, 0.5, 4 / 3), 1.0)
    return load(rows.assign(score=np.where(failed, 2, 5), weight=weight), scale=(1, 5))


def conversations():
    """Ten turns of a conversation vary together, and nothing changes."""
    rows = outputs(["2026Q3", "2026Q4"])
    mood = np.random.default_rng(1).normal(0, 1, len(rows))[rows.index // 10]
    rows = rows.assign(conversation_id=[f"c{k // 10}" for k in rows.index])
    return load(rows.assign(score=graded(rows, mood)), scale=(1, 5))


def variants(periods=("2026Q2", "2026Q3", "2026Q4"), alone=()):
    """B answers A's items, better on billing and worse on refunds. In `alone` only A answers."""
    rows = outputs(list(periods), n=500)
    a = rows.assign(variant="A", score=graded(rows))
    b = rows.assign(variant="B", score=graded(rows, np.where(rows.topic == "billing", 0.9, -0.3)))
    return load(pd.concat([a, b[~b.period.isin(alone)]]), scale=(1, 5))


def named(**options):
    """The candidate is better than prod, and sorts before it."""
    rows = outputs(["prod", "candidate", "nightly"])
    lift = np.where(rows.period == "candidate", 0.5, 0)
    return load(rows.assign(score=graded(rows, lift)), scale=(1, 5), **options)


def dated(takeovers, end="2026-12-31", rescored=(), share=1.0):
    """Judges take over on dates. Each in `rescored` re-scores a `share` of the others'."""
    days = pd.date_range(min(takeovers), end, freq="2h", inclusive="left")
    rows = outputs(["any"], n=len(days)).drop(columns="period").assign(produced_at=days)
    turn = pd.to_datetime(list(takeovers)).searchsorted(days, side="right") - 1
    lifts = {"v4": 0.0, "v5": 0.5, "v6": -0.4}
    rows["judge"] = np.array(list(takeovers.values()))[turn]
    parts = [rows.assign(score=graded(rows, rows.judge.map(lifts)))]
    for judge in rescored:
        again = rows[(rows.judge != judge) & (rows.lot < share)]
        parts.append(
            again.assign(judge=judge, score=graded(again, lifts[judge]), purpose="rescore")
        )
    return load(pd.concat(parts), scale=(1, 5))


DECLARED = {"lower_is_better": ["attack"], "labels": {"attack": "Successful attacks"}}
ROLLBACK = {"2026-04-01": "v4", "2026-07-01": "v5", "2026-10-01": "v4"}
BRIEF_ROLLBACK = {"2026-04-01": "v4", "2026-10-20": "v5", "2026-11-15": "v4"}
MID_QUARTER = {"2026-04-01": "v4", "2026-10-25": "v5"}
ON_TIME = {"2026-04-01": "v4", "2026-10-01": "v5"}

SHAPES = {
    "attacks": lambda: (attacks(**DECLARED), {"target": 0.1}),
    "unknown direction": lambda: (attacks(), {}),
    "weighted": lambda: (weighted(), {}),
    "conversations": lambda: (conversations(), {}),
    "variants": lambda: (variants(), {"variants": ("A", "B"), "target": 3.45}),
    "variants once": lambda: (variants(["2026Q4"]), {"variants": ("B", "A")}),
    "earlier variants": lambda: (variants(alone=["2026Q3", "2026Q4"]), {}),
    "named": lambda: (named(), {"before": "prod", "after": "candidate"}),
    "rollback": lambda: (dated(ROLLBACK, rescored=["v4"], share=0.3), {}),
    "brief rollback": lambda: (dated(BRIEF_ROLLBACK), {"target": 3}),
    "mid-quarter": lambda: (dated(MID_QUARTER, rescored=["v5"], share=0.3), {}),
    "third judge": lambda: (dated(ON_TIME, rescored=["v6"], share=0.4), {"to": "v6", "target": 3}),
    "no third judge": lambda: (dl.example(), {"to": "v4"}),
    "one week of January": lambda: (dated({"2026-04-01": "v4"}, end="2027-01-08"), {}),
}  # fmt: skip
