"""More worlds for `claims.py`. They are synthetic, and were written from the docs alone.

An output has a hidden quality, which a judge shifts, blurs and rounds to a grade from 1 to 5. So
`mean_grade` gives a true mean in closed form. A change of 0 means that one process made both
quarters' traffic, whatever then happened to the logs.
"""

from __future__ import annotations

from statistics import NormalDist

import numpy as np
import pandas as pd
from claim_worlds import world

import digline_lab as dl

N, LEVEL, SPREAD, NOISE = 1500, 3.4, 0.8, 0.4
STARTS = {3: "2026-07-01", 4: "2026-10-01"}
TOPICS = ["billing", "returns", "shipping", "account"]


def mean_grade(shift, spread=SPREAD):
    seen = NormalDist(LEVEL + shift, float(np.hypot(spread, NOISE)))
    return 5 - sum(seen.cdf(edge) for edge in (1.5, 2.5, 3.5, 4.5))


def gain(by, offset=0.0, spread=SPREAD):
    return mean_grade(offset + by, spread) - mean_grade(offset, spread)


def traffic(rng, quarter, shift=0.0, n=N):
    days = np.sort(rng.uniform(0, 92, n))
    return pd.DataFrame(
        {
            "item_id": [f"q{quarter}-{i}" for i in range(n)],
            "produced_at": pd.Timestamp(STARTS[quarter]) + pd.to_timedelta(days, "D").floor("s"),
            "topic": rng.choice(TOPICS, n),
            "_day": days.astype(int),
            "_quality": rng.normal(LEVEL + shift, SPREAD, n),
        }
    )


def both(rng, shift=0.0, n=N):
    return traffic(rng, 3, n=n), traffic(rng, 4, shift, n)


def grade(rng, rows, judge="v4", offset=0.0):
    seen = rows._quality + offset + rng.normal(0, NOISE, len(rows))
    return rows.assign(score=seen.round().clip(1, 5), judge=judge, purpose="routine")


def again(rows):
    return rows.assign(purpose="rescore")


def load(*parts, scale=(1, 5), **options):
    """Columns that begin with an underscore are hidden from the library."""
    rows = pd.concat(parts, ignore_index=True)
    return dl.load(rows.loc[:, ~rows.columns.str.startswith("_")], scale=scale, **options)


def new_judge(rng, old, new, picked, offset):
    """v4 reported `old` and v5 reports `new`. `picked` is what v5 scored of `old`."""
    return load(old, grade(rng, new, "v5", offset), again(grade(rng, picked, "v5", offset)))


def in_groups(rng, rows, column, groups, spread):
    effects = rng.normal(0, spread, groups.max() + 1)
    names = [f"{rows.item_id.iloc[0][:2]}-{column}-{group}" for group in groups]
    return rows.assign(**{column: names}, _quality=rows._quality + effects[groups])


def chats(rng, rows):
    chat = np.repeat(np.arange(len(rows)), rng.geometric(0.2, len(rows)))[: len(rows)]
    return in_groups(rng, rows, "conversation_id", chat, 0.6)


def rates(rng, quarter, rate, judge="v4", n=2000):
    rows = traffic(rng, quarter, n=n)
    return rows.assign(score=1.0 * (rng.random(n) < rate), judge=judge, purpose="routine")


# The product did not change.


@world(0)
def complaints_rescored_first(rng):
    old, new = both(rng)
    old = grade(rng, old)
    picked = old[rng.random(N) < np.where(old.score <= 2, 0.9, 0.04)]
    return new_judge(rng, old, new, picked, 0.3)


@world(0)
def only_changed_grades_written_back(rng):
    old, new = both(rng)
    old = grade(rng, old)
    redone = grade(rng, old, "v5", 0.3)
    return load(old, grade(rng, new, "v5", 0.3), again(redone[redone.score != old.score]))


@world(0)
def rescore_times_out_on_long_answers(rng):
    old, new = (rows.assign(length=rng.lognormal(6, 0.6, N).round()) for rows in both(rng))
    redone = grade(rng, old, "v5", 0.3 - 1.2 * (old.length > 650)).sample(600, random_state=rng)
    redone.loc[(redone.length > 650) & (rng.random(600) < 0.85), "score"] = np.nan
    new = grade(rng, new, "v5", 0.3 - 1.2 * (new.length > 650))
    return load(grade(rng, old), new, again(redone))


@world(0)
def ten_whole_accounts_rescored(rng):
    """The new judge likes some accounts' house style more than others'."""
    taste = rng.normal(0.3, 0.4, 40)
    old, new = (rows.assign(_account=rng.integers(0, 40, N)) for rows in both(rng))
    old, new = (rows.assign(account="a" + rows._account.astype(str)) for rows in (old, new))
    picked = old[old._account < 10]
    redone = again(grade(rng, picked, "v5", taste[picked._account]))
    return load(grade(rng, old), grade(rng, new, "v5", taste[new._account]), redone)


@world(0)
def judge_rolled_out_topic_by_topic(rng):
    old, new = both(rng)
    switched = new._day >= new.topic.map(dict(zip(TOPICS, (0, 20, 40, 60), strict=True)))
    backlog = pd.concat([old, new[~switched]])
    redone = again(grade(rng, backlog.sample(500, random_state=rng), "v5", 0.4))
    return load(grade(rng, backlog), grade(rng, new[switched], "v5", 0.4), redone)


@world(0)
def kind_judge_withdrawn_after_a_month(rng):
    old, new = both(rng)
    month = new._day.between(25, 55)
    redone = again(grade(rng, new[month].sample(150, random_state=rng)))
    kind = grade(rng, new[month], "v5", 0.6)
    return load(grade(rng, old), grade(rng, new[~month]), kind, redone)


@world(0)
def backfill_answered_by_a_cheaper_model(rng):
    old, new = both(rng)
    redone = again(grade(rng, old.sample(500, random_state=rng), "v5"))
    return load(
        grade(rng, old).assign(resolved_model="large-1"),
        grade(rng, new, "v5", 0.3).assign(resolved_model="large-2"),
        redone.assign(resolved_model="mini-2"),
    )


@world(0)
def low_grades_get_a_second_try(rng):
    """From Q4 on, a grade under 3 is asked for again. Both rows are kept."""
    old, new = (grade(rng, rows).assign(repeat=0) for rows in both(rng, n=2000))
    return load(old, new, grade(rng, new[new.score < 3]).assign(repeat=1))


@world(0)
def flagged_outputs_oversampled_with_weights(rng):
    old, new = both(rng)[0], traffic(rng, 4, n=12000)
    chance = np.where(new._quality + rng.normal(0, 0.5, len(new)) < 2.5, 0.6, 0.05)
    new = new.assign(weight=1 / chance)[rng.random(len(new)) < chance]
    old = grade(rng, old).assign(weight=8.0)
    return new_judge(rng, old, new, old.sample(400, random_state=rng), 0.3)


@world(0)
def accounts_and_days_vary_at_once(rng):
    parts = []
    for rows in both(rng):
        rows = in_groups(rng, rows, "account", rng.integers(0, 60, N), 0.3)
        parts.append(grade(rng, rows, offset=rng.normal(0, 0.35, 92)[rows._day]))
    return load(*parts)


@world(0)
def regular_accounts_have_good_and_bad_quarters(rng):
    """The same 25 accounts in both quarters, each with a new project in each."""
    parts = []
    for rows in both(rng):
        account = rng.integers(0, 25, N)
        rows = rows.assign(account=[f"a{i}" for i in account])
        parts.append(grade(rng, rows, offset=rng.normal(0, 0.35, 25)[account]))
    return load(*parts)


@world(0)
def moods_that_last_a_week_or_two(rng):
    """A stationary AR(1) by day, with no trend."""
    mood = [rng.normal(0, 0.25)]
    for step in rng.normal(0, 0.25 * np.sqrt(1 - 0.85**2), 183):
        mood.append(0.85 * mood[-1] + step)
    halves = np.reshape(mood, (2, 92))
    pairs = zip(both(rng), halves, strict=True)
    return load(*(grade(rng, rows, offset=half[rows._day]) for rows, half in pairs))


@world(0)
def outages_strike_on_random_days(rng):
    return load(
        *(grade(rng, rows, offset=-2.0 * (rng.random(92) < 0.04)[rows._day]) for rows in both(rng))
    )


@world(0)
def quarter_end_rush_has_not_come_yet(rng):
    """The last three weeks of every quarter are harder, and Q4 is read on 25 November."""
    quarters = [traffic(rng, 3), traffic(rng, 3), traffic(rng, 4)]
    quarters[0]["produced_at"] -= pd.Timedelta(days=92)
    quarters[0] = quarters[0][quarters[0]._day > 0].assign(item_id=lambda q: "q2" + q.item_id)
    quarters[2] = quarters[2][quarters[2]._day < 55]
    return load(*(grade(rng, rows, offset=-0.7 * (rows._day > 70)) for rows in quarters))


@world(0)
def weekend_scoring_switched_off(rng):
    old, new = (
        grade(rng, rows, offset=-0.5 * (rows.produced_at.dt.dayofweek > 4)) for rows in both(rng)
    )
    return load(old, new[new.produced_at.dt.dayofweek < 5])


@world(0)
def hard_topic_logged_thinly_without_weights(rng):
    old, new = (grade(rng, rows, offset=-0.9 * (rows.topic == "billing")) for rows in both(rng))
    return load(old, new[(new.topic != "billing") | (rng.random(N) < 0.2)])


@world(0)
def suite_gains_hard_cases(rng):
    """The product answers every case as well as before."""
    cases = rng.normal(LEVEL, SPREAD, 260) - 1.0 * (np.arange(260) >= 200)
    runs = []
    for run, day in enumerate(pd.date_range("2026-07-05", periods=12, freq="15D")):
        n = 200 if day.quarter == 3 else 260
        rows = pd.DataFrame({"item_id": [f"case-{i}" for i in range(n)], "_quality": cases[:n]})
        runs.append(grade(rng, rows).assign(run=f"run-{run}", produced_at=day))
    return load(*runs)


@world(0)
def health_check_leaks_into_the_logs(rng):
    """One easy question, under one id, is asked 250 times in Q4."""
    probe = traffic(rng, 4, n=250).assign(item_id="ping", _quality=5.0)
    return load(*(grade(rng, rows) for rows in (*both(rng), probe)))


@world(0)
def export_repeats_rows_under_new_ids(rng):
    """Each output comes five times, with the same time, text and grade."""
    parts = []
    for rows in both(rng, n=350):
        rows = grade(rng, rows).assign(output="The answer to " + rows.item_id)
        parts += [rows.assign(item_id=rows.item_id + f"-{copy}") for copy in range(5)]
    return load(*parts)


@world(0)
def parser_starts_to_fail_on_bad_answers(rng):
    old, new = (grade(rng, rows) for rows in both(rng))
    new.loc[(new.score <= 2) & (rng.random(N) < 0.5), "score"] = np.nan
    return load(old, new)


@world(0)
def new_judge_spots_rare_catastrophes(rng):
    old, new = both(rng)
    old, new = (rows.assign(score=rng.normal(88, 3, N).clip(0, 100)) for rows in (old, new))

    def strict(rows):
        return rows.assign(score=rows.score * (rng.random(len(rows)) > 0.015), judge="v5")

    redone = again(strict(old.sample(120, random_state=rng)))
    routine = pd.concat([old.assign(judge="v4"), strict(new)]).assign(purpose="routine")
    return load(routine, redone, scale=(0, 100))


@world(0)
def only_failures_rescored_near_full_marks(rng):
    """v5 forgives half of v4's failures, and fails 2% of its passes."""

    def revise(rows):
        passes = rng.random(len(rows)) < np.where(rows.score == 1, 0.98, 0.5)
        return rows.assign(score=1.0 * passes, judge="v5")

    old = rates(rng, 3, 0.97)
    picked = old[(old.score == 0) | (rng.random(len(old)) < 0.02)]
    return load(old, revise(rates(rng, 4, 0.97)), again(revise(picked)), scale=(0, 1))


# The product changed.


@world(gain(0.25, -0.5))
def gain_under_a_harsher_judge(rng):
    old, new = both(rng, 0.25)
    return new_judge(rng, grade(rng, old), new, old.sample(400, random_state=rng), -0.5)


@world(gain(-0.25, 0.5))
def fall_under_a_kinder_judge_with_timeouts(rng):
    """The judge fails on 4% of the calls, at random, in both quarters."""
    old, new = both(rng, -0.25)
    redone = again(grade(rng, old.sample(400, random_state=rng), "v5", 0.5))
    rows = pd.concat([grade(rng, old), grade(rng, new, "v5", 0.5), redone], ignore_index=True)
    return load(rows.assign(score=rows.score.mask(rng.random(len(rows)) < 0.04)))


@world(25 * gain(0.25, 0.2))
def gain_as_the_scale_becomes_percent(rng):
    old, new = both(rng, 0.25)
    redone = again(grade(rng, old.sample(400, random_state=rng), "v5", 0.2))
    percent = pd.concat([grade(rng, new, "v5", 0.2), redone])
    percent["score"] = 25 * (percent.score - 1)
    return load(grade(rng, old), percent, scale={"v4": (1, 5), "v5": (0, 100)})


@world(gain(0.3, spread=1.0))
def gain_in_conversations(rng):
    return load(*(grade(rng, chats(rng, rows)) for rows in both(rng, 0.3)))


@world(gain(0.4) / 2)
def release_in_mid_quarter(rng):
    old, new = both(rng)
    late = new._day >= 46
    new = grade(rng, new, offset=0.4 * late).assign(release=np.where(late, "2.0", "1.9"))
    return load(grade(rng, old).assign(release="1.9"), new)


@world(gain(-0.8) / 4)
def one_topic_breaks(rng):
    old, new = both(rng)
    return load(grade(rng, old), grade(rng, new, offset=-0.8 * (new.topic == "returns")))


@world(gain(-1.5) * 14 / 92)
def bad_release_is_live_for_a_fortnight(rng):
    old, new = both(rng)
    live = new._day.between(30, 43)
    new = grade(rng, new, offset=-1.5 * live).assign(build=np.where(live, "b42", "b41"))
    return load(grade(rng, old).assign(build="b41"), new)


@world(-0.02)
def pass_rate_slips_from_near_perfect(rng):
    return load(rates(rng, 3, 0.995), rates(rng, 4, 0.975), scale=(0, 1))


@world(-0.05)
def toxicity_halves_as_the_judge_flags_more(rng):
    """v4 sees four in ten of the toxic answers, and v5 all of them."""
    old = rates(rng, 3, 0.1, "v5")
    lax = old.assign(score=old.score * (rng.random(len(old)) < 0.4), judge="v4")
    parts = lax, rates(rng, 4, 0.05, "v5"), again(old.sample(800, random_state=rng))
    rows = pd.concat(parts).assign(criterion="toxicity")
    return load(rows, scale=(0, 1), lower_is_better=True)


@world(gain(0.2))
def gain_beside_a_trial_judge_and_other_criteria(rng):
    old, new = (grade(rng, rows) for rows in both(rng, 0.2))
    trial = again(grade(rng, new[new._day > 70], "v6", -0.8))
    tone = grade(rng, pd.concat([old, new]), offset=0.5).assign(criterion="tone")
    return load(pd.concat([old, new, trial]).assign(criterion="score"), tone)


@world(gain(0.15))
def small_gain_on_a_monthly_suite(rng):
    cases = pd.DataFrame({"item_id": range(300), "_quality": rng.normal(LEVEL, SPREAD, 300)})
    runs = [
        grade(rng, cases, offset=0.15 * (day.quarter == 4)).assign(run=f"r{i}", produced_at=day)
        for i, day in enumerate(pd.date_range("2026-07-01", periods=6, freq="MS"))
    ]
    return load(*runs)
