"""Rows gathered from Inspect and promptfoo logs, and the tables that they become."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from digline_lab.readers.documents import by_criterion, without_empty
from digline_lab.readers.files import untagged, without_secrets
from digline_lab.schema import (
    LABEL,
    OUTPUT_COLUMNS,
    SCORE_COLUMNS,
    Aside,
    JudgeVersion,
    Source,
    Tables,
)

Row = dict[str, Any]
_MOST_STRATA = 100
_LONGEST_STRATUM = 100  # characters; longer metadata is text, which stays out of the tables
_SECRET = re.compile(r"(?i)(key|token|secret|password|credentials?|authorization|headers)$")


@dataclass
class LogRows:
    """Rows by the schema's column names. A score also has a `criterion`."""

    outputs: list[Row] = field(default_factory=list)
    metadata: list[Mapping[str, Any]] = field(default_factory=list)
    scores: list[Row] = field(default_factory=list)
    judges: dict[str, JudgeVersion] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    aside: list[Aside] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_output(self, output: Row, metadata: Mapping[str, Any] | None) -> int:
        """Add an output and return its `output_id`."""
        self.outputs.append(output)
        self.metadata.append(metadata or {})
        return len(self.outputs) - 1

    def tables(self) -> Tables:
        """Return the rows as `Tables`, with the outputs' metadata as strata."""
        outputs = {"item_id": pa.array([], pa.string())} | _columns(self.outputs, OUTPUT_COLUMNS)
        for name, column in metadata_strata(self.metadata).items():
            reserved = name.lower() in {*OUTPUT_COLUMNS, *SCORE_COLUMNS, *outputs}
            outputs[f"metadata_{name}" if reserved else name] = column
        scores = _columns(self.scores, SCORE_COLUMNS)
        criteria = scores.pop("criterion", None)
        return Tables(
            without_empty(pa.table(outputs), "item_id"),
            by_criterion(pa.table(scores), criteria) if self.scores else {},
            self.judges,
            self.sources,
            tuple(self.aside),
            tuple(dict.fromkeys(map(untagged, self.notes))),
        )


def _columns(rows: list[Row], types: Mapping[str, pa.DataType]) -> dict[str, pa.Array]:
    return {
        name: pa.array([row[name] for row in rows], types.get(name, LABEL))
        for name in (rows[0] if rows else ())
    }


def metadata_strata(metadata: Sequence[Mapping[str, Any]]) -> dict[str, pa.Array]:
    """Return a column for each metadata key that holds only short, plain values."""
    strata = {}
    for name, _ in Counter(key for entry in metadata for key in entry).most_common(_MOST_STRATA):
        values = [entry.get(name) for entry in metadata]
        if name[:1] in "_" or _SECRET.search(name):
            continue
        if not any(isinstance(value, dict | list) for value in values):
            words = [text_of(value) for value in values]
            if all(len(word or "") <= _LONGEST_STRATUM for word in words):
                strata[name] = pa.array(words, LABEL)
    return strata


def text_of(value: Any) -> str | None:
    """Return text as it is, and a structure as JSON."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def without_credentials(setting: Any) -> Any:
    """Return a judge's settings without keys and passwords, since they end up in reports."""
    if isinstance(setting, dict):
        return {
            key: without_credentials(value)
            for key, value in setting.items()
            if not _SECRET.search(str(key))
        }
    if isinstance(setting, list):
        return [without_credentials(value) for value in setting]
    may_be_url = isinstance(setting, str) and " " not in setting
    return without_secrets(setting) if may_be_url else setting
