"""Synthetic scores as a warehouse would hold them, and a check that two results agree."""

import numpy as np
import pandas as pd

import digline_lab as dl

SCALE = (1, 5)


def traffic(n=6_000, seed=0):
    """A year's outputs with both judges' scores. The turns of a conversation vary together."""
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2026-01-01 09:00", tz="UTC")
    produced_at = start + pd.to_timedelta(np.sort(rng.integers(0, 364 * 86_400, n)), unit="s")
    partial = rng.random(n) < 0.4
    mood = rng.integers(-1, 2, n // 4 + 1)[np.arange(n) // 4]
    old = np.clip(np.where(partial, rng.integers(2, 4, n), rng.integers(3, 5, n)) + mood, 1, 5)
    return pd.DataFrame(
        {
            "item_id": [f"answer-{i}" for i in range(n)],
            "produced_at": produced_at.as_unit("us"),
            "topic": np.where(partial, "partial", "complete"),
            "conversation_id": [f"c{i // 4}" for i in range(n)],
            "length": rng.integers(10, 900, n),
            "weight": rng.choice([1.0, 1.5, 12.0], n),
            "output": [f"Text of answer {i}" for i in range(n)],
            "v4": old,
            "v5": np.minimum(old + (partial & (rng.random(n) < 0.6)), 5),
        }
    )


def scored(outputs, judge, purpose="routine", **more):
    rows = outputs.drop(columns=["v4", "v5"])
    scored_at = rows["produced_at"] + pd.Timedelta(hours=1)
    if purpose != "routine":
        scored_at = pd.Timestamp("2026-12-31 12:00", tz="UTC").as_unit("us")
    stated = {"judge": judge, "purpose": purpose, "scored_at": scored_at}
    return rows.assign(score=outputs[judge].astype(float), **stated).assign(**more)


def as_reported(outputs):
    """v4 scored until September and v5 from October on. A few calls failed."""
    is_late = outputs["produced_at"] >= "2026-10-01"
    rows = pd.concat([scored(outputs[~is_late], "v4"), scored(outputs[is_late], "v5")])
    rows.loc[rows.index[::97], "score"] = np.nan
    return rows


def with_rescores(outputs, sample=150):
    """v5 has also scored all of the third quarter, and a sample of the first half."""
    quarter = outputs["produced_at"].dt.quarter
    again = pd.concat([outputs[quarter == 3], outputs[quarter < 3].sample(sample, random_state=1)])
    return pd.concat([as_reported(outputs), scored(again, "v5", "rescore")], ignore_index=True)


def both(warehouse, rows, **options):
    """Return the history of some rows as loaded, and as connected."""
    options = {"scale": SCALE, **options}
    table = warehouse.store(rows)
    return dl.load(rows, **options), dl.connect(warehouse.connection, table, **options)


def assert_same(loaded, connected, *, notes=True):
    """Two results have the same words, and the same numbers to 1e-9."""
    assert connected.finding == loaded.finding
    if notes:
        assert connected.notes == loaded.notes, set(connected.notes) ^ set(loaded.notes)
    pd.testing.assert_frame_equal(connected.to_pandas(), loaded.to_pandas(), rtol=0, atol=1e-9)


def agree(histories, analysis, *arguments, **keywords):
    results = [analysis(history, *arguments, **keywords) for history in histories]
    assert_same(*results)
    return results[1]
