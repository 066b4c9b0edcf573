"""Plant causes in synthetic worlds, and count how often `triage` names them and `control` alerts.

    python benchmarks/triage.py [--trials 250] [--labels 20 60 200 600]

Each cause is worth 15 points, raters slip on 2% of labels, and the earlier sample is re-labelled.
Half of the worlds have a canary and a silent drift; the rest have no canary and an edited judge.
"""

import argparse
from itertools import combinations

import pandas as pd

import digline_lab as dl
from digline_lab.synthetic.triage import world

EXPLANATIONS = ("judge", "humans", "product")
WORLDS = [*(c for size in range(3) for c in combinations(EXPLANATIONS, size)), ("slice",)]


def trial(causes: tuple[str, ...], labels: int, relabel: float, seed: int) -> dict[str, bool]:
    drift = ("silent", "edit")[seed % 2]
    again = round(relabel * labels)
    rows = world(*causes, labels=labels, relabel=again, drift=drift, text=False, seed=seed)
    history = dl.load(rows, scale=(0, 1))
    status = dl.triage(history).status
    planted = {"humans" if cause == "slice" else cause for cause in causes}
    named = {name for name in EXPLANATIONS if status[name] == "supported"}
    return {
        "all named": planted <= named,
        "falsely named": bool(named - planted),
        "falsely ruled out": any(status[name] == "ruled out" for name in planted),
        "control alerts": dl.control(history).to_pandas()["alert"].iloc[-1],
    }


def main(trials: int, sizes: list[int], relabel: float) -> None:
    for labels in sizes:
        rates = {
            " + ".join(causes) or "none": pd.DataFrame(
                trial(causes, labels, relabel, place * trials + seed) for seed in range(trials)
            ).mean()
            for place, causes in enumerate(WORLDS)
        }
        print(f"\n{labels} labels a round, % of {trials} trials")
        print((100 * pd.DataFrame(rates).T).round(1).to_string(), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=250)
    parser.add_argument("--labels", type=int, nargs="+", default=[20, 60, 200, 600])
    parser.add_argument("--relabel", type=float, default=1.0, help="the share that is re-labelled")
    arguments = parser.parse_args()
    main(arguments.trials, arguments.labels, arguments.relabel)
