"""What must not change a result, and what must not crash a reader."""

import os
import random
import subprocess
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import digline_lab as dl
from tests.readers.tables_support import FORMATS, row, write

MUTATIONS = int(os.environ.get("DIGLINE_LAB_MUTATIONS", "60"))
WORDS = st.sampled_from(["007", "7", "12e3", "NA", "é", "a,b", 'q"q', "x y", "1.10", "2026-01-02"])
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "item_id": st.tuples(WORDS, st.sampled_from(["", "0", "-1"])).map("".join),
            "score": st.sampled_from([1, 2, 3.5, 5, 85, None]),
            "criteria": st.fixed_dictionaries({"polite": st.sampled_from(["pass", "fail"])}),
            "judge": st.sampled_from(["012345678901", "5be0c1d27a94"]),
            "scored_at": st.sampled_from(["2026-09-30T23:30:00Z", "2026-10-01 00:30"]),
            "topic": st.sampled_from(["NA", "007", "a;b", "Zoë"]),
            "output": st.none() | st.sampled_from(["one\ntwo", 'a "b", c', "😀", "\\"]),
        }
    ),
    min_size=2,
    max_size=12,
    unique_by=lambda entry: entry["item_id"],
)


def result(source):
    history = dl.load(source, scale=(1, 5))
    query = (
        "select o.item_id, o.period, o.topic, output_digest, criterion, judge, value, why, passed "
        "from scores s join outputs o using (output_id) order by all"
    )
    return history.sql(query).to_csv()


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(ROWS, st.randoms(), st.sampled_from(FORMATS), st.sampled_from(FORMATS))
def test_order_splitting_copies_and_format_change_nothing(rows, rng, one, other):
    expected = result(pd.DataFrame(rows))
    shuffled, cut = rng.sample(rows, len(rows)), rng.randrange(1, len(rows))
    with tempfile.TemporaryDirectory() as folder:
        whole = write(shuffled, Path(folder, f"whole.{one}"))
        write(shuffled[:cut], Path(folder, "parts", f"a.{one}"))
        write(shuffled[cut:], Path(folder, "parts", f"b.{other}"))
        assert result(whole) == expected
        assert result(Path(folder, "parts")) == expected
        assert result([whole, folder]) == expected


def test_the_machines_time_zone_changes_nothing(tmp_path):
    times = ["2026-09-30 23:30", "2026-10-01T00:30:00Z", "Oct 1, 2026 12:30 AM", 1790811000]
    for kind in ("jsonl", "csv", "xlsx"):
        rows = [row(f"{kind}{i}", period=None, scored_at=time) for i, time in enumerate(times)]
        write(rows, tmp_path / f"rows.{kind}")
    code = (
        "import sys, digline_lab as dl; print(dl.load(sys.argv[1]).outputs['period'].to_pylist())"
    )
    environment = os.environ | {"TZ": "Pacific/Kiritimati"}
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path], env=environment)
    assert printed.decode().strip() == str(["2026Q3", "2026Q4", "2026Q4", "2026Q3"] * 3)


PIECES = [
    *(b'"', b",", b"\n", b"\r", b"{", b"}", b"[", b"]", b"\\", b"\0", b"\xff", b";", b"\t", b" "),
    *(b"null", b"NaN", b"1e999", b"-", b"9" * 30, b"\\ud800", b"\\u0000", b"{}", b"[]", b'""'),
]
ODD = [
    None,
    "",
    " ",
    -1,
    1e308,
    2**80,
    True,
    [],
    [1, "a"],
    {},
    {"a": {"b": [None]}},
    "\0",
    "{",
    "٣",
]
ODD += [float("nan"), "\ud800", "Q9", "1/1/1", "x" * 999, "[1]", "9" * 400, [[1, 2]], 0.5, {"": 1}]
SAMPLE = {"criteria": {"polite": "pass"}, "scored_at": "2026-08-03T10:15:00Z", "output": "a, b"}
SAMPLE |= {"topic": "x", "status": "pass", "cost_usd": 0.1, "kind": "model", "input_tokens": 5}
NAMES = [*row(**SAMPLE), "criterion", "purpose", "passed", "why", "judge_parts", "run", "", "Score"]
NAMES += ["output_digest", "judge_samples", "produced_at", "scale_low", "output_ref", "Topic"]


def mutated(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(content) + 1)
        piece = rng.choice([rng.choice(PIECES), rng.randbytes(1), content[at // 2 :][:20], b""])
        content = content[:at] + piece + content[at + rng.choice([0, 1, 1, 1, 9, 10**6]) :]
    return content


def survives(source):
    """Return whether it loads. Anything but a result or a `dl.Error` fails the test."""
    with suppress(dl.Error):
        history = dl.load(source)
        history.texts(range(len(history.outputs)))
        return history.receipt.counts["used"] >= 0
    return False


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv", "csv.gz", "parquet", "xlsx"])
def test_mutated_bytes_give_a_result_or_an_error(tmp_path, kind):
    path = write([row(item, **SAMPLE) for item in "abc"], tmp_path / f"rows.{kind}")
    content, rng, loaded = path.read_bytes(), random.Random(kind), 0
    members = {}
    if kind == "xlsx":
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    for _ in range(MUTATIONS):
        path.write_bytes(mutated(content, rng))
        if members and rng.random() < 0.8:
            name = "xl/worksheets/sheet1.xml"
            with zipfile.ZipFile(path, "w") as archive:
                for member, data in (members | {name: mutated(members[name], rng)}).items():
                    archive.writestr(member, data)
        loaded += survives(path)
    assert loaded < MUTATIONS


@pytest.mark.parametrize("kind", ["jsonl", "memory"])
def test_odd_values_give_a_result_or_an_error(tmp_path, kind):
    rng, loaded = random.Random(kind), 0
    for _ in range(2 * MUTATIONS):
        rows = [row(item, **SAMPLE) for item in "abc"]
        for _ in range(rng.choice([1, 2])):
            name, value = rng.choice(NAMES), rng.choice(ODD)
            for entry in rng.sample(rows, rng.choice([1, 3])):
                entry[name] = value
        loaded += survives(rows if kind == "memory" else write(rows, tmp_path / "rows.jsonl"))
    assert 0 < loaded < 2 * MUTATIONS
