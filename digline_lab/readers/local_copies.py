"""Temporary copies of files that cannot be parsed where or as they are."""

from __future__ import annotations

import os
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from fnmatch import fnmatch
from itertools import count

from digline_lab.readers.files import File, is_url
from digline_lab.readers.tables import json_rows


class LocalCopies(ExitStack):
    """Makes copies that last until the end of the ``with`` block."""

    def __init__(self) -> None:
        super().__init__()
        self._folder: str | None = None
        self._numbers = count()

    def new_path(self) -> str:
        """Return an unused path in the temporary folder."""
        if self._folder is None:
            self._folder = self.enter_context(tempfile.TemporaryDirectory())
        return os.path.join(self._folder, str(next(self._numbers)))

    def downloaded(self, file: File, path: str | None = None) -> File:
        """Return the file with a local copy, if it is remote."""
        if file.copy or not is_url(file.location):
            return file
        path = path or self.new_path()
        file.download(path)
        return replace(file, copy=path)

    def without_torn_line(self, file: File) -> File:
        """Return a file of verdicts without the unfinished last line that a power cut can leave."""
        if not fnmatch(os.path.basename(file.location), "verdicts-*.jsonl"):
            return file
        with file.open() as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.seek(max(size - 1, 0))
            if stream.read(1) in (b"", b"\n"):
                return file
            stream.seek(0)
            path = self.new_path()
            with open(path, "wb") as target:
                target.writelines(
                    line for line in stream if line.endswith(b"\n") or json_rows.keys([line])
                )
        return replace(file, copy=path)

    def decompressed(self, file: File) -> File:
        """Return the file with a decompressed copy, for formats that are not read in order."""
        if not file.is_gzipped():
            return file
        path = self.new_path()
        with open(path, "wb") as target:
            target.writelines(file.blocks())
        return replace(file, copy=path)
