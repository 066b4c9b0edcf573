import ast
import re

import pandas as pd
import pytest

import digline_lab as dl
from tests import worlds
from tests.worlds import rows


def table(**columns):
    return rows(("a", 1), ("b", 2), ("c", 3), period="2026Q3").assign(**columns)


def weights(history):
    outputs = history.tables.outputs
    return outputs["weight"].to_pylist() if "weight" in outputs.column_names else None


@pytest.mark.parametrize("name", ["weight", "Weight", "sample_weight", "Sampling Weight"])
def test_a_weight_is_found_by_its_name(name, tmp_path):
    table(**{name: [1, 2.5, None]}).to_csv(tmp_path / "s.csv", index=False)
    history = dl.load(tmp_path / "s.csv")
    assert weights(history) == [1, 2.5, None]
    assert history.stratum_columns == []
    assert weights(dl.load(history.save(tmp_path / "h")).filter(item_id="b")) == [2.5]


def test_a_weight_is_declared_or_kept_as_a_stratum():
    both = table(w=[3, 2, 1], weight=[7, 7, 8])
    assert weights(dl.load(both, columns={"weight": "w"})) == [3, 2, 1]
    kept = dl.load(both, columns={"weight": None})
    assert weights(kept) is None
    assert len(kept.filter(weight=7).outputs) == 2


def test_a_weight_in_words_is_a_stratum():
    history = dl.load(table(weight=["heavy", "light", "heavy"], sample_weight=[1, 2, 3]))
    assert weights(history) == [1, 2, 3]
    history = dl.load(table(weight=["heavy", "light", "heavy"]))
    assert weights(history) is None
    assert len(history.filter(weight="heavy").outputs) == 2


@pytest.mark.parametrize("bad", [-1, float("inf"), "lots"])
def test_an_impossible_weight_is_refused_with_its_row(bad):
    with pytest.raises(dl.ReadError, match=r"row 2\b.*weight"):
        dl.load(table(weight=[1, bad, 2]))


def test_each_remedy_for_a_sample_rate_works_when_pasted():
    def remedies(source):
        with pytest.raises(dl.AmbiguousError) as asked:
            dl.load(source, columns={"score": "grade"})
        return map(ast.literal_eval, re.findall(r"columns=(\{.*?\})", str(asked.value)))

    shares = table(sample_rate=[0.1, 0.5, 1]).rename(columns={"score": "grade"})
    as_share, as_count, as_stratum = remedies(shares)
    assert weights(dl.load(shares, columns=as_share)) == [10, 2, 1]
    counts = shares.assign(sample_rate=[10, 2, 1])
    assert weights(dl.load(counts, columns=as_count)) == [10, 2, 1]
    assert dl.load(counts, columns=as_stratum).stratum_columns == ["sample_rate"]
    with pytest.raises(dl.ReadError, match="row 1"):
        dl.load(counts, columns=as_share)


@pytest.mark.parametrize("traffic", [None, 2.0])
@pytest.mark.parametrize("dropped", [[], ["design"], ["design", "purpose"]])
def test_the_weight_of_a_drawn_set_is_not_the_traffics(traffic, dropped, tmp_path):
    outputs = worlds.world(60)
    last = outputs.period == "2026Q4"
    routine = pd.concat([worlds.scored(outputs[~last], "v4"), worlds.scored(outputs[last], "v5")])
    routine["weight"] = traffic
    history = dl.load(routine, scale=(1, 5))
    exported = pd.read_csv(dl.rescore_set(history, n=30).export(tmp_path / "set.csv"))
    back = exported.drop(columns=dropped).assign(score=3, judge="v5")
    expected = traffic and [traffic] * len(routine)
    assert weights(history.add(back)) == expected
    assert weights(history.add(back.assign(criterion="tone"))) == expected
    assert weights(dl.load([back, routine], scale=(1, 5))) == expected


def test_a_rubrics_weight_is_not_the_traffics():
    long = pd.concat([table(criterion="facts", weight=3), table(criterion="tone", weight=-1)])
    history = dl.load(long)
    assert weights(history) is None
    assert "rubric" in " ".join(history.receipt.notes)
    assert weights(dl.load(long.assign(weight=[1, 2, 3] * 2))) == [1, 2, 3]


def test_new_outputs_bring_their_weights():
    history = dl.load(table(weight=1)).add(table(weight=4, period="2026Q4"))
    assert weights(history) == [1, 1, 1, 4, 4, 4]


def test_a_table_of_strata_sets_weights():
    history = dl.load(table(weight=1))
    given = pd.DataFrame({"item_id": ["c", "a"], "sample_weight": [5, 2]})
    assert weights(history.with_strata(given)) == [2, 1, 5]
    with pytest.raises(dl.Error, match="negative weight to 'a'"):
        history.with_strata(given.assign(sample_weight=[5, -2]))
