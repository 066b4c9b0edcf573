"""The folder that verdicts are appended to, as JSON Lines that `load` reads at any moment."""

from __future__ import annotations

import errno
import json
import os
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from digline_lab.errors import ArgumentError, ReadError
from digline_lab.judging.cases import Reply
from digline_lab.judging.failures import Abandoned, StoppedError
from digline_lab.readers.files import is_url
from digline_lab.records import replacing

FORMAT_VERSION = 1
PATTERN = "verdicts-*.jsonl"
_PAGE = 4096  # a kill can cut a write short only where it crosses from one page to the next
_ROOM_PER_CALL = 2 * _PAGE
Place = tuple[Path, int]  # a file, and a row in it from 1


class Store:
    """One writer's hold on a folder. Made by `opened`; its methods are safe from any thread."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._reserve, self._journal = folder / ".reserve", folder / ".calls"
        self._file: IO[bytes] | None = None
        self._path, self._rows, self._synced = folder, 0, time.monotonic()
        self._lock, self._closed = threading.Lock(), False
        self.full = threading.Event()

    def rows(self) -> Iterator[tuple[Place, dict[str, Any]]]:
        """Yield the stored rows, oldest first."""
        for path in sorted(self.folder.glob(PATTERN)):
            for number, row in enumerate(_read(path), 1):
                if row.get("format_version", 0) > FORMAT_VERSION:
                    raise ReadError(f"{path} was written by a newer digline_lab. Upgrade it.")
                yield (path, number), row

    def reserve(self, calls: int) -> None:
        """Hold back room, so that a disk that fills up still takes the calls in flight."""
        with self._writing():
            self._reserve.write_bytes(os.urandom(calls * _ROOM_PER_CALL))

    def append(self, row: Mapping[str, Any]) -> Place:
        """Write a row whole or not at all."""
        # The parts hold the whole rubric, so they stand once in a file.
        line = encode({name: value for name, value in row.items() if name != "judge_parts"})

        def write() -> None:
            if self._file is None or len(line) > _PAGE:
                self._begin(encode(row))
                return
            _extend(self._file, line)
            self._rows += 1
            if time.monotonic() - self._synced > 1:
                self._synced = time.monotonic()
                os.fsync(self._file.fileno())

        with self._writing():
            self._with_room(write)
            return self._path, self._rows

    def _begin(self, line: bytes) -> None:
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime())
        path = self.folder / PATTERN.replace("*", f"{stamp}-{uuid.uuid4().hex[:8]}")
        with replacing(path) as file:
            file.write(line)
        if self._file is not None:
            self._file.close()
        self._file, self._path, self._rows = path.open("ab", buffering=0), path, 1

    def exclude(self, places: Collection[Place]) -> None:
        """Keep rows for the record only, so that they are not averaged with their successors."""
        with self._writing():
            for path in {path for path, _ in places}:
                with replacing(path) as file:
                    for number, row in enumerate(_read(path), 1):
                        changed = {"purpose": "excluded"} if (path, number) in places else {}
                        file.write(encode(row | changed))

    def note_call(self, call: str, reply: Reply) -> None:
        """Keep a reply until the other calls of its verdict are made."""

        def write() -> None:
            with self._journal.open("ab", buffering=0) as file:
                _extend(file, encode({"call": call, "reply": msgspec.structs.asdict(reply)}))

        with self._writing():
            self._with_room(write)

    def noted_calls(self, wanted: Callable[[str], bool]) -> dict[str, Reply]:
        """Return the kept replies that are `wanted`, and forget the others."""
        if not self._journal.exists():
            return {}
        with self._writing():
            kept = [row for row in _read(self._journal) if wanted(row["call"])]
            with replacing(self._journal) as file:
                file.writelines(map(encode, kept))
            if not kept:
                self._journal.unlink()
        return {row["call"]: Reply(**row["reply"]) for row in kept}

    def _with_room(self, write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            self.full.set()
            self._reserve.unlink(missing_ok=True)
            if error.errno == errno.EFBIG and self._file is not None:  # only this file is full
                self._file.close()
                self._file = None
            write()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock, as_stop(self.folder):
            if self._closed:  # a call that outlived its run no longer holds the folder
                raise Abandoned
            yield

    def close(self) -> None:
        with self._lock, suppress(OSError):
            self._closed = True
            self._reserve.unlink(missing_ok=True)
            if self._file is not None:
                with self._file:
                    os.fsync(self._file.fileno())


@contextmanager
def opened(into: Any, waiting: Callable[[str], None] = lambda message: None) -> Iterator[Store]:
    """Hold a folder, waiting for any other writer to finish."""
    from filelock import FileLock, Timeout

    if not isinstance(into, str | os.PathLike) or not str(into) or is_url(str(into)):
        raise ArgumentError("into is a folder on this machine, as into='scores/'.")
    folder = Path(os.path.abspath(os.path.expanduser(into)))  # as `load` spells it
    if folder.is_file() or folder.suffix.lower() in (".jsonl", ".json", ".csv", ".parquet"):
        raise ArgumentError(f"into is a folder, as into='scores/'; {folder.name} names a file.")
    with ExitStack() as stack:
        with as_stop(folder):
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / ".lock")
            try:
                stack.enter_context(lock.acquire(timeout=0))
            except Timeout:
                waiting(f"Waiting for another run that is writing to {folder}.")
                stack.enter_context(lock.acquire())
            for path in (*folder.glob(PATTERN), *folder.glob(".calls")):
                _mend(path)
        store = Store(folder)
        stack.callback(store.close)
        yield store


def cannot_write(folder: Path, why: str) -> StoppedError:
    return StoppedError(f"Cannot write to {folder}: {why}. Make room, or check the folder.", "disk")


@contextmanager
def as_stop(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(folder, error.strerror or type(error).__name__) from None


def encode(row: Mapping[str, Any]) -> bytes:
    """Return a row as a line. Half a character, which a reply can hold, becomes ``?``."""
    return json.dumps(row, ensure_ascii=False, default=str).encode(errors="replace") + b"\n"


def _extend(file: IO[bytes], line: bytes) -> None:
    """Append a line, indented to the next page if it would cross into it."""
    end = file.seek(0, os.SEEK_END)
    room = -end % _PAGE
    rest = b" " * room + line if room < len(line) else line
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except OSError:
        file.truncate(end)
        raise


def _mend(path: Path) -> None:
    """Finish or drop a last line without an end, as a power cut can leave."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        if file.read(1) == b"\n":
            return
        file.seek(0)
        last = b""
        for line in file:
            last = line
        whole = file.tell() - len(last)
    try:
        msgspec.json.decode(last, type=dict)
    except (msgspec.DecodeError, UnicodeError):
        os.truncate(path, whole) if whole else path.unlink()
    else:
        with path.open("ab") as file:
            file.write(b"\n")


def _read(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield msgspec.json.decode(line, type=dict)
            except (msgspec.DecodeError, UnicodeError):
                raise ReadError(
                    f"{path}, line {number}: this row is damaged. Delete the line, and its output "
                    "is scored again."
                ) from None
