"""One rater's labels in a folder, as scored rows that are saved one at a time."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from digline_lab import records
from digline_lab.errors import ArgumentError, ReadError
from digline_lab.judging.cases import Row
from digline_lab.judging.verdict_rows import subject
from digline_lab.reviewing.key import Key, file_name


class _Label(msgspec.Struct):
    """The fields that every saved row must have."""

    item_id: str
    score: float | None
    judge: str
    round: str


def _read(path: Path) -> list[Row]:
    try:
        rows = msgspec.json.Decoder(Row).decode_lines(path.read_bytes())
        msgspec.convert(rows, list[_Label])
    except FileNotFoundError:
        return []
    except (OSError, msgspec.DecodeError, UnicodeError) as error:
        raise ReadError(f"Cannot read the labels in {path}: {error}.") from None
    return rows


def saved_in(folder: Any) -> list[Row]:
    """Return the labels of every round and rater in a folder."""
    paths = [] if isinstance(folder, list | tuple) else records.as_path(folder).glob("*.jsonl")
    rows = [row for path in sorted(paths) for row in _read(path)]
    if rows:
        return rows
    raise ArgumentError(
        "Give a folder in which a widget has saved labels, or sheets with the key that was written "
        "beside them: key='NAME.key.json'."
    )


class SavedLabels:
    """The file of a round and a rater. Rows on outputs outside this sample are left alone."""

    def __init__(self, key: Key, rater: str, into: str | Path) -> None:
        self.key = key
        self.rater = key.rater(rater)
        name = file_name(key.round, self.rater, key.criterion)
        self.path = records.as_path(into).absolute() / f"{name}.jsonl"
        self._codes = {
            subject(key.row(code, self.rater, score=None, note=None, when=key.drawn)): code
            for code in key.entries
        }

    def _rows(self) -> dict[str, Row]:
        return {subject(row): row for row in _read(self.path)}

    def read(self) -> dict[str, Row]:
        """Return the saved rows by review id."""
        return {
            self._codes[about]: row for about, row in self._rows().items() if about in self._codes
        }

    def save(self, code: str, score: float | None, note: str) -> None:
        """Save a label in place of any earlier one. A score of None records a skip."""
        row = self.key.row(code, self.rater, score=score, note=note.strip(), when=datetime.now(UTC))
        with records.writing(self.path):
            rows = self._rows() | {subject(row): row}
            records.replace_file(self.path, msgspec.json.Encoder().encode_lines(rows.values()))
