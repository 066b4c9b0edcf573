"""The scorecard's speed, its false claims and its power, and the gate behind a kinder judge.

python benchmarks/scorecard.py speed [--wide]
python benchmarks/scorecard.py claims [--draws 200]
python benchmarks/scorecard.py gate [--draws 100]
"""

from __future__ import annotations

import argparse
import time

import numpy as np
import pandas as pd

import digline_lab as dl

SUITES = ["billing", "search", "support"]
CRITERIA = ["accuracy", "brevity", "grounding", "helpfulness", "tone", "toxicity"]
START, CHANGE = pd.Timestamp("2026-07-01"), pd.Timestamp("2026-10-01")
FALL = 0.25  # in the one cell that changes, for the power


def outputs(size: int, rng: np.random.Generator, suites: list[str] = SUITES) -> pd.DataFrame:
    """Outputs of two quarters, in order of time."""
    seconds = np.sort(rng.integers(0, 184 * 86_400, size))
    return pd.DataFrame(
        {
            "item_id": np.arange(size).astype(str),
            "suite": pd.Categorical(rng.choice(suites, size)),
            "topic": pd.Categorical(rng.choice(["account", "plans", "refunds"], size)),
            "produced_at": START + pd.to_timedelta(seconds, unit="s"),
        }
    )


def grades(means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return 1 + rng.binomial(4, (np.clip(means, 1, 5) - 1) / 4)


def with_new_judge(
    rows: pd.DataFrame, criteria: list[str], calls: int, rng: np.random.Generator
) -> dl.History:
    """A kinder judge scores the second quarter, and then one set of the first."""
    late = (rows["produced_at"] >= CHANGE).to_numpy()
    kinder = np.minimum(rows[criteria] + (rng.random((len(rows), len(criteria))) < 0.3), 5)
    reported = rows.assign(judge=np.where(late, "v5", "v4"))
    reported.loc[late, criteria] = kinder[late]
    history = loaded(reported, criteria)
    drawn = dl.rescore_set(history, calls, seed=int(rng.integers(2**31)))
    chosen = drawn.to_pandas()["item_id"].astype(int)
    again = kinder.loc[chosen].assign(item_id=rows["item_id"][chosen], judge="v5")
    return history.add(again, columns={"score": criteria}, drawn=drawn)


def loaded(rows: pd.DataFrame, criteria: list[str], scale: tuple[int, int] = (1, 5)) -> dl.History:
    return dl.load(rows, scale=scale, columns={"score": criteria}, lower_is_better=[])


def speed(wide: bool) -> None:
    """2,000,000 scores or, if `wide`, 2,000,000 outputs with six scores each."""
    rng = np.random.default_rng(0)
    rows = outputs(2_000_000 if wide else 2_000_000 // len(CRITERIA) + 1, rng)
    rows = rows.assign(**{name: grades(np.full(len(rows), 3.8), rng) for name in CRITERIA})
    rows["tone"] = grades(3.8 - FALL * (rows["produced_at"] >= CHANGE).to_numpy(), rng)
    for name, load in (
        ("one judge", lambda: loaded(rows.assign(judge="v4"), CRITERIA)),
        ("a new judge, and a set of 1,200", lambda: with_new_judge(rows, CRITERIA, 1_200, rng)),
    ):
        history = load()
        wall, cpu = time.perf_counter(), time.process_time()
        card = dl.scorecard(history)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{name}: {len(card.rows)} cells in {wall:.2f} s ({cpu:.2f} s of CPU)")


def graded(rng: np.random.Generator) -> pd.DataFrame:
    """400 outputs a suite and quarter. Only tone in support changes."""
    rows = outputs(2_400, rng)
    fell = ((rows["suite"] == "support") & (rows["produced_at"] >= CHANGE)).to_numpy()
    return rows.assign(
        **{name: grades(3.8 - FALL * fell * (name == "tone"), rng) for name in CRITERIA}
    )


def rare_failures(rng: np.random.Generator) -> dl.History:
    """Fixed suites of 150 cases that pass 95% of the time; tone in support falls to 80%."""
    cases = pd.DataFrame({"item_id": np.arange(450), "suite": np.repeat(SUITES, 150)})
    rows = pd.concat([cases.assign(period=period) for period in ("2026Q3", "2026Q4")])
    fell = ((rows["suite"] == "support") & (rows["period"] == "2026Q4")).to_numpy()
    passes = {
        name: (rng.random(len(rows)) < 0.95 - 0.15 * fell * (name == "tone")).astype(int)
        for name in CRITERIA
    }
    return loaded(rows.assign(**passes, judge="v4"), CRITERIA, scale=(0, 1))


WORLDS = {
    "graded": lambda rng: loaded(graded(rng).assign(judge="v4"), CRITERIA),
    "rescored": lambda rng: with_new_judge(graded(rng), CRITERIA, 450, rng),
    "verdicts": rare_failures,
}


def claims(draws: int, worlds: list[str]) -> None:
    for name in worlds:
        false, found = 0, 0
        for seed in range(draws):
            rows = dl.scorecard(WORLDS[name](np.random.default_rng(seed))).to_pandas()
            real = (rows["suite"] == "support") & (rows["criterion"] == "tone")
            false += ((rows["verdict"] == "better") | (~real & (rows["verdict"] == "worse"))).any()
            found += (rows["verdict"][real] == "worse").all()
        print(
            f"{name}: a false claim on {false} of {draws} cards ({false / draws:.1%}); "
            f"the one real fall is named on {found / draws:.0%}",
            flush=True,
        )


def gate(draws: int) -> None:
    """One cell of 4,000 outputs a quarter, behind a judge that adds about 0.23."""
    for fall, calls in ((0.15, 20), (0.15, 100), (0.15, 400), (0, 100), (0, 400)):
        statuses = []
        for seed in range(draws):
            rng = np.random.default_rng(seed)
            rows = outputs(8_000, rng, ["support"])
            rows["tone"] = grades(3.8 - fall * (rows["produced_at"] >= CHANGE).to_numpy(), rng)
            statuses.append(dl.check(with_new_judge(rows, ["tone"], calls, rng)).status)
        exits = {status: statuses.count(status) for status in (0, 1, 3)}
        print(f"a fall of {fall}, {calls} re-scored: exits {exits}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "claims", "gate"])
    parser.add_argument("--wide", action="store_true")
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--world", action="append", choices=list(WORLDS))
    arguments = parser.parse_args()
    if arguments.what == "speed":
        speed(arguments.wide)
    elif arguments.what == "claims":
        claims(arguments.draws, arguments.world or list(WORLDS))
    else:
        gate(arguments.draws)
