"""Remote files, against servers on this machine, and the limits."""

import gzip
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import digline_lab as dl
from digline_lab.readers import limits
from digline_lab.readers.files import File
from tests.readers.tables_support import refusal, row, scores, text_file, write

ROWS = [row("a", 4, output="first"), row("b", 5, output="second")]


@pytest.fixture
def web(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("kind", ["jsonl.gz", "csv", "parquet", "xlsx"])
def test_a_download(tmp_path, web, kind):
    write(ROWS, tmp_path / f"rows.{kind}")
    history = dl.load(f"{web}/rows.{kind}")
    assert scores(history) == {"a": 4, "b": 5}
    assert history.texts([1])["output"][0] == "second"


def test_the_key_in_a_signed_link_is_neither_shown_nor_saved(tmp_path, web, monkeypatch):
    write(ROWS, tmp_path / "rows.csv")
    message = refusal(f"{web}/absent.csv?signature=hunter2")
    assert "404" in message
    history = dl.load(f"{web}/rows.csv?signature=hunter2")
    assert history.texts([0])["output"][0] == "first"
    folder = history.save(tmp_path / "saved")
    assert "hunter2" not in message + (folder / "digline_lab.json").read_text()
    monkeypatch.setattr("digline_lab.readers.files._PRIVATE", {})
    with pytest.raises(dl.ReadError, match="was not saved"):
        dl.load(folder).texts([0])


def test_plain_http_is_only_for_this_machine(web, monkeypatch):
    monkeypatch.setattr("digline_lab.readers.files._THIS_MACHINE", ())
    assert "Use an https address" in refusal(f"{web}/rows.csv")


def test_s3(tmp_path, monkeypatch):
    from moto.server import ThreadedMotoServer
    from pyarrow.fs import S3FileSystem

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    settings = {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "REGION": "us-east-1"}
    settings |= {"ENDPOINT_URL": endpoint, "ENDPOINT_URL_S3": endpoint}
    for name, value in (settings | {"EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    try:
        system = S3FileSystem(
            endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True
        )
        system.create_dir("evals")
        for name, rows in {"a.parquet": ROWS[:1], "b.jsonl.gz": ROWS[1:]}.items():
            with system.open_output_stream(f"evals/2026/{name}", compression=None) as target:
                target.write(write(rows, tmp_path / name).read_bytes())
        history = dl.load("s3://evals/2026/")
        assert list(history.texts([0, 1])["output"]) == ["first", "second"]
        assert scores(dl.load("s3://evals/*/*.parquet")) == {"a": 4}
        assert scores(dl.load("s3://evals/2026/b.jsonl.gz")) == {"b": 5}
        assert "no such bucket or key" in refusal("s3://evals/absent.csv")
        assert "no file" in refusal(["s3://evals/2026/", "s3://evals/*.csv"])
    finally:
        server.stop()


@pytest.mark.parametrize(
    "name", ["rows.jsonl.gz", "rows.csv.gz", "rows.json.gz", "rows.parquet.gz"]
)
def test_a_gzip_bomb_is_refused_as_it_starts(tmp_path, name):
    member = gzip.compress((b"a,b,c" if "csv" in name else b"") + b"\n" * 2**22)
    message = refusal(text_file(tmp_path / name, member * 2500))
    assert "decompressed content is over the limit" in message


def test_damaged_gzip(tmp_path):
    content = write(ROWS, tmp_path / "rows.jsonl.gz").read_bytes()
    assert "cut short" in refusal(text_file(tmp_path / "rows.jsonl.gz", content[:-12]))


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_a_long_line(tmp_path, kind):
    start = write(ROWS, tmp_path / f"rows.{kind}").read_bytes().rstrip() + b"\n"
    line = b'{"item_id": "c", "output": "' + b"x" * (limits.LINE_BYTES + 2 * limits.MB) + b'"}'
    message = refusal(text_file(tmp_path / f"rows.{kind}", start + line))
    assert f"line {3 + (kind == 'csv')}: a row is longer than the limit of 16 MB" in message


def test_a_large_or_deep_document(tmp_path, monkeypatch):
    deep = text_file(tmp_path / "deep.json", "[" * 100_000)
    assert "nests deeper" in refusal(deep)
    assert not limits.nests_too_deep(json.dumps(['\\"' + "[" * 1000]).encode())
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 100)
    path = write(ROWS, tmp_path / "rows.json")
    assert "over the limit" in refusal(path)
    with pytest.raises(dl.ReadError, match="over the limit"):
        File("rows", str(path)).read_bytes()


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_too_many_columns(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "COLUMNS", 4)
    assert "more columns than the limit" in refusal(write(ROWS, tmp_path / f"rows.{kind}"))
