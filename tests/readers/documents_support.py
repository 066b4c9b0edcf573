"""Shared by the tests of the document readers."""

from pathlib import Path

from digline_lab.readers.files import File
from digline_lab.schema import ReadOptions

ROOT = Path(__file__).parents[2]


def read_with(reader, *paths):
    return reader.read([File(str(path), str(path)) for path in paths], ReadOptions())


def rows(tables, criterion):
    """List a criterion's scores, each with the columns of its output."""
    outputs = tables.outputs.to_pylist()
    return [outputs[row["output_id"]] | row for row in tables.scores[criterion].to_pylist()]
