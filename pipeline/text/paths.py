"""Compare and take apart the locations of artifacts: paths of any system, URLs or plain names."""

import posixpath
import re
import unicodedata
from functools import lru_cache

_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_DRIVE = re.compile(r"[a-zA-Z]:/")


def _slashed(path: str) -> str:
    if _URL.match(path):
        return path.rstrip("/")
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


@lru_cache(maxsize=1024)
def key(path: str) -> str:
    """One spelling for all the ways to write a location. A path on a drive ignores case."""
    slashed = _slashed(path)
    return slashed.lower() if _DRIVE.match(slashed) else slashed


def tidy(path: str) -> str:
    """The location to show, with the caller's kind of separator."""
    windows = "\\" in path and "/" not in path
    return _slashed(path).replace("/", "\\") if windows else _slashed(path)


def folders(path: str) -> list[str]:
    """The keys of the folders that hold a location."""
    whole = key(path)
    return [whole[:end] for end, mark in enumerate(whole) if mark == "/" and end]


def is_under(path: str, folder: str) -> bool:
    return key(path).startswith(key(folder) + "/")


def name(path: str) -> str:
    return _slashed(path).rpartition("/")[2] or path


def extension(path: str) -> str:
    return posixpath.splitext(name(path))[1][1:].lower()


def join(folder: str, rest: str) -> str:
    separator = "\\" if "\\" in folder and "/" not in folder else "/"
    return tidy(folder.rstrip("/\\") + separator + rest.replace("/", separator))


def rebase(path: str, old: str, new: str) -> str:
    """Where `path` is once `old`, which is it or a folder above it, has become `new`."""
    depth = _slashed(old).count("/") + 1
    return join(new, "/".join(_slashed(path).split("/")[depth:]))
