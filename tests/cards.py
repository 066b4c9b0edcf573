"""Synthetic histories with several suites and criteria, whose truth is known."""

import numpy as np
import pandas as pd

import digline_lab as dl

SUITES = ("billing", "search", "support")
CRITERIA = ("accuracy", "brevity", "grounding", "helpfulness", "tone", "toxicity")
STARTS = {"2026Q1": "2026-01-01", "2026Q2": "2026-04-01", "2026Q3": "2026-07-01"}
STARTS |= {"2026Q4": "2026-10-01"}


def outputs(
    n=300,
    seed=1,
    *,
    shifts=None,
    kinder=0.0,
    suites=SUITES,
    criteria=CRITERIA,
    periods=("2026Q3", "2026Q4"),
    fixed=False,
):
    """One row per output and criterion, with the scores of `v4` and of `v5` on a scale of 1 to 5.

    `shifts` moves the last period's mean of some (suite, criterion). v5 adds a step with chance
    `kinder`. With `fixed`, every period answers the same items.
    """
    rng, parts = np.random.default_rng(seed), []
    for suite in suites:
        level = {name: rng.integers(2, 4, n) for name in criteria}
        for period in periods:
            at = pd.Timestamp(STARTS[period]) + pd.to_timedelta(rng.uniform(0, 90, n), unit="D")
            shared = {
                "item_id": [f"{suite}-{'case' if fixed else period}-{i}" for i in range(n)],
                "suite": suite,
                "produced_at": at.floor("s"),
                "topic": rng.choice(["refunds", "plans", "login"], n),
            }
            for name in criteria:
                shift = (shifts or {}).get((suite, name), 0) * (period == periods[-1])
                old = (level[name] if fixed else rng.integers(2, 4, n)) + (rng.random(n) < 0.2)
                old = old + np.sign(shift) * (rng.random(n) < abs(shift))
                new = np.minimum(old + (rng.random(n) < kinder), 5)
                parts.append(pd.DataFrame({**shared, "criterion": name, "v4": old, "v5": new}))
    return pd.concat(parts, ignore_index=True)


def scored(rows, judge):
    return rows.assign(score=rows[judge], judge=judge).drop(columns=["v4", "v5"])


def reported(rows, *, changed=False):
    """The routine scores: by v4 or, from October on if the judge `changed`, by v5."""
    late = (rows.produced_at >= "2026-10-01") & changed
    return pd.concat([scored(rows[~late], "v4"), scored(rows[late], "v5")], ignore_index=True)


def load(table, **options):
    harms = [name for name in ["toxicity"] if name in set(table.criterion)]
    return dl.load(table, **{"scale": (1, 5), "lower_is_better": harms, **options})


def rescores(rows, chosen=None):
    """v5's scores of the outputs before October, or of those with the `chosen` ids."""
    rows = rows[rows.produced_at < "2026-10-01"]
    rows = rows if chosen is None else rows[rows.item_id.isin(chosen)]
    return scored(rows, "v5").assign(purpose="rescore")
