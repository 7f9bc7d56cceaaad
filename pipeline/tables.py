"""Read a TOML table that sits beside the module which uses it."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def table(path: str) -> dict[str, Any]:
    """`path` is from this folder, without the suffix: "text/words"."""
    return tomllib.loads((files(__package__) / f"{path}.toml").read_text(encoding="utf-8"))
