from pathlib import Path

import pandas as pd
import pytest

import digline_lab as dl


def answers(column="model", values=("a", "b"), **more):
    """Each value answers ten items. Its text opens with its score."""
    return pd.DataFrame(
        {
            "item_id": f"q{i}",
            "score": score,
            "judge": "v4",
            "period": "2026Q3",
            "input": "question",
            "output": f"{score} from {value} on {i}",
            column: value,
        }
        | more
        for i in range(10)
        for value, score in zip(values, (3, 1 + i % 5), strict=False)
    )


def variants(history):
    outputs = history.tables.outputs
    return sorted(set(outputs["variant"].to_pylist())) if "variant" in outputs.column_names else []


@pytest.mark.parametrize("column", ["model", "Provider", "prompt_version", "arm", "variant"])
def test_answers_of_two_products_are_two_outputs(column):
    history = dl.load(answers(column))
    assert (len(history.outputs), variants(history)) == (20, ["a", "b"])
    assert history.stratum_columns == [column]
    assert history.filter({column: "a"}).outputs == history.filter(variant="a").outputs


def test_a_declared_variant_is_kept_by_add_and_save(tmp_path):
    history = dl.load(answers("team", (1, 2)), columns={"variant": "team"})
    history = dl.load(history.save(tmp_path)).add(answers("team", (1, 3), period="2026Q4"))
    assert (len(history.outputs), variants(history)) == (40, ["1", "2", "3"])
    with pytest.raises(dl.ArgumentError, match="'squad' as the variant"):
        dl.load(answers("team"), columns={"variant": "squad"})


def test_a_declared_variant_leaves_a_column_of_that_name_a_stratum():
    history = dl.load(answers("team", variant="blue"), columns={"variant": "team"})
    assert (variants(history), history.stratum_columns) == (["a", "b"], ["variant_", "team"])


def test_variants_are_found_across_sources_and_runs():
    first, second = answers(values="a", run="monday"), answers(values="b", run="tuesday")
    assert variants(dl.load([first, second])) == ["a", "b"]
    assert len(dl.load(answers(values="a")).add(answers(values="b")).outputs) == 20


def test_a_grid_of_models_and_prompts_has_a_variant_for_each_pair():
    grid = pd.concat([answers(prompt="long"), answers(prompt="terse")])
    history = dl.load(grid.assign(provider=grid.model + "-inc"))
    assert variants(history) == ["a / long", "a / terse", "b / long", "b / terse"]


def test_what_is_no_variant():
    by_period = [answers(values="a"), answers(values="b", period="2026Q4")]
    of_the_judge = [answers(values="a"), answers(values="a").assign(model="b", judge="v5")]
    upgrade = [
        answers(values=model, produced_at=f"2026-08-{day:02}")
        for day, model in enumerate("aaabbb", 1)
    ]
    turns = answers(run="r").assign(run=["1", "2"] * 10, model="a", prompt=range(20))
    for source in (by_period, of_the_judge, upgrade, turns):
        assert variants(dl.load(source)) == []
    assert len(dl.load(answers().drop(columns="output"), columns={"variant": None}).outputs) == 10
    assert variants(dl.load(Path(__file__).parents[1] / "data/promptfoo/results.json")) == []


def test_rescores_return_to_their_own_variant(tmp_path):
    history = dl.load(answers(), scale=(1, 5))
    same = dl.Judge(name="v5", function=lambda output: int(output[0]), scale=(1, 5))
    rescored = dl.rescore(history, same, into=tmp_path / "verdicts", progress=False).history
    exported = pd.read_csv(dl.rescore_set(history, n=20).export(tmp_path / "set.csv", text=True))
    back = exported.assign(score=exported.output.str[0], judge="v5", model="the-judges-model")
    reloaded = dl.load([answers(), tmp_path / "verdicts"], scale=(1, 5))
    for each in (rescored, reloaded, history.add(back), dl.load([answers(), back])):
        spread = each.sql(
            "select count(*) as n, max(value) - min(value) as gap from scores group by output_id"
        )
        assert (spread.n.tolist(), spread.gap.max()) == ([2] * 20, 0)
        assert each.stratum_columns == ["model"]


def test_a_rescore_of_a_variant_that_was_filtered_out_joins_no_other():
    history = dl.load(answers()).filter(model="a")
    extended = history.add(answers().assign(judge="v5", purpose="rescore"))
    assert extended.receipt.counts["unmatched"] == 10
