import numpy as np
import pandas as pd

import digline_lab as dl


def rows(n=600, **columns):
    i = np.arange(n)
    return pd.DataFrame(
        {
            "item_id": [f"day{k // 10}-{k}" for k in i],
            "score": 1 + i % 5,
            "judge": "v5",
            "scored_at": pd.Timestamp("2026-09-01", tz="UTC") + pd.to_timedelta(i * 144, "min"),
            "topic": np.where(i % 10, "billing", "limits"),
            "input": "Où?",
            "output": [f"answer {k}" for k in i],
        }
    ).assign(**columns)


def history(n=600, **columns):
    return dl.load(rows(n, **columns), scale=(1, 5))


def numbers(texts):
    return np.array([int(text.split()[-1]) for text in texts])


def human(history):
    return history.sql(
        "select item_id, judge::text as judge, value, round::text as round from scores "
        "where purpose = 'review' order by all"
    )
