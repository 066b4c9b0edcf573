"""What identical requests, the prompt cache and batches each save, by a loopback provider's bill.

python benchmarks/bill.py DATA [--outputs 400] [--api anthropic]

DATA holds nq301/, whose answers and GPT-4 verdicts are real. The rubric, the reason of 50 tokens
and the prices are made up. `--outputs 0` scores every output.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import digline_lab as dl

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.judging.provider import providing

TEMPLATE = "{tag} Question: {input}\nCandidate: {output}"
RUBRIC_TOKENS = (100, 2000)
WAYS = {
    "ordinary calls": (),
    "identical requests once": ("share",),
    "prompt cache": ("cache",),
    "batch": ("batch",),
    "all three": ("share", "cache", "batch"),
}


def answers(data: Path) -> pd.DataFrame:
    """One row for each answer, with the old and the new judge's verdicts."""
    rows = pd.read_parquet(data / "nq301/outputs.parquet")
    scores = pd.read_parquet(data / "nq301/scores.parquet")
    verdicts = scores.pivot(index="item_id", columns="judge", values="score")
    rows = rows.join(verdicts[["text-davinci-003", "gpt-4"]], on="item_id")
    turn = np.unique(rows["group"], return_inverse=True)[1]
    return pd.DataFrame(
        {
            "item_id": rows["item_id"],
            "period": [f"2026Q{1 + each % 4}" for each in turn],
            "input": rows["question"] + " Gold: " + rows["gold_answers"].map("; ".join),
            "output": rows["output"],
            "judge": "old",
            "score": rows["text-davinci-003"],
            "new": rows["gpt-4"],
        }
    )


def bill(
    rows: pd.DataFrame, ways: tuple[str, ...], rubric_tokens: int, options: argparse.Namespace
) -> tuple[float, int]:
    """Return the dollars and the calls that the provider billed."""
    # A tag of four characters makes every request differ, or none, at the same length.
    tags = ["t000" if "share" in ways else f"t{i:03x}" for i in range(len(rows))]
    history = dl.load(rows.drop(columns="new").assign(tag=tags), scale=(0, 1))
    new = {f"{row.input}\nCandidate: {row.output}": row.new for row in rows.itertuples()}

    def grade(prompt: str) -> str:
        asked = re.split(r"t[0-9a-f]{3} Question: ", prompt, maxsplit=1)[1]
        return json.dumps({"reason": "word " * 40, "score": new[asked]})

    with providing() as provider, tempfile.TemporaryDirectory() as folder:
        provider.grade = grade
        judge = provider.judge(
            options.api,
            rubric_text="rule" * rubric_tokens,
            user_template=TEMPLATE,
            scale=(0, 1),
            caching="cache" in ways,
        )
        size = {"n": options.outputs} if options.outputs else {}
        while dl.rescore(
            history, judge, into=folder, batch="batch" in ways, progress=False, **size
        ).pending:
            provider.finish()
        return provider.bill, len(provider.billed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--outputs", type=int, default=400)
    parser.add_argument("--api", choices=["anthropic", "openai"], default="anthropic")
    options = parser.parse_args()
    rows = answers(options.data)
    for rubric_tokens in RUBRIC_TOKENS:
        print(f"A rubric of {rubric_tokens:,} tokens")
        bills = {name: bill(rows, ways, rubric_tokens, options) for name, ways in WAYS.items()}
        for name, (dollars, calls) in bills.items():
            share = dollars / bills["ordinary calls"][0]
            print(f"  {name:24} {calls:5,} calls  ${dollars:7.3f}  {share:5.1%}")


if __name__ == "__main__":
    main()
