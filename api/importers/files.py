"""Open what the user names: files, folders and zip archives. Then tell each file's format."""

import codecs
import io
import json
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, TextIO

from memstream.client.backend import Outgoing, outgoing
from memstream.importers import json_values, tables
from memstream.importers.items import WITHIN, Fields, Skipped
from memstream.importers.records import read_values
from memstream.importers.times import DateOrder
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import parse_event, parse_json
from memstream.schemas.oplog import check_format

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")
_CONVERSATIONS = re.compile(r"conversations(?:-\d+)?\.json", re.IGNORECASE)
NO_USER = "names no user; give --user"
# Real exports pack to a tenth or so. A file that packs far better is made to exhaust memory.
_MAX_RATIO = 100
_ALWAYS_UNPACKED = 32 * 1024 * 1024
_HEAD_CHARS = 256 * 1024
_MARKING = "memstream-undecoded"
codecs.register_error(_MARKING, lambda error: (json_values.UNDECODED, error.end))


@dataclass(frozen=True)
class Options:
    user: str | None = None
    tenant: str | None = None
    date_order: DateOrder | None = None
    encoding: str | None = None
    project: str | None = None


class Source(NamedTuple):
    name: str
    file: IO[bytes]


def sources(paths: Sequence[Path]) -> Iterator[Source]:
    """Each file under these paths, open until the next is asked for."""
    for path in paths:
        names = [str(path)]
        if path.is_dir():
            names = _data_files(path, [str(p) for p in sorted(path.rglob("*")) if p.is_file()])
        for file in map(Path, names):
            try:
                yield from _opened(file)
            except (OSError, zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
                raise InvalidInput(
                    f"cannot read {file}: {getattr(error, 'strerror', None) or error}"
                ) from None


def _opened(path: Path) -> Iterator[Source]:
    with ExitStack() as stack:
        file: IO[bytes] = (
            sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        )
        if not file.seekable():
            shutil.copyfileobj(file, file := stack.enter_context(tempfile.TemporaryFile()))
        file.seek(0)
        if file.read(4) != b"PK\x03\x04":
            yield Source(str(path), file)
            return
        archive = stack.enter_context(zipfile.ZipFile(file))
        for name in _data_files(path, sorted(archive.namelist())):
            listed = archive.getinfo(name)
            if listed.file_size > max(_ALWAYS_UNPACKED, _MAX_RATIO * listed.compress_size):
                raise InvalidInput(
                    f"{path}/{name} unpacks to {listed.file_size:,} bytes, over {_MAX_RATIO} times "
                    "its size; if you trust it, unpack it yourself"
                )
            with archive.open(name) as member:
                yield Source(f"{path}/{name}", member)


def _data_files(holder: Path, names: list[str]) -> list[str]:
    """The names to import. A data export's files on the account are left out."""
    files = {name: PurePosixPath(name.replace("\\", "/")) for name in names}
    data = [
        n for n, f in files.items() if f.suffix.lower() in _SUFFIXES and not f.name.startswith(".")
    ]
    if not data:
        raise InvalidInput(f"{holder} holds no JSON or CSV file; save a spreadsheet as CSV")
    return [name for name in data if _CONVERSATIONS.fullmatch(files[name].name)] or data


class Contents:
    """One file: either an export's records, or events."""

    def __init__(self, file: IO[bytes], options: Options) -> None:
        file.seek(0)
        encoding = options.encoding or json.detect_encoding(file.read(4))
        file.seek(0)
        try:
            self._text: TextIO = io.TextIOWrapper(file, encoding, errors=_MARKING)
        except LookupError:
            raise InvalidInput(f"--encoding: {encoding} is not one that Python knows") from None
        self._options = options
        self._head = self._text.read(_HEAD_CHARS)
        self._text.seek(0)

    def export_lines(self) -> Iterator[str] | None:
        first = self._head.lstrip(json_values.BLANK).partition("\n")[0]
        if '"memstream export"' not in first[:40]:
            return None
        header = parse_json(first)
        check_format(header.get("format") if isinstance(header, dict) else None)
        lines = filter(None, (line.strip(json_values.BLANK) for line in self._text))
        next(lines)
        return lines

    def events(self) -> Iterator[Outgoing | Skipped]:
        try:
            for item in self._fields():
                yield item if isinstance(item, Skipped) else self._outgoing(*item)
        except (OSError, EOFError, UnicodeError, zipfile.BadZipFile, zlib.error) as error:
            raise InvalidInput(f"cannot read on: {error}") from None

    def _fields(self) -> Iterator[tuple[int, Fields] | Skipped]:
        if not self._head.strip(json_values.BLANK):
            return iter(())
        start = json_values.start_of(self._head)
        header = None if start == 0 else tables.find_header(self._text)
        if header and (start is None or header.line <= start):
            return tables.read_table(self._text, header, self._options.date_order)
        if start is None:
            raise InvalidInput(
                "neither JSON, nor CSV with a header that has a column named content, text, "
                "message or memory, or two named action and target"
            )
        values = json_values.values(self._text, self._head, start)
        return read_values(values, self._options.date_order)

    def _outgoing(self, line: int, fields: Fields) -> Outgoing | Skipped:
        within = fields.pop(WITHIN, "")
        defaults = {"user": self._options.user, "tenant": self._options.tenant}
        given: dict[str, Any] = {
            name: v for name, v in (*defaults.items(), *fields.items()) if v is not None
        }
        if self._options.project:
            given["project"] = self._options.project
        if "user" not in given:
            return Skipped(line, NO_USER)
        try:
            return outgoing(parse_event(given))
        except InvalidInput as error:
            return Skipped(line, f"{within}{error}")
