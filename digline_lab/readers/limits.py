"""The stated limits on what is read. Each is far above real use."""

from __future__ import annotations

import numpy as np

from digline_lab.errors import ReadError

MB = 2**20
DOCUMENT_BYTES = 512 * MB  # whatever is parsed whole: a JSON document, a log's member, a workbook
LINE_BYTES = 16 * MB  # one row of JSON Lines or CSV
NESTING = 200  # levels of JSON
COLUMNS = 2_000
ROWS = 100_000_000  # in one table
CELLS = 50_000_000  # in one sheet, up to its last row and column
SPARSE_CELLS = 2_000_000  # a table may always span this many, however few are filled
SPARSENESS = 20  # beyond those, cells for each filled one
DOWNLOAD_BYTES = 32 * 1024 * MB
DECOMPRESSED_BYTES = 32 * 1024 * MB
EXPANSION = 500  # decompressed bytes for each stored one; gzip itself stops near 1,030
ALWAYS_DECOMPRESSED = 64 * MB
TOO_DEEP = f"the JSON nests deeper than the limit of {NESTING} levels. Flatten it."


def decompressed_limit(stored: int) -> int:
    """Return how many bytes `stored` compressed ones may unpack to."""
    return min(DECOMPRESSED_BYTES, max(ALWAYS_DECOMPRESSED, EXPANSION * stored))


def is_too_sparse(cells: int, filled: int) -> bool:
    """Tell whether a table would take far more memory than its content."""
    return cells > max(SPARSE_CELLS, SPARSENESS * filled)


def too_large(place: str, what: str, limit: int) -> ReadError:
    """Build the refusal of something past a limit in bytes."""
    return ReadError(
        f"{place}: {what} is over the limit of {limit / MB:,.0f} MB. "
        "Check that this is the right file, or split it."
    )


def check_nesting(name: str, document: bytes) -> None:
    """Refuse JSON that nests deeper than NESTING, before a parser recurses into it."""
    if nests_too_deep(document):
        raise ReadError(f"{name}: {TOO_DEEP}")


def nests_too_deep(document: bytes) -> bool:
    """Tell whether brackets and braces, outside strings, open more than NESTING deep."""
    if b"\\" in document:
        document = document.replace(b"\\\\", b"").replace(b'\\"', b"")
    other_bytes = bytes(set(range(256)) - set(b'[]{}"'))
    marks = document.translate(None, other_bytes)
    depth = 0
    open_quote = 0
    for start in range(0, len(marks), MB):
        block = np.frombuffer(marks[start : start + MB], np.uint8)
        is_quote = block == ord('"')
        in_string = (np.cumsum(is_quote, dtype=np.int32) + open_quote) % 2
        steps = np.where((block == ord("[")) | (block == ord("{")), 1, -1)
        steps[is_quote | (in_string == 1)] = 0
        depths = depth + np.cumsum(steps)
        if depths.max() > NESTING:
            return True
        depth = int(depths[-1])
        open_quote = int(in_string[-1])
    return False
