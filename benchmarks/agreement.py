"""Check `agreement` against scikit-learn, krippendorff and ppi-python.

    python benchmarks/agreement.py FOLDER [--trials 500]

FOLDER holds hanna/scores.parquet (Chhun et al. 2024) and nq301/scores.parquet (Kamalloo et al.
2023), with item_id, judge, score and, for HANNA, criterion. The coverage trials are synthetic.
"""

import argparse
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci
from sklearn.metrics import cohen_kappa_score

import digline_lab as dl

TRAFFIC, LABELS, RATE = 2000, 60, 0.91
# How often the judge passes what people pass, and fails what they fail.
JUDGES = {"sharp": (0.99, 0.9), "fair": (0.97, 0.7), "weak": (0.95, 0.4), "blind": (0.99, 0.1)}


def differences(rows: pd.DataFrame, scale: tuple[int, int], raters: list[str]) -> list[dict]:
    """Our figures less the libraries', for every judge against the first rater and for people."""
    rows = rows.assign(score=rows["score"].round())  # scikit-learn takes whole grades only
    wide = rows.pivot(index="item_id", columns="judge", values="score")
    history, grades = dl.load(rows, scale=scale), range(scale[0], scale[1] + 1)

    def compare(ours: pd.Series, names: list[str]) -> dict:
        level = "nominal" if len(grades) == 2 else "interval"
        alpha = krippendorff.alpha(wide[names].T.to_numpy(), level_of_measurement=level)
        found = {"alpha": ours["alpha"] - alpha}
        if len(names) == 2:
            both = wide[names].dropna().to_numpy(int).T
            kappa = cohen_kappa_score(*both, labels=list(grades), weights="quadratic")
            found["kappa"] = ours["kappa"] - kappa
        return found

    table = dl.agreement(history, people=raters[0]).to_pandas()
    found = [compare(row, [raters[0], row["judge"]]) for _, row in table.iterrows()]
    for some in (raters[:2], raters):
        among = dl.agreement(history, table["judge"][0], people=some).to_pandas().iloc[-1]
        found.append(compare(among, some))
    return found


def public(folder: Path) -> None:
    raters = ["human:1", "human:2", "human:3"]
    for name, scale in (("nq301", (0, 1)), ("hanna", (1, 5))):
        rows = pd.read_parquet(folder / name / "scores.parquet")
        parts = [part for _, part in rows.groupby("criterion")] if "criterion" in rows else [rows]
        found = pd.DataFrame(d for part in parts for d in differences(part, scale, raters)).abs()
        for column in found:
            n, most = found[column].count(), found[column].max()
            print(f"{name}: {n} values of {column}, largest difference {most:.1e}")


def trial(keeps: float, catches: float, rng: np.random.Generator) -> dict:
    people = rng.random(TRAFFIC) < RATE
    judge = (rng.random(TRAFFIC) < np.where(people, keeps, 1 - catches)).astype(float)
    ids, labels = np.arange(TRAFFIC).astype(str), people[:LABELS].astype(float)
    rows = {
        "item_id": [*ids, *ids[:LABELS]],
        "judge": ["judge"] * TRAFFIC + ["human"] * LABELS,
        "score": [*judge, *labels],
    }
    found = dl.agreement(dl.load(pd.DataFrame(rows), scale=(0, 1)))
    low, high = found.quality.loc[0, ["low", "high"]]
    ppi = np.ravel(ppi_mean_ci(labels, judge[:LABELS], judge[LABELS:], alpha=0.05))
    passes = RATE * keeps + (1 - RATE) * (1 - catches)
    chance = RATE * passes + (1 - RATE) * (1 - passes)
    kappa = (RATE * keeps + (1 - RATE) * catches - chance) / (1 - chance)
    return {
        "covers": low <= RATE <= high,
        "width": high - low,
        "ppi covers": ppi[0] <= RATE <= ppi[1],
        "ppi width": ppi[1] - ppi[0],
        "kappa covers": found.kappa.low <= kappa <= found.kappa.high,
    }


def coverage(trials: int) -> None:
    rng = np.random.default_rng(0)
    rates = {
        name: pd.DataFrame(trial(*judge, rng) for _ in range(trials)).mean()
        for name, judge in JUDGES.items()
    }
    print(f"\n{LABELS} labels of {TRAFFIC} outputs at a {RATE:.0%} pass rate, {trials} trials, %")
    print((100 * pd.DataFrame(rates).T).round(1).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=500)
    arguments = parser.parse_args()
    public(arguments.folder)
    coverage(arguments.trials)
