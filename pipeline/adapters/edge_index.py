"""An index inside this process, on Qdrant Edge. It is private, and follows the log.

Its checkpoint file is removed before each flush and written after it. So the checkpoint is never
ahead of the data, and a directory without one, whatever happened to it, is built again.
"""

import itertools
import logging
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import orjson
from filelock import BaseFileLock, FileLock, Timeout

from memstream.pipeline.adapters import index
from memstream.pipeline.adapters.edge_shard import Shard
from memstream.pipeline.adapters.index import (
    EVERY_TENANT,
    RECORDS,
    Collection,
    Number,
    Point,
    Tenants,
    Watermark,
)
from memstream.pipeline.stages.selection import ANY, Selection
from memstream.schemas.errors import DamagedIndex, Error, Unavailable
from memstream.schemas.scope import Scope
from memstream.schemas.settings import Settings

_logger = logging.getLogger("memstream.index")

_NEXT = "next"
# Edge writes through memory maps, where a full disk is a fatal signal rather than an error.
_SPARE_BYTES = 8 * 1024 * 1024
_CHECKPOINT = "checkpoint.json"
# A larger index is purged at its next flush, once for all the erasures since the last.
_QUICK_POINTS = 50_000
# A collection is packed once it has lost this many points, and more than it still holds.
_PACK_AFTER = 2000


class EdgeIndex:
    shared = False

    def __init__(self, root: Path, store_id: str, settings: Settings) -> None:
        self._identity = [index.LAYOUT, store_id, settings.embedder, settings.embedder_dimensions]
        self._opening = store_id, settings
        self._dimensions = settings.embedder_dimensions
        self._lock = threading.RLock()
        self._watermarks: dict[int, Watermark] = {}
        self._unflushed = False
        self._tainted = False
        self.damaged = False  # then it gets no checkpoint, until a successor is adopted
        self._closed = threading.Event()
        try:
            self._directory, self._claim = _first_free(root)
        except OSError as error:
            raise Unavailable(f"cannot use the index at {root}: {error}") from error
        with self._using():
            self._shards = self._load() or self._create(self._directory)
        self._flusher = threading.Thread(
            target=self._flush_every, args=(settings.flush_seconds,), daemon=True
        )
        self._flusher.start()

    @property
    def _checkpoint(self) -> Path:
        return self._directory / _CHECKPOINT

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except DamagedIndex:
                self._distrust()
                raise
            except (Error, KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # Edge raises nothing specific, and it can panic
                self._distrust()
                raise Unavailable(
                    f"cannot use the index at {self._directory}: {error}; "
                    "it will be built again from the log"
                ) from error

    def _distrust(self) -> None:
        self.damaged = True
        if self._claim.is_locked:  # once it is closed, the folder may be another process's
            with suppress(OSError):
                self._checkpoint.unlink(missing_ok=True)

    def _load(self) -> dict[Collection, Shard]:
        shards: dict[Collection, Shard] = {}
        if not self._checkpoint.exists():
            return shards
        try:
            saved = orjson.loads(self._checkpoint.read_bytes())
            if saved["identity"] != self._identity:
                return shards
            # Edge would make a missing file anew, and then answer as if nothing were amiss.
            if not set(saved.get("files", ())) <= set(self._files()):
                raise ValueError("files are missing or empty")
            for collection in index.COLLECTIONS:
                if sizes := saved["collections"].get(collection.name):
                    shards[collection] = Shard.load(collection, self._directory, *sizes)
                else:  # made after the checkpoint
                    shutil.rmtree(self._directory / collection.name, ignore_errors=True)
            self._watermarks = {int(p): Watermark(*w) for p, w in saved["watermarks"].items()}
        except BaseException as error:  # a panic in Edge is not an Exception
            if isinstance(error, KeyboardInterrupt | SystemExit):
                raise
            _logger.warning("Building the index at %s again: %s", self._directory, error)
            _close(shards)
            return {}
        return shards

    def _files(self) -> list[str]:
        paths = self._directory.glob("*/segments/**/*")
        filled = (path for path in paths if path.is_file() and path.stat().st_size)
        return [path.relative_to(self._directory).as_posix() for path in filled]

    def _create(self, directory: Path) -> dict[Collection, Shard]:
        """The other collections are made when they get their first point."""
        _remove(directory)
        directory.mkdir()
        _check_room(directory, 0)
        self._unflushed = True
        return {RECORDS: Shard.create(RECORDS, directory, self._dimensions)}

    def clear(self) -> None:
        with self._using():
            _close(self._shards)
            self._watermarks = {}
            self._shards = self._create(self._directory)

    def successor(self) -> "EdgeIndex":
        return EdgeIndex(self._directory.parent / _NEXT, *self._opening)

    def adopt(self, successor: index.Index) -> None:
        assert isinstance(successor, EdgeIndex)
        with self._using():
            successor.flush()
            successor.close()
            _close(self._shards)
            _remove(self._directory)
            successor._directory.rename(self._directory)
            self._watermarks, self.damaged = {}, False
            self._shards = self._load() or self._create(self._directory)

    def taint(self) -> None:
        self._tainted = True

    def purge(self) -> None:
        with self._using():
            if self._tainted and self._shards[RECORDS].points <= _QUICK_POINTS:
                self._scrub()

    def _scrub(self) -> None:
        """Edge keeps overwritten text in its pages, so the points move to new ones."""
        for claim_file in self._directory.parent.rglob("*.lock"):
            with suppress(Timeout), FileLock(claim_file, blocking=False):
                _remove(claim_file.with_suffix(""))  # no process holds it, to purge it itself
        for collection in list(self._shards):
            self._pack(collection)
        self._tainted = False

    def _pack(self, collection: Collection) -> None:
        old, name = self._shards[collection], collection.name
        _check_room(self._directory, 4096 * old.points)
        self._unflushed = True
        self._checkpoint.unlink(missing_ok=True)
        scratch = self._directory / _NEXT
        _remove(scratch)
        scratch.mkdir()
        with closing(Shard.create(collection, scratch, self._dimensions)) as new:
            old.copy_into(new)
            new.flush()
        points = old.points
        old.close()
        _remove(self._directory / name)
        (scratch / name).rename(self._directory / name)
        self._shards[collection] = Shard.load(collection, self._directory, points, 0)

    def get(self, scope: Scope, ids: Sequence[str], within: Selection = ANY) -> list[str]:
        with self._using():
            return self._shards[RECORDS].get(scope, ids, within) if ids else []

    def scroll(
        self,
        scope: Scope,
        selection: Selection,
        *,
        limit: int,
        newest_first: bool,
        by: Number = "order",
    ) -> list[str]:
        with self._using():
            return self._shards[RECORDS].scroll(scope, selection, limit, newest_first, by)

    def count(self, scope: Scope, selection: Selection) -> int:
        with self._using():
            return self._shards[RECORDS].count(scope, selection)

    def vectors(self, scope: Scope, collection: Collection, ids: Sequence[str]) -> dict[str, bytes]:
        with self._using():
            shard = self._shards.get(collection)
            return shard.vectors(scope, ids) if shard and ids else {}

    def query(
        self,
        scope: Scope,
        collection: Collection,
        selection: Selection,
        query: bytes | str,
        *,
        limit: int,
    ) -> dict[str, float]:
        with self._using():
            shard = self._shards.get(collection)
            return shard.query(scope, selection, query, limit) if shard else {}

    def upsert(self, scope: Scope, collection: Collection, points: Sequence[Point]) -> None:
        if not points:
            return
        with self._using():
            _check_room(self._directory, sum(2 * len(p.body) + 4096 for p in points))
            self._unflushed = True
            if collection not in self._shards:
                created = Shard.create(collection, self._directory, self._dimensions)
                self._shards[collection] = created
            self._shards[collection].upsert(scope, points)

    def delete(self, scope: Scope, collection: Collection, points: Sequence[Point]) -> None:
        with self._using():
            if points and collection in self._shards:
                self._unflushed = True
                self._shards[collection].delete(scope, points)

    def drop(self, scope: Scope, selection: Selection) -> None:
        with self._using():
            self._unflushed = True
            for shard in self._shards.values():
                shard.drop(scope, selection)

    def scopes(self, selection: Selection, tenants: Tenants = EVERY_TENANT) -> set[Scope]:
        with self._using():
            return self._shards[RECORDS].scopes(selection, tenants)

    def size(self, collection: Collection, tag: str) -> int:
        with self._using():
            return self._shards[collection].size(tag) if collection in self._shards else 0

    def latest(self, tenant: str, selection: Selection, limit: int) -> list[tuple[Scope, str]]:
        with self._using():
            return self._shards[RECORDS].latest(tenant, selection, limit)

    def watermark(self, partition: int) -> Watermark:
        return self._watermarks.get(partition, Watermark())

    def advance(self, partition: int, watermark: Watermark) -> None:
        with self._lock:
            if watermark.position > self.watermark(partition).position:
                self._watermarks[partition] = watermark
                self._unflushed = True

    def flush(self) -> None:
        with self._using():
            if self._tainted:
                self._scrub()
            if self.damaged or not self._unflushed:
                return
            for collection, shard in list(self._shards.items()):
                if shard.vacated > max(_PACK_AFTER, shard.points):
                    self._pack(collection)
            _check_room(self._directory, 0)
            self._checkpoint.unlink(missing_ok=True)
            # Sealed records take no RAM but are slower to read, which suits a store that is cold.
            if self._size(index.COLD) > self._size(index.HOT):
                self._shards[RECORDS].seal()
            for shard in self._shards.values():
                shard.flush()
            saved = {
                "identity": self._identity,
                "collections": {c.name: [s.points, s.vacated] for c, s in self._shards.items()},
                "files": self._files(),
                "watermarks": {str(p): list(w) for p, w in self._watermarks.items()},
            }
            staged = self._checkpoint.with_suffix(".new")
            staged.write_bytes(orjson.dumps(saved))
            os.replace(staged, self._checkpoint)
            self._unflushed = False

    def _size(self, collection: Collection) -> int:
        return self._shards[collection].points if collection in self._shards else 0

    def _flush_every(self, seconds: float) -> None:
        while not self._closed.wait(seconds):
            if self._unflushed:
                _write_back(self._directory)
            self._try_flush()

    def _try_flush(self) -> None:
        try:
            self.flush()
        except Unavailable as error:
            _logger.warning("The index was not saved, and will be built from the log: %s", error)

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        self._flusher.join()
        try:
            with self._using():
                self._try_flush()
                if self._unflushed:  # closing writes too, and then the checkpoint would be behind
                    self._checkpoint.unlink(missing_ok=True)
                _close(self._shards)
        finally:
            self._claim.release()


def _close(shards: dict[Collection, Shard]) -> None:
    for shard in shards.values():
        shard.close()


def _write_back(directory: Path) -> None:
    """Edge holds the GIL while it waits for the disk. This does most of that waiting without it."""
    with suppress(OSError):
        for file in directory.rglob("*"):
            if file.is_file():
                with file.open("rb", buffering=0) as opened:
                    os.fsync(opened.fileno())


def _check_room(directory: Path, size: int) -> None:
    if shutil.disk_usage(directory).free < size + _SPARE_BYTES:
        raise Unavailable(f"the disk that holds {directory} is full")


def _remove(directory: Path) -> None:
    (directory / _CHECKPOINT).unlink(missing_ok=True)
    if directory.exists():
        shutil.rmtree(directory)


def _first_free(root: Path) -> tuple[Path, BaseFileLock]:
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    saved = sorted(int(file.parent.name) for file in root.glob(f"[0-9]*/{_CHECKPOINT}"))
    for number in itertools.chain(saved, itertools.count()):
        claim = FileLock(root / f"{number}.lock", thread_local=False)
        try:
            claim.acquire(blocking=False)
        except Timeout:
            continue
        return root / str(number), claim
    raise AssertionError
