"""Name the attribute that some words are about, by `attributes.toml` and an application's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import ValidationError

from memstream.pipeline.tables import table
from memstream.pipeline.text.words import Phrases, Word, tokenise
from memstream.schemas.errors import InvalidInput, describe
from memstream.schemas.fields import Strict

_FLAGS = ("many", "person", "work")
_VERB_WITHIN = 5  # words from a statement's start


class _Row(Strict):
    many: bool = False
    person: bool = False
    work: bool = False
    kind: Literal["name", "number"] | None = None  # accepted, and no longer needed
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
    work: bool = False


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
        rows = dict(table("text/attributes"))
        for noun in _listed(rows.pop("others")["each"]):
            rows[noun] = {"person": True, "many": True, "nouns": noun}
        return [*self._added.items(), *rows.items()]

    @cached_property
    def _by_name(self) -> dict[str, Attribute]:
        fields: dict[str, dict[str, Any]] = {}
        for name, row in reversed(self._rows):
            fields.setdefault(name, {}).update({k: v for k, v in row.items() if k in _FLAGS})
        return {name: Attribute(name, **given) for name, given in fields.items()}

    def named(self, name: str | None) -> Attribute | None:
        return self._by_name.get(name or "")

    def _phrases(self, *columns: str, exact: bool = False) -> Phrases[Attribute]:
        listed = (
            (phrase, self._by_name[name])
            for name, row in self._rows
            for column in columns
            for phrase in _listed(row.get(column, ""))
        )
        return Phrases(listed, exact=exact)

    @cached_property
    def nouns(self) -> Phrases[Attribute]:
        return self._phrases("nouns")

    @cached_property
    def verbs(self) -> Phrases[Attribute]:
        return self._phrases("verbs", "changes")

    @cached_property
    def changes(self) -> Phrases[Attribute]:
        return self._phrases("changes")

    def words_for(self, names: Sequence[str]) -> list[str]:
        """The nouns and verbs by which a text may speak of these attributes."""
        rows = (row for name, row in self._rows if name in names)
        return [
            p for row in rows for column in ("nouns", "verbs") for p in _listed(row.get(column, ""))
        ]

    @cached_property
    def values(self) -> Phrases[Attribute]:
        return self._phrases("values", exact=True)

    @cached_property
    def hints(self) -> Phrases[Attribute]:
        return self._phrases("hints")

    def stated_in(self, run: Sequence[Word]) -> Attribute | None:
        """The attribute to which a statement gives a value: by its verb, its noun or the value."""
        nouns = [m for m in self.nouns.within(run) if _is_owned(run, m.start)]
        for match in self.verbs.within(run):
            after_noun = any(m.end <= match.start and not m.meaning.person for m in nouns)
            if match.start <= _VERB_WITHIN and not after_noun:
                return match.meaning
        for match in nouns:
            following = run[match.end : match.end + 1]
            if not following or following[0].low in ("is", "are", "called", "named"):
                return match.meaning
        for match in self.values.within(run):
            following = run[match.end : match.end + 1]
            # In "my Italian cooking class", the value only describes something else.
            if not any(w.content and not (w.number or w.name) for w in following):
                return match.meaning
        return None

    def asked_in(self, run: Sequence[Word]) -> set[str]:
        """The names of the attributes that a query with these words may be after."""
        return {m.meaning.name for phrases in (self.nouns, self.hints) for m in phrases.within(run)}

    def hinted_in(self, run: Sequence[Word]) -> set[str]:
        """The names of all the attributes that these words could be about."""
        return self.asked_in(run) | {match.meaning.name for match in self.verbs.within(run)}

    # The judge knows nothing of an application's own words, so its rows also work as exact rules.

    @property
    def has_own(self) -> bool:
        return bool(self._added)

    def own(self, name: str | None) -> Attribute | None:
        return self._by_name[name] if name and name in self._added else None

    def is_plainly_own(self, text: str) -> bool:
        """Whether it is "I VERB V", "my NOUN is V" or "I use VALUE", for one of those rows."""
        run = tokenise(text)
        if len(run) < 3 or run[-1].low == "?":
            return False
        start = 2 if run[1].low in ("am", "are", "have", "now", "just") else 1
        if run[0].low in ("i", "we"):
            found = self.verbs.at(run, 1) or self.verbs.at(run, start)
            found = found or (self.values.at(run, 2) if run[1].low == "use" else None)
        else:
            found = self.nouns.at(run, 1) if run[0].low in ("my", "our") else None
            if found and [w.low for w in run[found.end : found.end + 1]] not in (["is"], ["are"]):
                return False
        return found is not None and found.meaning.name in self._added

    def is_ended_in(self, attribute: Attribute, run: Sequence[Word]) -> bool:
        listed = _listed(self._added[attribute.name].get("ends", ""))
        return any(Phrases((verb, verb) for verb in listed).within(run))


def _is_owned(run: Sequence[Word], noun: int) -> bool:
    """Whether a noun is someone's own: "my work laptop", but not "a look at the bank"."""
    before = [w.low for w in run[max(0, noun - 3) : noun]]
    owned = any(low in ("my", "our", "'s", "a", "an") for low in before)
    return owned or noun == 0 or (noun == 1 and before == ["the"])


def _listed(cell: str | list[str]) -> list[str]:
    items = cell.split(",") if isinstance(cell, str) else cell
    return [item.strip() for item in items if item.strip()]
