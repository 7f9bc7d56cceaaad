"""Tell from its path whether a file is only a by-product of work, for the policy and the fold."""

import fnmatch
import re
from collections.abc import Sequence
from functools import cache

from memstream.pipeline.tables import table
from memstream.pipeline.text import paths


class Transient:
    """A pattern matches a file's name. One that ends in a slash matches any folder on its path."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._kept = _either([pattern[1:] for pattern in patterns if pattern.startswith("!")])
        self._matching = _either([pattern for pattern in patterns if not pattern.startswith("!")])

    def __call__(self, path: str) -> bool:
        *folders, name = paths.key(path).split("/")
        parts = [name, *(f"{part}/" for part in (*folders, name))]
        if any(map(self._kept.match, parts)):
            return False
        build = table("retention/retention")["build"]
        built = not {*folders}.isdisjoint(build["folders"]) and "://" not in path
        return any(map(self._matching.match, parts)) or (
            built and paths.extension(path) not in build["spared"]
        )


def _either(patterns: Sequence[str]) -> re.Pattern[str]:
    spelt = (
        rf"(?=.*{'/' if p.endswith('/') else '[^/]'}\Z){fnmatch.translate(p)}" for p in patterns
    )
    return re.compile("|".join(spelt) or "(?!)", re.IGNORECASE)


@cache
def _scratch() -> re.Pattern[str]:
    return _either(table("retention/retention")["rules"]["transient"])


def is_scratch(path: str) -> bool:
    """Whether it has a name that editors give to a file while they save it."""
    return bool(_scratch().match(paths.name(path)))
