"""Files of the archive, in a folder or anywhere else that fsspec reaches."""

import gzip
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from memstream.schemas.errors import Error, Unavailable


class ArchiveFiles:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options

    @contextmanager
    def _reaching(self, location: str) -> Iterator[tuple[Any, str]]:
        import fsspec

        try:
            yield fsspec.core.url_to_fs(location, use_listings_cache=False, **self._options)
        except Error:
            raise
        except ImportError as error:
            raise Unavailable(f"cannot reach {location}: {error}; S3 needs memstream[s3]") from None
        except Exception as error:  # each file system has errors of its own
            raise Unavailable(f"cannot reach {location}: {error!r}") from error

    def write(self, location: str, lines: Iterable[bytes]) -> None:
        with self._reaching(location) as (system, path):
            if "://" not in location:
                Path(location).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with system.open(path, "wb") as raw, gzip.GzipFile("", "wb", 1, raw) as file:
                file.writelines(line + b"\n" for line in lines)

    def read(self, location: str) -> Iterator[bytes]:
        with self._reaching(location) as (system, path), system.open(path, "rb") as raw:
            yield from gzip.GzipFile("", "rb", fileobj=raw)

    def delete(self, location: str) -> None:
        with self._reaching(location) as (system, path), suppress(FileNotFoundError):
            system.rm_file(path)
