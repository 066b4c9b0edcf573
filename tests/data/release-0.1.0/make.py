"""Write one of each stored format from synthetic rows. Run here, with digline_lab 0.1.0."""

import numpy as np
import pandas as pd

import digline_lab as dl


def grade(output):
    return min(int(output[0]) + 1, 5)


rng = np.random.default_rng(0)
rows = pd.DataFrame(
    {"item_id": f"q{i}", "period": period, "model": model, "judge": judge, "input": "question"}
    for period, judge in (("2026Q3", "v4"), ("2026Q4", "v5"))
    for i in range(12)
    for model in ("small", "large")
)
rows["score"] = rng.integers(1, 5, len(rows))
rows["run"] = rows.period + "-" + rows.model
rows["output"] = rows.score.astype(str) + " for " + rows.item_id + " in " + rows.run
rows.to_csv("scores.csv", index=False)
history = dl.load("scores.csv", scale=(1, 5))

dl.load(rows.assign(weight=rows.score, variant=rows.model), scale=(1, 5)).save("saved")
drawn = dl.rescore_set(history, n=10)
drawn.export("set.csv")
judge = dl.Judge(name="v6", function=grade, scale=(1, 5))
dl.rescore(history, judge, on=drawn, into="verdicts", progress=False)
dl.log_versions(history, "judges.json")
dl.freeze_figures(history, "published.json", name="Q4 review")
dl.freeze_canary(history, "canary", n=10)
dl.run_canary("canary", judge)
(sheet,) = dl.review(history, n=6, round="December").write("review.csv", raters=["rater-1"])
blank = pd.read_csv(sheet)
blank.assign(label=blank.output.str[0]).to_csv(sheet, index=False)

# Without `run`, 0.1.0 took the two models' answers to an item for one output.
merged = dl.load(rows.drop(columns="run"), scale=(1, 5)).filter(period="2026Q3")
dl.rescore(merged, judge, into="verdicts-of-merged", progress=False)
