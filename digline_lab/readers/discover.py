"""From paths, folders, globs and addresses to the files behind them."""

from __future__ import annotations

import glob
import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from digline_lab.errors import ReadError
from digline_lab.readers import files
from digline_lab.readers.files import File
from digline_lab.schema import Aside

SAVED = "digline_lab.json"  # marks the folder of a saved history
STORE = ".digline"
_TAG = re.compile(r" \[[0-9a-f]{5}\]")
_PARTITION = re.compile(r"[/\\](\w+)=([^/\\]+)(?=[/\\])")
_SCRATCH = re.compile(
    r"^(\.|~\$|_SUCCESS$|_(common_)?metadata$|_(started|committed)_)"
    r"|(~|\.(tmp|temp|part|partial|lock|swp|bak|crdownload|crc))$",
    re.I,
)
_NO_DATA_FOLDERS = ("__MACOSX", "__pycache__", "node_modules", "_temporary")


@dataclass(frozen=True)
class Found:
    """A file, and how we came by it."""

    file: File
    named: bool  # by the user, as opposed to lying in a folder
    partitions: tuple[tuple[str, str], ...] = ()  # from folders such as period=2026Q3
    in_store: bool = False


def untagged(message: str) -> str:
    """Drop the tags of source names from a message."""
    return _TAG.sub("", message)


@dataclass
class Finder:
    """Collects the files of several sources, each once."""

    found: list[Found] = field(default_factory=list)
    aside: list[Aside] = field(default_factory=list)
    _seen: dict[object, str] = field(default_factory=dict)

    def add(self, source: str) -> None:
        """Add the files of one source. One that has none is an error."""
        if source.lower().startswith("s3://"):
            self._add_s3(source)
        elif files.is_url(source):
            shown = files.without_secrets(source)
            name = _name(shown, shown.rpartition("/")[0], source)
            self._add(File(name, files.stand_in(source)), source, True)
        elif re.match(r"[a-z][a-z0-9+]+://", source, re.I) and not source.startswith("file://"):
            raise ReadError(f"{source.partition(':')[0]}:// is not read. Use a path, https or s3.")
        elif not source or "\0" in source:
            raise ReadError("The path is empty or not valid. Name a file or a folder.")
        else:
            path = unquote(source[7:]) if source.startswith("file://") else source
            self._add_local(os.path.abspath(os.path.expanduser(path)), source)

    def _add_local(self, path: str, source: str) -> None:
        if os.path.isdir(path):
            self._walk(path, os.path.dirname(path))
        elif os.path.exists(path):
            self._add_path(path, os.path.dirname(path), named=True)
        elif not glob.has_magic(source):
            raise ReadError(f"{source}: there is no such file or folder (looked for {path}).")
        else:
            pattern = os.path.expanduser(source)
            matches = sorted(map(os.path.abspath, glob.glob(pattern, recursive=True)))
            if not matches:
                raise ReadError(f"{source}: no file matches this pattern.")
            base = os.path.abspath(os.path.dirname(re.split(r"[*?\[]", pattern)[0]))
            walked: tuple[str, ...] = ()
            for match in matches:
                if match.startswith(walked):
                    continue
                if os.path.isdir(match):
                    self._walk(match, base)
                    walked += (os.path.join(match, ""),)
                else:
                    self._add_path(match, base, named=False)

    def _walk(self, folder: str, base: str) -> None:
        name = _name(folder, base)
        try:
            if not self._is_new(_identity(folder), name):  # also ends a loop of links
                return
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            raise ReadError(f"{name}: {error.strerror}.") from None
        if any(entry.name == SAVED for entry in entries):
            self.aside.append(Aside(name, "left out", "a saved history; load it by its own path"))
        elif os.path.basename(folder) == STORE:
            from digline_lab.readers import digline

            paths, aside = digline.store_files(Path(folder))
            self.aside += aside
            for path in paths:
                file = File(_name(str(path), base), str(path))
                self._add(file, _identity(str(path)), True, in_store=True)
        else:
            for entry in entries:
                if not entry.is_dir():
                    self._add_path(entry.path, base, named=False)
                elif entry.name == STORE or not _is_hidden(entry.name):
                    self._walk(entry.path, base)
                else:
                    self.aside.append(Aside(_name(entry.path, base), "left out", "a hidden folder"))

    def _add_path(self, path: str, base: str, *, named: bool) -> None:
        self._add(File(_name(path, base), path), _identity(path), named)

    def _add(self, file: File, identity: object, named: bool, *, in_store: bool = False) -> None:
        if not named and _SCRATCH.search(os.path.basename(file.location)):
            self.aside.append(Aside(file.name, "left out", "a hidden, lock or temporary file"))
        elif "_delta_log" in file.location and not named:
            raise ReadError(
                f"{file.name}: this is a Delta table, whose files may hold rows that were since "
                "deleted or changed. Read it with the deltalake package, and load that table."
            )
        elif self._is_new(identity, file.name):
            partitions = tuple((k, unquote(v)) for k, v in _PARTITION.findall(file.location))
            self.found.append(Found(file, named, partitions, in_store))

    def _is_new(self, identity: object, name: str) -> bool:
        if identity in self._seen:
            self.aside.append(Aside(self._seen[identity], "duplicate", "named twice; read once"))
            return False
        self._seen[identity] = name
        return True

    def _add_s3(self, source: str) -> None:
        from pyarrow.fs import FileSelector, FileType

        try:
            system, path = files.s3(source.rstrip("/"))
            prefix = path
            if glob.has_magic(path):
                prefix = re.split(r"[*?\[]", path)[0].rpartition("/")[0]
            elif system.get_file_info(path).type == FileType.File:
                self._add(File(_name(source, source.rpartition("/")[0]), source), source, True)
                return
            listed = system.get_file_info(FileSelector(prefix, recursive=True))
        except FileNotFoundError:
            raise ReadError(f"{source}: S3 has no such bucket or key.") from None
        except (OSError, ValueError) as error:
            raise ReadError(
                f"{source}: S3 did not answer ({error}). Check your AWS settings."
            ) from None
        keys = sorted(info.path for info in listed if info.type == FileType.File)
        saved = tuple(key.removesuffix(SAVED) for key in keys if key.endswith(f"/{SAVED}"))
        base = "s3://" + (prefix.rpartition("/")[0] if prefix == path else prefix)
        if not (keys := keys if prefix == path else list(_matching(keys, path))):
            raise ReadError(f"{source}: no file is there.")
        for key in keys:
            file = File(_name(f"s3://{key}", base), f"s3://{key}")
            folders = PurePosixPath(key.removeprefix(prefix)).parts[:-1]
            if key.startswith(saved) or any(_is_hidden(f) and f != STORE for f in folders):
                self.aside.append(Aside(file.name, "left out", "hidden, or a saved history"))
            else:
                self._add(file, file.location, False)


def _matching(keys: list[str], pattern: str) -> Iterator[str]:
    wildcards = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/|\*\*|\*|\?|\[\w[\w-]*\])", pattern)
    regex = "".join(
        wildcards.get(piece, piece) if i % 2 else re.escape(piece) for i, piece in enumerate(pieces)
    )
    return (key for key in keys if re.fullmatch(regex + "(/.*)?", key))


def _is_hidden(folder: str) -> bool:
    return folder.startswith(".") or folder in _NO_DATA_FOLDERS


def _identity(path: str) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return path  # reading it will say what is wrong
    return (found.st_dev, found.st_ino) if found.st_ino else os.path.realpath(path)


def _name(location: str, base: str, secret: str = "") -> str:
    """Name a source by its path below `base`, and a tag that tells it from its namesakes."""
    tag = hashlib.sha256(os.fsencode(base + secret)).hexdigest()[:5]
    below = location.removeprefix(base).replace(os.sep, "/").strip("/") or os.path.basename(base)
    return f"{below.encode(errors='replace').decode()} [{tag}]"
