"""Untidy synthetic worlds with a known truth, for `claims.py`.

Each takes a random generator and returns a history, whose last two periods are compared. The
decorator gives the true change under the newest judge.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

import digline_lab as dl

WORLDS = {}
QUARTERS = ["2026Q1", "2026Q2", "2026Q3", "2026Q4"]


def world(change):
    def register(make):
        WORLDS[make.__name__.replace("_", " ")] = make, change
        return make

    return register


def grade(quality):
    return np.clip(np.round(quality), 1, 5)


def quarter(rng, period, n=4000, gain=0.0, unseen=None):
    """Both judges' grades. `unseen(rows)` is a part of quality that only the new judge sees."""
    day = rng.uniform(0, 90, n)
    rows = pd.DataFrame(
        {
            "item_id": [f"{period}-{i}" for i in range(n)],
            "produced_at": pd.Period(period).start_time + pd.to_timedelta(day * 86400 // 1, "s"),
            "topic": rng.choice(list("abcde"), n),
            "tokens": rng.lognormal(5.5, 0.7, n).astype(int),
            "day": day,
            "flagged": rng.random(n) < 0.25,
        }
    )
    quality = 3.4 + gain + rng.normal(0, 0.8, n)
    rows["v4"] = grade(quality + rng.normal(0, 0.25, n))
    rows["v5"] = grade(quality + 0.3 + (unseen(rows) if unseen else 0) + rng.normal(0, 0.25, n))
    return rows


def reported(quarters, *more):
    """v4 scored every quarter but the last. `more` names further columns that the log has."""
    kept = ["item_id", "produced_at", "topic", "tokens", *more]
    judges = ["v4"] * (len(quarters) - 1) + ["v5"]
    rows = [q[kept].assign(judge=j, score=q[j]) for q, j in zip(quarters, judges, strict=True)]
    return dl.load(pd.concat(rows), scale={"score": (1, 5)})


def rescored(history, rows, drawn=None):
    if drawn is not None:
        rows = rows[rows["item_id"].isin(drawn.to_pandas()["item_id"])]
    return history.add(rows[["item_id"]].assign(judge="v5", score=rows["v5"]), drawn=drawn)


def in_waves(rng, quarters, sizes=(130, 400), until_claim=False):
    history, rows, seed = reported(quarters), pd.concat(quarters), int(rng.integers(2**31))
    for n in sizes:
        history = rescored(
            history, rows, dl.rescore_set(history, n, by="topic", to="v5", seed=seed)
        )
        if until_claim and dl.compare(history).verdict in ("better", "worse"):
            break
    return history


def two_quarters(rng, unseen=None, gain=0.0):
    return [quarter(rng, "2026Q3", unseen=unseen), quarter(rng, "2026Q4", gain=gain, unseen=unseen)]


def paired_suite(before, after, scale):
    n = len(before)
    rows = {"item_id": np.tile(np.arange(n), 2), "period": np.repeat(QUARTERS[2:], n)}
    return dl.load(
        pd.DataFrame(rows).assign(score=np.append(before, after), judge="v5"), scale=scale
    )


@world(0.0)
def an_undeclared_random_sample(rng):
    quarters = two_quarters(rng)
    return rescored(reported(quarters), quarters[0].sample(400, random_state=rng))


@world(0.0)
def a_shadow_run_of_two_weeks(rng):
    quarters = two_quarters(rng, lambda rows: -0.5 * (rows["day"] > 70))
    return rescored(reported(quarters), quarters[0][quarters[0]["day"] > 76])


@world(0.0)
def a_shadow_run_topped_up_as_advised(rng):
    quarters = two_quarters(rng, lambda rows: -0.5 * (rows["day"] > 70))
    shadow = quarters[0][quarters[0]["day"] > 76]
    history = rescored(reported(quarters), shadow)
    more = dl.rescore_set(history, len(shadow) + 400, to="v5", focus="2026Q3")
    return rescored(history, quarters[0], more)


@world(0.0)
def short_outputs_only(rng):
    quarters = two_quarters(rng, lambda rows: 2.75 - 0.5 * np.log(rows["tokens"]))
    short = quarters[0][quarters[0]["tokens"] < 450]
    return rescored(reported(quarters), short.sample(400, random_state=rng))


@world(0.0)
def short_outputs_preferred(rng):
    quarters = two_quarters(rng, lambda rows: 2.75 - 0.5 * np.log(rows["tokens"]))
    rows = quarters[0]
    chance = 1 / np.maximum(rows["tokens"], 100)
    chosen = rng.choice(len(rows), 400, replace=False, p=chance / chance.sum())
    return rescored(reported(quarters), rows.iloc[chosen])


@world(0.0)
def mostly_failures_of_another_criterion(rng):
    quarters = two_quarters(rng, lambda rows: -0.8 * rows["flagged"])
    for rows in quarters:
        rows["criteria.polite"] = np.where(rows["flagged"], "fail", "pass")
    chosen = rng.random(4000) < np.where(quarters[0]["flagged"], 0.3, 0.04)
    return rescored(reported(quarters, "criteria.polite"), quarters[0][chosen])


@world(0.0)
def only_outputs_that_kept_their_text(rng):
    quarters = two_quarters(rng, lambda rows: -0.8 * rows["flagged"])
    for rows in quarters:
        rows["output"] = np.where(rows["flagged"], "text", None)
    return rescored(reported(quarters, "output"), quarters[0][quarters[0]["flagged"]])


@world(0.0)
def a_set_drawn_from_one_topic(rng):
    quarters = two_quarters(rng, lambda rows: -0.6 * (rows["topic"] == "a"))
    history = reported(quarters)
    return rescored(history, quarters[0], dl.rescore_set(history.filter(topic="a")))


@world(0.0)
def a_set_drawn_before_the_quarter_filled(rng):
    quarters = two_quarters(rng, lambda rows: -0.6 * (rows["day"] > 75))
    early = reported([quarters[0][quarters[0]["day"] < 75], quarters[1]])
    return rescored(reported(quarters), quarters[0], dl.rescore_set(early))


@world(0.0)
def the_hard_part_of_a_set_never_came_back(rng):
    quarters = two_quarters(rng, lambda rows: -0.8 * rows["flagged"])
    history = reported(quarters)
    return rescored(history, quarters[0][~quarters[0]["flagged"]], dl.rescore_set(history))


@world(0.0)
def a_defect_from_the_third_quarter_on(rng):
    def defect(rows):
        return -2.0 * (rng.random(len(rows)) < 0.08)

    return in_waves(
        rng, [quarter(rng, q, unseen=defect if q > "2026Q2" else None) for q in QUARTERS]
    )


@world(0.0)
def topping_up_until_it_shows(rng):
    return in_waves(rng, two_quarters(rng), (130, 400, 800, 1600, 4000), until_claim=True)


@world(0.0)
def a_new_judge_on_some_topics(rng):
    quarters = two_quarters(rng)
    rows = pd.concat(quarters, ignore_index=True)
    rows[["v4", "v5"]] = grade(rows[["v4", "v5"]].sub(1.0 * (rows["topic"] < "c"), axis=0))
    taken = (rows.index >= 4000) & (rows["topic"] >= "c")
    log = rows[["item_id", "produced_at", "topic"]].assign(
        judge=np.where(taken, "v5", "v4"), score=np.where(taken, rows["v5"], rows["v4"])
    )
    return rescored(dl.load(log, scale=(1, 5)), rows[~taken].sample(600, random_state=rng))


@world(0.0)
def only_the_traffic_mix_moves(rng):
    quarters = two_quarters(rng)
    quarters[1]["topic"] = rng.choice(list("abcde"), 4000, p=[0.4, 0.15, 0.15, 0.15, 0.15])
    rows = pd.concat(quarters)
    rows["score"] = grade(rows["v5"] - (rows["topic"] == "a"))
    return dl.load(rows[["item_id", "produced_at", "topic", "score"]], judge="v5", scale=(1, 5))


@world(0.0)
def a_flaky_green_suite(rng):
    return paired_suite(*(1.0 * (rng.random((2, 100)) < 0.99)), (0, 1))


def small_graded_suite(rng, change):
    quality = rng.normal(3.3, 0.7, 40)
    return [grade(quality + shift + rng.normal(0, 0.25, 40)) for shift in (0, change)]


@world(0.0)
def a_small_graded_suite(rng):
    return paired_suite(*small_graded_suite(rng, 0), (1, 5))


@world(-0.2)
def a_small_graded_suite_that_falls(rng):
    return paired_suite(*small_graded_suite(rng, -0.2), (1, 5))


@world(0.07)
def a_gain_of_seven_hundredths_at_400_calls(rng):
    # At the top of the scale 0.07 in grades takes 0.073 in quality.
    return in_waves(rng, [quarter(rng, q, gain=0.073 * (q == "2026Q4")) for q in QUARTERS])
