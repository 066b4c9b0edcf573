"""Write the same synthetic rows in every table format, and reduce a history to plain values."""

import gzip
import json

import pandas as pd
import pytest

import digline_lab as dl

FORMATS = ("jsonl", "json", "csv", "tsv", "xlsx", "parquet", "jsonl.gz", "csv.gz")


def row(item="a", score=4, **more):
    return {"item_id": item, "score": score, "judge": "v4", "period": "2026Q3"} | more


def write(rows, path):
    """Save rows as the path's suffix says. Flat formats get ``criteria.NAME`` columns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = path.name.removesuffix(".gz").rpartition(".")[2]
    if kind in ("jsonl", "json"):
        text = json.dumps(rows, indent=1) if kind == "json" else "\n".join(map(json.dumps, rows))
        path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    elif kind == "parquet":
        pd.DataFrame(rows).to_parquet(path)
    elif kind == "xlsx":
        pd.json_normalize(rows).to_excel(path, index=False, engine="openpyxl")
    else:
        pd.json_normalize(rows).to_csv(path, index=False, sep="\t" if kind == "tsv" else ",")
    return path


def text_file(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def scores(history, criterion="score", column="value"):
    """Map each item to a column of its score."""
    ids = dict(
        zip(*history.outputs.select(["output_id", "item_id"]).to_pydict().values(), strict=True)
    )
    rows = history.scores.to_pylist()
    return {ids[r["output_id"]]: r[column] for r in rows if r["criterion"] == criterion}


def outputs(history, column):
    return dict(zip(*history.outputs.select(["item_id", column]).to_pydict().values(), strict=True))


def notes(history):
    return " ".join(history.receipt.notes)


def refusal(source, **options):
    with pytest.raises(dl.Error) as caught:
        dl.load(source, **options)
    return str(caught.value)
