"""A set that is topped up is looked at repeatedly, and the product's interval allows for that."""

import numpy as np
import pandas as pd
import pytest

import digline_lab as dl

N = 1000


def after_waves(sizes, gain):
    """Q4 is Q3 plus `gain`, whose standard error in full is 0.026."""
    rng = np.random.default_rng(0)
    new = rng.uniform(2, 4, N)
    old = pd.DataFrame({"item_id": range(N), "period": "2026Q3", "judge": "v4", "score": 3})
    later = old.assign(item_id=old.item_id + N, period="2026Q4", judge="v5", score=new + gain)
    history = dl.load(pd.concat([old, later]), scale=(1, 5))
    for n in sizes:
        drawn = dl.rescore_set(history, n, to="v5")
        ids = drawn.to_pandas().item_id.astype(int)
        rows = pd.DataFrame({"item_id": ids, "judge": "v5", "score": new[ids]})
        history = history.add(rows, drawn=drawn)
    split = dl.compare(history)
    return split, split.product.high - split.product.low


def test_a_third_wave_has_a_tenth_of_the_error_rate():
    (_, usual), (split, wide) = (after_waves(sizes, 0) for sizes in [(200, 600), (200, 400, 600)])
    assert wide / usual == pytest.approx(2.807 / 1.96, rel=0.06)
    assert any("3 waves" in note for note in split.notes)


@pytest.mark.parametrize("gain", [0, 0.2])
def test_a_full_re_score_gives_the_usual_interval(gain):
    assert after_waves((200, 400, N), gain)[1] == pytest.approx(after_waves((N,), gain)[1])


def test_a_marginal_claim_does_not_survive_three_looks():
    verdicts = [after_waves(sizes, 0.062)[0].verdict for sizes in [(N,), (200, 400, N)]]
    assert verdicts == ["better", "unclear"]
