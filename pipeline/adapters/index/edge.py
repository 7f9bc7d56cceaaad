"""An index inside this process, on Qdrant Edge. It is private, and follows the log.

Its checkpoint file is removed before each flush and written after it. So the checkpoint is never
ahead of the data, and a directory without one, whatever happened to it, is built again.
"""

import itertools
import logging
import os
import shutil
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

import orjson
from filelock import BaseFileLock, FileLock, Timeout

from memstream.pipeline.adapters.index import edge_shard
from memstream.pipeline.adapters.index.edge_shard import Shard
from memstream.pipeline.adapters.index.filters import body_of
from memstream.pipeline.adapters.index.protocol import LAYOUT, Index
from memstream.pipeline.store.points import (
    COLD,
    COLLECTIONS,
    ENTRIES,
    HOT,
    Collection,
    Point,
    Watermark,
)
from memstream.pipeline.store.selection import ANY, Selection
from memstream.schemas.errors import DamagedIndex, Error, Unavailable
from memstream.schemas.scope import ScopeKey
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
# How long a large index keeps a copy that no process uses, as that is slow to build again.
_SPARE_SECONDS = 7 * 24 * 3600
_SPARE_RECORDS = 5000


class EdgeIndex(Index):
    shared = False
    _filters = edge_shard.FILTERS

    def __init__(self, root: Path, store_id: str, settings: Settings) -> None:
        self._identity = [LAYOUT, store_id, settings.embedder, settings.embedder_dimensions]
        self._opening = store_id, settings
        self._dimensions = settings.embedder_dimensions
        self._lock = threading.RLock()
        self._watermarks: dict[int, Watermark] = {}
        self._checkpoint_is_old = False
        self._holds_erased_text = False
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
                self._mark_damaged()
                raise
            except (Error, KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # Edge raises nothing specific, and it can panic
                self._mark_damaged()
                raise Unavailable(
                    f"cannot use the index at {self._directory}: {error}; "
                    "it will be built again from the log"
                ) from error

    def _mark_damaged(self) -> None:
        """It gets no checkpoint from now on, until a successor is adopted."""
        self.damaged = True
        if self._claim.is_locked:  # once it is closed, the folder may be another process's
            with suppress(OSError):
                self._checkpoint.unlink(missing_ok=True)

    def _load(self) -> dict[Collection, Shard]:
        """The shards as the checkpoint left them, or none if they cannot be trusted."""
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
            for collection in COLLECTIONS:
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
        self._checkpoint_is_old = True
        return {ENTRIES: Shard.create(ENTRIES, directory, self._dimensions)}

    def clear(self) -> None:
        with self._using():
            _close(self._shards)
            self._watermarks = {}
            self._shards = self._create(self._directory)

    def successor(self) -> Self:
        return type(self)(self._directory.parent / _NEXT, *self._opening)

    def adopt(self, successor: Self) -> None:
        with self._using():
            successor.flush()
            successor.close()
            _close(self._shards)
            _remove(self._directory)
            successor._directory.rename(self._directory)
            self._watermarks, self.damaged = {}, False
            self._shards = self._load() or self._create(self._directory)

    def note_erasure(self) -> None:
        self._holds_erased_text = True

    def purge(self) -> None:
        with self._using():
            if self._holds_erased_text and self._shards[ENTRIES].points <= _QUICK_POINTS:
                self._scrub()

    def _scrub(self) -> None:
        """Move all points to new files, as Edge keeps overwritten text in its pages."""
        for claim_file in self._directory.parent.rglob("*.lock"):
            with suppress(Timeout), FileLock(claim_file, blocking=False):
                _remove(claim_file.with_suffix(""))  # no process holds it, to purge it itself
        for collection in list(self._shards):
            self._pack(collection)
        self._holds_erased_text = False

    def _pack(self, collection: Collection) -> None:
        old, name = self._shards[collection], collection.name
        _check_room(self._directory, 4096 * old.points)
        self._checkpoint_is_old = True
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

    def _calls(self, collection: Collection) -> Shard:
        if collection not in self._shards:
            self._shards[collection] = Shard.create(collection, self._directory, self._dimensions)
        return self._shards[collection]

    def _has(self, collection: Collection) -> bool:
        with self._lock:
            return collection in self._shards

    def get(self, scope: ScopeKey, ids: Sequence[str], within: Selection = ANY) -> list[str]:
        if not ids or not within.tests_only_kind:
            return super().get(scope, ids, within)
        with self._using():
            found = self._shards[ENTRIES].retrieve(ids)
            owned = (p for p in found if (p["tenant"], p["user"]) == scope)
            return [
                body_of(scope, p) for p in owned if within.admits({("kind", p.get("kind", ""))})
            ]

    def upsert(self, scope: ScopeKey, place: Collection, points: Sequence[Point]) -> None:
        if points:
            with self._using():
                _check_room(self._directory, sum(2 * len(p.body) + 4096 for p in points))
                super().upsert(scope, place, points)

    @property
    def _unflushed(self) -> bool:
        return self._checkpoint_is_old or any(s.unflushed for s in list(self._shards.values()))

    def watermark(self, partition: int) -> Watermark:
        return self._watermarks.get(partition, Watermark())

    def advance(self, partition: int, watermark: Watermark) -> None:
        with self._lock:
            if watermark.position > self.watermark(partition).position:
                self._watermarks[partition] = watermark
                self._checkpoint_is_old = True

    def flush(self) -> None:
        with self._using():
            if self._holds_erased_text:
                self._scrub()
            if self.damaged or not self._unflushed:
                return
            for collection, shard in list(self._shards.items()):
                if shard.vacated > max(_PACK_AFTER, shard.points):
                    self._pack(collection)
            # No checkpoint exists while the files change, so a crash here means a rebuild.
            _check_room(self._directory, 0)
            self._checkpoint.unlink(missing_ok=True)
            # Sealed records take no RAM but are slower to read, which suits a store that is cold.
            if self._size(COLD) > self._size(HOT):
                self._shards[ENTRIES].seal()
            for shard in self._shards.values():
                shard.flush()
            saved = {
                "identity": self._identity,
                "collections": {c.name: [s.points, s.vacated] for c, s in self._shards.items()},
                "watermarks": {str(p): list(w) for p, w in self._watermarks.items()},
            }
            self._save_checkpoint(saved)
            self._checkpoint_is_old = False

    def _save_checkpoint(self, saved: Mapping[str, object]) -> None:
        staged = self._checkpoint.with_suffix(".new")
        staged.write_bytes(orjson.dumps({**saved, "files": self._files()}))
        os.replace(staged, self._checkpoint)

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
                # Edge removes the files that a flush replaced only as it closes.
                if self._checkpoint.exists():
                    with suppress(OSError):
                        self._save_checkpoint(orjson.loads(self._checkpoint.read_bytes()))
                if self._checkpoint.exists():
                    self._remove_spares()
        finally:
            self._claim.release()

    def _remove_spares(self) -> None:
        """Each process needs its own copy. One left over stays only if it is slow to build."""
        is_large = sum(mark.position for mark in self._watermarks.values()) > _SPARE_RECORDS
        for claim_file in self._directory.parent.glob("*.lock"):
            with suppress(Timeout, OSError), FileLock(claim_file, blocking=False):
                saved = claim_file.with_suffix("") / _CHECKPOINT
                if not (
                    is_large
                    and saved.exists()
                    and time.time() - saved.stat().st_mtime < _SPARE_SECONDS
                ):
                    _remove(claim_file.with_suffix(""))


def _close(shards: dict[Collection, Shard]) -> None:
    for shard in shards.values():
        shard.close()


def _write_back(directory: Path) -> None:
    """Flush the files without the GIL, which Edge would hold while it waits for the disk."""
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
    """Lock the first numbered directory that no process holds, preferring a saved one."""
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
