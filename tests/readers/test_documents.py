"""A damaged document gives a result or one of the library's errors, never another exception."""

import contextlib
import json
from random import Random

import pytest

from digline_lab.errors import Error, ReadError
from digline_lab.readers import digline, inspect, promptfoo
from tests.readers.documents_support import ROOT, read_with

DATA = ROOT / "tests/data"
DOCUMENTS = [
    (digline, max(DATA.glob("digline/schemas/10*/.digline/*/runs/*/*.json"))),
    (digline, max(DATA.glob("digline/schemas/21-d*/.digline/*/runs/*/*.json"))),
    (inspect, DATA / "inspect/v1.json"),
    (promptfoo, DATA / "promptfoo/results.json"),
]
ODD = [
    None,
    True,
    0,
    -1,
    2**40,
    10**30,
    10**400,
    1e308,
    float("nan"),
    float("inf"),
    "",
    "\0",
    "\ud800",
]
ODD += ["0001-01-01T00:00:00+23:00", "item_id", [], [[]], [None], {}, {"": {}}, {"id": [1]}]
ROUNDS = 120


def places(node, path=()):
    children = (
        node.items()
        if isinstance(node, dict)
        else enumerate(node)
        if isinstance(node, list)
        else ()
    )
    for key, child in children:
        yield node, key, (*path, key if isinstance(key, str) else 0)
        yield from places(child, (*path, key if isinstance(key, str) else 0))


def mutated(text, rng):
    """Drop, double or replace a few fields, each kind of field as likely as any other."""
    document = json.loads(text)
    kinds = {}
    for node, key, path in places(document):
        kinds.setdefault(path, []).append((node, key))
    for same in rng.sample(list(kinds.values()), 3):
        action, odd = rng.random(), rng.choice(ODD)
        for node, key in reversed(same) if rng.random() < 0.5 else [rng.choice(same)]:
            if action < 0.25:
                del node[key]
            elif action < 0.35 and isinstance(node, list):
                node.append(node[key])
            else:
                node[key] = odd
    return json.dumps(document).encode()


def garbled(content, rng):
    at = rng.randrange(len(content))
    return (
        content[:at] + rng.randbytes(rng.randrange(3)) + content[at + rng.choice([1, 2, 10**6]) :]
    )


def survives(reader, path):
    with contextlib.suppress(Error):
        tables = read_with(reader, path)
        for source in tables.sources.values():
            reader.fetch(source, [1])
        return True
    return False


@pytest.mark.parametrize(("reader", "original"), DOCUMENTS)
def test_mutated_fields(reader, original, tmp_path):
    rng, path, loaded = Random(0), tmp_path / "mutated.json", 0
    for _ in range(ROUNDS):
        path.write_bytes(mutated(original.read_bytes(), rng))
        loaded += survives(reader, path)
    assert 0 < loaded < ROUNDS


@pytest.mark.parametrize(("reader", "original"), [*DOCUMENTS, (inspect, DATA / "inspect/v1.eval")])
def test_garbled_bytes(reader, original, tmp_path):
    rng, path, loaded = Random(0), tmp_path / original.name, 0
    for _ in range(ROUNDS):
        path.write_bytes(garbled(original.read_bytes(), rng))
        loaded += survives(reader, path)
    assert loaded < ROUNDS


@pytest.mark.parametrize("reader", [digline, inspect, promptfoo])
def test_deep_nesting_is_refused(reader, tmp_path):
    (tmp_path / "deep.json").write_bytes(b'{"metadata":' + b"[" * 200_000)
    with pytest.raises(ReadError, match="nests deeper"):
        read_with(reader, tmp_path / "deep.json")
