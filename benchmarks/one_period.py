"""Restating one period with the rest of the history as clues, beside PPI++ on the same calls.

    python benchmarks/one_period.py DATA [--draws 150] [--held-out]

DATA holds hanna/ and nq301/. On HANNA the old judge's five other criteria are in the history. On
NQ301 the new judge has scored another system's answers to the same questions, a period later.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_pointestimate

import digline_lab as dl

HANNA = {
    False: [
        ("Beluga-13B/ep1", "Beluga-13B/ep4", "Relevance"),
        ("ChatGPT/ep1", "ChatGPT/ep3", "Coherence"),
        ("Beluga-13B/ep1", "ChatGPT/ep1", "Engagement"),
    ],
    True: [
        ("Mistral-7B/ep1", "OrcaPlatypus/ep1", "Empathy"),
        ("OrcaPlatypus/ep1", "OrcaPlatypus/ep2", "Complexity"),
        ("Llama-13B/ep1", "Beluga-13B/ep2", "Surprise"),
        ("ChatGPT/ep2", "ChatGPT/ep4", "Relevance"),
    ],
}
# The old judge, the new one, and the two systems' places in alphabetical order.
NQ301 = {
    False: [("text-davinci-003", "gpt-4", 0, 1), ("bem", "gpt-4", 2, 3)],
    True: [
        ("text-davinci-003", "gpt-4", 4, 5),
        ("bem", "text-davinci-003", 6, 7),
        ("bem", "gpt-4", 10, 11),
        ("text-davinci-003", "gpt-4", 9, 8),
    ],
}


def hanna(data, old, new, criterion):
    scores = pd.read_parquet(data / "hanna/scores.parquet")
    scores["criterion"] = scores["criterion"].str.capitalize()
    own = scores[scores["criterion"] == criterion]
    both = own.pivot(index="item_id", columns="judge", values="score")[[old, new]].dropna()
    rows = scores[(scores["judge"] == old) & scores["item_id"].isin(both.index)]
    rows = rows[["item_id", "criterion", "score"]].assign(judge="old", period="2026Q3")
    return dl.load(rows, scale=(1, 5)), criterion, both.set_axis(["old", "new"], axis=1), 200


def nq301(data, old, new, first, second):
    scores = pd.read_parquet(data / "nq301/scores.parquet")
    wide = scores.pivot(index=["item_id", "group"], columns="judge", values="score")[[old, new]]
    texts = pd.read_parquet(data / "nq301/outputs.parquet")[["item_id", "question", "output"]]
    wide = wide.dropna().set_axis(["old", "new"], axis=1).reset_index().merge(texts)
    wide["item_id"] = pd.factorize(wide["question"])[0].astype(str)
    systems = sorted(wide["group"].unique())
    was, now = (wide[wide["group"] == systems[place]] for place in (first, second))
    rows = [
        part[["item_id", "output"]].assign(judge=judge, score=part[judge], period=period)
        for part, judge, period in ((was, "old", "2026Q3"), (now, "new", "2026Q4"))
    ]
    return dl.load(pd.concat(rows), scale=(0, 1)), "score", was.set_index("item_id"), 100


def measure(history, criterion, both, calls, draws):
    truth, ours, theirs = both["new"].mean(), [], []
    for seed in range(draws):
        drawn = dl.rescore_set(history, calls, criterion=criterion, seed=seed)
        rows = drawn.to_pandas()[["item_id", "period", "design"]]
        rows = rows.assign(judge="new", criterion=criterion, score=rows["item_id"].map(both["new"]))
        row = dl.restate(history.add(rows), "new", criterion=criterion).to_pandas().iloc[0]
        ours.append((row["estimate"], row["rescore_low"] <= truth <= row["rescore_high"]))
    rng, old, new = np.random.default_rng(0), both["old"].to_numpy(), both["new"].to_numpy()
    for _ in range(10 * draws):
        seen, rest = np.split(rng.permutation(len(old)), [calls])
        theirs.append(ppi_mean_pointestimate(new[seen], old[seen], old[rest])[0])
    estimates, covered = np.array(ours, float).T
    ratio = np.mean((np.array(theirs) - truth) ** 2) / np.mean((estimates - truth) ** 2)
    return {"error ratio": ratio, "coverage": covered.mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=150)
    parser.add_argument("--held-out", action="store_true", help="pairs that nothing was tuned on")
    given = parser.parse_args()
    rows = {
        f"{make.__name__}: {', '.join(map(str, case))}": measure(
            *make(given.data, *case), given.draws
        )
        for make, cases in ((hanna, HANNA), (nq301, NQ301))
        for case in cases[given.held_out]
    }
    table = pd.DataFrame(rows).T
    print(table.round(2).to_string())
    print(f"median {table['error ratio'].median():.2f}, worst {table['error ratio'].min():.2f}")


if __name__ == "__main__":
    main()
