"""Synthetic histories of the shapes that strain a chart."""

import numpy as np
import pandas as pd

import digline_lab as dl

AWKWARD = ["$5 to $9", "_x", "<b>=1+1", r"$\frac{a}_b_c$"]
LONG = [
    f"Enterprise customers asking about invoices, refunds and taxes, region {i}" for i in range(40)
]


def history(
    periods=4, judges=2, strata=("a", "b"), *, length="Q", each=120, trend=0.05, rescored=1.0,
    skip=(), scale=None, names=None,
):  # fmt: skip
    """Judges take turns, each kinder than the last. The newest re-scores a share of every
    earlier period but those in `skip`, on its own `scale` if one is given."""
    rng = np.random.default_rng(0)
    spans = pd.period_range("2020-01-01", periods=periods, freq=length)
    period = np.repeat(np.arange(periods), each)
    start, end = spans.start_time[period], spans.end_time[period]
    turn = period * judges // periods
    names = np.array(names or [f"v{j + 1}" for j in range(judges)])
    quality = 3.2 + trend * period + rng.normal(0, 0.9, len(period))
    rows = pd.DataFrame(
        {
            "item_id": np.arange(len(period)).astype(str),
            "produced_at": start + (end - start) * rng.uniform(0.001, 0.999, len(period)),
            "topic": rng.choice(list(strata), len(period)),
            "judge": names[turn],
            "score": (quality + 0.5 * turn / judges).round().clip(1, 5),
        }
    )
    drift = 0.4 * np.sin(period) * bool(skip)
    newest = (quality + 0.5 * (judges - 1) / judges + drift).round().clip(1, 5)
    again = (turn < judges - 1) & (rng.random(len(period)) < rescored) & ~np.isin(period, skip)
    second = rows.assign(judge=names[-1], score=newest, purpose="rescore")[again]
    if scale is None:
        return dl.load(pd.concat([rows, second]), scale=(1, 5), period=length)
    last = turn == judges - 1
    new = pd.concat([rows[last].assign(purpose="routine"), second])
    new["score"] = np.interp(new["score"], (1, 5), scale)
    return dl.load(rows[~last], scale=(1, 5), period=length).add(new, scale=scale)
