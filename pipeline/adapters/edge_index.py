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
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
import qdrant_edge as q
from filelock import BaseFileLock, FileLock, Timeout

from memstream.pipeline.adapters import index
from memstream.pipeline.adapters.index import DENSE, WORDS, Found, Point, Watermark
from memstream.pipeline.stages.selection import Selection
from memstream.schemas.errors import Error, Unavailable
from memstream.schemas.scope import Scope
from memstream.schemas.settings import Settings

_logger = logging.getLogger("memstream.index")

_NEXT = "next"
# Edge writes through memory maps, where a full disk is a fatal signal rather than an error.
_SPARE_BYTES = 8 * 1024 * 1024
_CHECKPOINT = "checkpoint.json"
# A larger index is purged at its next flush, once for all the erasures since the last.
_QUICK_POINTS = 50_000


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
        self._closed = threading.Event()
        self._directory = root
        with self._using():
            self._directory, self._claim = _first_free(root)
            self._shard = self._load() or self._create(self._directory)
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
            except Error:
                raise
            except Exception as error:  # Edge raises nothing more specific
                raise Unavailable(f"cannot use the index at {self._directory}: {error}") from error

    def _load(self) -> q.EdgeShard | None:
        if not self._checkpoint.exists():
            return None
        try:
            saved = orjson.loads(self._checkpoint.read_bytes())
            if saved["identity"] != self._identity:
                return None
            shard = q.EdgeShard.load(str(self._directory))
            if shard.info().points_count < saved["points"]:
                shard.close()
                raise ValueError("points are missing")
            self._watermarks = {int(p): Watermark(*w) for p, w in saved["watermarks"].items()}
        except BaseException as error:  # a panic in Edge is not an Exception
            if isinstance(error, KeyboardInterrupt | SystemExit):
                raise
            _logger.warning("Building the index at %s again: %s", self._directory, error)
            return None
        return shard

    def _create(self, directory: Path) -> q.EdgeShard:
        _remove(directory)
        directory.mkdir()
        _check_room(directory, 0)
        config = q.EdgeConfig(
            vectors={DENSE: q.EdgeVectorParams(self._dimensions, q.Distance.Dot)},
            sparse_vectors={WORDS: q.EdgeSparseVectorParams(modifier=q.Modifier.Idf)},
            wal_enabled=False,
        )
        shard = q.EdgeShard.create(str(directory), config)
        for field in index.KEYWORD_FIELDS:
            keyword = q.KeywordIndexParams(is_tenant=field == "tenant")
            shard.update(q.UpdateOperation.create_field_index(field, keyword))
        for field in index.NUMBER_FIELDS:
            number = q.IntegerIndexParams(lookup=False, range=True)
            shard.update(q.UpdateOperation.create_field_index(field, number))
        self._unflushed = True
        return shard

    def clear(self) -> None:
        with self._using():
            self._shard.close()
            self._watermarks = {}
            self._shard = self._create(self._directory)

    def successor(self) -> "EdgeIndex":
        return EdgeIndex(self._directory.parent / _NEXT, *self._opening)

    def adopt(self, successor: index.Index) -> None:
        assert isinstance(successor, EdgeIndex)
        with self._using():
            successor.flush()
            successor.close()
            self._shard.close()
            _remove(self._directory)
            successor._directory.rename(self._directory)
            self._watermarks = {}
            self._shard = self._load() or self._create(self._directory)

    def taint(self) -> None:
        self._tainted = True

    def purge(self) -> None:
        with self._using():
            if self._tainted and self._shard.info().points_count <= _QUICK_POINTS:
                self._rewrite()

    def _rewrite(self) -> None:
        """Edge keeps overwritten text in its pages, so the points move to new ones."""
        root = self._directory.parent
        for claim_file in root.rglob("*.lock"):
            with suppress(Timeout), FileLock(claim_file, blocking=False):
                _remove(claim_file.with_suffix(""))  # no process holds it, to purge it itself
        _check_room(root, 4096 * self._shard.info().points_count)
        directory, claim = _first_free(root)
        shard = self._create(directory)
        offset = None
        while True:
            request = q.ScrollRequest(offset, 1000, with_payload=True, with_vector=True)
            records, offset = self._shard.scroll(request)
            points = [q.Point(r.id, r.vector or {}, r.payload) for r in records]
            shard.update(q.UpdateOperation.upsert_points(points))
            if offset is None:
                break
        self._shard.close()
        _remove(self._directory)
        self._claim.release()
        self._shard, self._directory, self._claim = shard, directory, claim
        self._tainted = False

    def get(self, scope: Scope, ids: Sequence[str], *, vectors: bool = False) -> list[Found]:
        if not ids:
            return []
        request = q.ScrollRequest(
            limit=len(ids),
            filter=q.Filter(must=[q.HasIdCondition(set(ids)), *_owned_by(scope)]),
            with_payload=["body"],
            with_vector=[DENSE] if vectors else False,
        )
        with self._using():
            records, _ = self._shard.scroll(request)
        return [Found(_body(r.payload), vector=index.dense_of(r.vector)) for r in records]

    def upsert(self, scope: Scope, points: Sequence[Point]) -> None:
        with self._using():
            _check_room(self._directory, sum(2 * len(p.body) + 4096 for p in points))
            self._unflushed = True
            for version, group in index.by_version(points):
                not_later = q.FieldCondition("version", range=q.RangeFloat(lte=version))
                self._shard.update(
                    q.UpdateOperation.upsert_points(
                        [q.Point(p.id, _vectors(p), p.payload(scope)) for p in group],
                        condition=q.Filter(must=[*_owned_by(scope), not_later]),
                    )
                )

    def scroll(
        self, scope: Scope, selection: Selection, *, limit: int, newest_first: bool
    ) -> list[Found]:
        request = q.ScrollRequest(
            limit=limit,
            filter=_filter(scope, selection),
            with_payload=["body"],
            order_by=q.OrderBy("order", q.Direction.Desc if newest_first else q.Direction.Asc),
        )
        with self._using():
            records, _ = self._shard.scroll(request)
        return [Found(_body(record.payload)) for record in records]

    def query(
        self, scope: Scope, selection: Selection, query: bytes | str, *, limit: int
    ) -> list[Found]:
        params = None
        if isinstance(query, bytes):
            nearest = q.Query.Nearest(index.floats(query), using=DENSE)
        else:
            nearest = q.Query.Nearest(index.bm25().embed_query(query), using=WORDS)
            params = q.SearchParams(idf=q.IdfParams(q.Filter(must=_owned_by(scope))))
        request = q.QueryRequest(
            limit,
            query=nearest,
            filter=_filter(scope, selection),
            params=params,
            with_payload=["body"],
        )
        with self._using():
            return [Found(_body(hit.payload), hit.score) for hit in self._shard.query(request)]

    def scopes(self, tag: str) -> set[Scope]:
        found: set[Scope] = set()
        offset = None
        while True:
            request = q.ScrollRequest(
                offset, 1000, q.Filter(must=[_is("tags", tag)]), ["tenant", "user"]
            )
            with self._using():
                records, offset = self._shard.scroll(request)
            found.update(Scope(**(record.payload or {})) for record in records)
            if offset is None:
                return found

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
                self._rewrite()
            if not self._unflushed:
                return
            _check_room(self._directory, 0)
            self._checkpoint.unlink(missing_ok=True)
            self._shard.flush()
            saved = {
                "identity": self._identity,
                "points": self._shard.info().points_count,
                "watermarks": {str(p): list(w) for p, w in self._watermarks.items()},
            }
            staged = self._checkpoint.with_suffix(".new")
            staged.write_bytes(orjson.dumps(saved))
            os.replace(staged, self._checkpoint)
            self._unflushed = False

    def _flush_every(self, seconds: float) -> None:
        while not self._closed.wait(seconds):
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
                self._shard.close()
        finally:
            self._claim.release()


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


def _body(payload: dict[str, Any] | None) -> str:
    assert payload is not None
    return str(payload["body"])


def _vectors(point: Point) -> dict[str, Any]:
    if point.vector is None:
        return {}
    return {DENSE: index.floats(point.vector), WORDS: index.bm25().embed_document(point.keywords)}


def _is(field: str, value: str) -> q.FieldCondition:
    return q.FieldCondition(field, match=q.MatchValue(value))


def _owned_by(scope: Scope) -> list[Any]:
    return [_is("tenant", scope.tenant), _is("user", scope.user)]


def _filter(scope: Scope, selection: Selection) -> q.Filter:
    must = _owned_by(scope) + [_is("tags", tag) for tag in selection.all_of]
    if selection.any_of is not None:
        must.append(q.FieldCondition("tags", match=q.MatchAny(list(selection.any_of))))
    for field, low, high in selection.ranges():
        must.append(q.FieldCondition(field, range=q.RangeFloat(gt=low, lt=high)))
    return q.Filter(must=must, must_not=[_is("tags", tag) for tag in selection.none_of] or None)
