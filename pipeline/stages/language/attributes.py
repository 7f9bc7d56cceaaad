"""The table of attributes, with an application's additions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import ConfigDict, ValidationError

from memstream.pipeline.stages.language.words import Phrases
from memstream.pipeline.tables import table
from memstream.schemas.errors import InvalidInput, describe
from memstream.schemas.fields import Frozen

_LISTS = ("nouns", "verbs", "changes", "hints", "values", "ends")


class _Row(Frozen):
    model_config = ConfigDict(extra="forbid")

    many: bool = False
    person: bool = False
    kind: Literal["name", "number"] | None = None
    nouns: str | list[str] = ""
    verbs: str | list[str] = ""
    changes: str | list[str] = ""
    hints: str | list[str] = ""
    values: str | list[str] = ""
    ends: str | list[str] = ""


@dataclass(frozen=True)
class Attribute:
    name: str
    many: bool = False
    person: bool = False
    kind: str | None = None


class Attributes:
    """An added row extends the lists of the row with its name, and overrides its other fields."""

    def __init__(self, added: Mapping[str, Any] | None = None) -> None:
        for name, row in (added or {}).items():
            try:
                _Row.model_validate(row)
            except ValidationError as error:
                raise InvalidInput(f"attribute {name}: {describe(error)}") from None
        self._added = added or {}

    @cached_property
    def _rows(self) -> list[tuple[str, Mapping[str, Any]]]:
        """An application's come first, and so win a phrase that both have."""
        rows = dict(table("attributes"))
        for group in rows.pop("others"):
            for noun in _listed(group["each"]):
                rows[noun] = {"person": True, "many": True, "nouns": noun, "ends": group["ends"]}
        return [*self._added.items(), *rows.items()]

    @cached_property
    def by_name(self) -> dict[str, Attribute]:
        fields: dict[str, dict[str, Any]] = {}
        for name, row in reversed(self._rows):
            fields.setdefault(name, {}).update({k: v for k, v in row.items() if k not in _LISTS})
        return {name: Attribute(name, **given) for name, given in fields.items()}

    def _phrases(self, *columns: str) -> Phrases[Attribute]:
        return Phrases(
            (phrase, self.by_name[name])
            for name, row in self._rows
            for column in columns
            for phrase in _listed(row.get(column, ""))
        )

    @cached_property
    def nouns(self) -> Phrases[Attribute]:
        return self._phrases("nouns")

    @cached_property
    def verbs(self) -> Phrases[Attribute]:
        return self._phrases("verbs")

    @cached_property
    def changes(self) -> Phrases[Attribute]:
        return self._phrases("changes")

    @cached_property
    def values(self) -> Phrases[Attribute]:
        return self._phrases("values")

    @cached_property
    def hints(self) -> Phrases[Attribute]:
        return self._phrases("hints")

    @cached_property
    def ends(self) -> dict[str, Phrases[str]]:
        """For the attributes that only certain verbs can end."""
        verbs: dict[str, list[str]] = {}
        for name, row in self._rows:
            if "ends" in row:
                verbs.setdefault(name, []).extend(_listed(row["ends"]))
        return {name: Phrases((verb, verb) for verb in listed) for name, listed in verbs.items()}


def _listed(cell: str | list[str]) -> list[str]:
    items = cell.split(",") if isinstance(cell, str) else cell
    return [item.strip() for item in items if item.strip()]
