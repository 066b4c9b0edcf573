"""Text files as UTF-8 without a byte-order mark, which is what the parsers take."""

from __future__ import annotations

import codecs
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from digline_lab.readers import limits
from digline_lab.readers.files import File
from digline_lab.readers.tables.raw_batches import Fault, long_line


def utf8_blocks(file: File, encoding: str, *, by_line: bool = True) -> Iterator[bytes]:
    """Yield a file's text, decompressed. With `by_line`, refuse a line past the limit."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    length = 0  # of the line so far
    is_first = True
    try:
        for stored in file.blocks():
            block = decoder.decode(stored).encode()
            if is_first:
                block = block.removeprefix(codecs.BOM_UTF8)
                is_first = False
                if b"\0" in block[:8]:
                    raise undecodable(encoding, 1)
            end = max(block.rfind(b"\n"), block.rfind(b"\r"))
            length = len(block) - end if end >= 0 else length + len(block)
            if by_line and length > limits.LINE_BYTES:
                raise long_line(line=line)
            line += block.count(b"\n")
            yield block
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise undecodable(encoding, line) from None


def undecodable(encoding: str, line: int) -> Fault:
    return Fault(
        f'this is not {encoding} text. Name its encoding: encoding="cp1252" for a CSV from Excel '
        'on Western Windows, encoding="utf-16" for its Unicode text.',
        line=line,
    )


@contextmanager
def on_disk(blocks: Iterator[bytes] | list[bytes]) -> Iterator[str]:
    """Yield the path of a private temporary file that holds the blocks."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "rows")
        with open(path, "wb") as target:
            target.writelines(blocks)
        yield path
