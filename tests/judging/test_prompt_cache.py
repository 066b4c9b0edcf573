import pytest

import digline_lab as dl
from tests.judging.loopback import deserved, history, scores
from tests.judging.provider import PRICES, blocks, prompt

RUBRIC = "Give 5 if the customer can act on the answer. " * 200
both_apis = pytest.mark.parametrize("api", ["openai", "anthropic"])


def run(provider, folder, judge, n=40):
    provider.bill, provider.billed = 0.0, []
    result = dl.rescore(history(n), judge, into=folder, progress=False)
    assert scores(result.history) == deserved(n)
    return result


def is_marked(body):
    return any(mark for _, mark in blocks(body))


@both_apis
@pytest.mark.parametrize("template", [None, "{rubric}\n\nGrade this: {output}"])
def test_the_fixed_part_is_written_once_and_the_words_stay(provider, api, template, tmp_path):
    settings = {"rubric_text": RUBRIC, "user_template": template}
    plain, cached = (provider.judge(api, caching=on, **settings) for on in (False, True))
    assert plain.fingerprint == cached.fingerprint
    run(provider, tmp_path / "plain", plain)
    full_price, words = provider.bill, sorted(map(prompt, provider.billed))
    result = run(provider, tmp_path / "cached", cached)
    assert sorted(map(prompt, provider.billed)) == words and provider.bill < 0.2 * full_price
    assert result.to_pandas().cost_usd[0] == pytest.approx(provider.bill)


@both_apis
def test_no_cache_is_asked_for_where_it_would_not_pay(provider, api, tmp_path):
    dear = PRICES | {"cached_input": PRICES["input"]}
    for name, n, settings in (
        ("short", 5, {}),
        ("one call", 1, {"rubric_text": RUBRIC}),
        ("no discount", 5, {"rubric_text": RUBRIC, "prices": dear}),
    ):
        run(provider, tmp_path / name, provider.judge(api, **settings), n)
        assert not any(map(is_marked, provider.billed)) and not provider.cache


def test_an_earlier_or_another_model_is_sent_nothing_new(provider, tmp_path):
    for model in ("gpt-5.5-2026-04-23", "gpt-35-turbo", "llama3:8b"):
        run(provider, tmp_path / model[:6], provider.judge(model=model, rubric_text=RUBRIC), n=2)
        (body, _) = provider.billed
        assert "prompt_cache_options" not in body and isinstance(
            body["messages"][0]["content"], str
        )


def test_a_rubric_after_the_output_is_pointed_out_and_never_moved(provider, tmp_path):
    judge = provider.judge(rubric_text=RUBRIC, user_template="{output}\n\n{rubric}")
    assert "no cache can hold them" in repr(run(provider, tmp_path, judge, n=2))
    assert prompt(provider.billed[0]).endswith(RUBRIC)


@both_apis
def test_the_estimate_prices_each_way_before_any_call(provider, api, tmp_path):
    provider.grade = lambda text: '{"score": 3, "reason": "%s"}' % ("x" * 574)
    judge = provider.judge(api, rubric_text=RUBRIC)
    planned = dl.rescore(history(40), judge, dry_run=True)
    assert all(way in planned.finding for way in ("ordinary", "cached", "batch=True"))
    assert not provider.billed
    dl.rescore(history(40), judge, into=tmp_path)
    assert planned.estimates["cached"] == pytest.approx(provider.bill, rel=0.03)
    assert planned.estimates["batch"] == planned.estimates["ordinary"] / 2
    provider.bill, provider.cache = 0.0, set()
    while dl.rescore(history(40), judge, batch=True).pending:
        provider.finish()
    assert planned.estimates["cached batch"] * 0.97 < provider.bill < planned.estimates["batch"]
