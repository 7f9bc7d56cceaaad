"""For `recall.py`: read from a query's text its words, the attributes it is after, and its cues."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from memstream.pipeline.tables import table
from memstream.pipeline.text.dates import without_dates
from memstream.pipeline.text.searching import searchable
from memstream.pipeline.text.words import Word, content_terms, phrases, tokenise, word

_READ_CHARS = 500
_MAX_STEMS = 16
_APOSTROPHES = re.compile(r"(?<=\w)[`´’](?=s\b)")


@cache
def cue(name: str) -> re.Pattern[str]:
    return re.compile(table("read/ranking")["cues"][name], re.VERBOSE)


@dataclass(frozen=True)
class Query:
    text: str
    words: list[Word]
    stems: list[str]
    attributes: frozenset[str]  # "home", for "where do I live?"
    cues: frozenset[str]
    speakers: tuple[str, ...] = ()  # those that it names, in lower case and in order
    about: frozenset[str] = frozenset()  # the memories of whom "my sister" leads to
    subject: frozenset[str] = frozenset()  # the stems of that phrase
    unknown: bool = False  # it asks about someone who was never mentioned

    @property
    def keywords(self) -> str:
        return " ".join([self.text, *sorted(self.attributes)])

    @property
    def looks_back(self) -> bool:
        return any(phrases("looking_back").within(self.words))

    @cached_property
    def is_about_the_asker(self) -> bool:
        return "self" in self.cues and not self.subject and not any(w.name for w in self.words)

    @property
    def terms(self) -> set[str]:
        return {*content_terms(self.words)}

    def naming(self, known: Mapping[str, str]) -> "Query":
        """The query with these names put as "I", as that is what the speakers they mean said."""
        text = self.text
        places, own = {}, set[str]()
        for name in sorted(known, key=len, reverse=True):
            spelling = rf"(?<![^\W\u3040-\u9fff]){re.escape(name)}(['’]s)?(?![^\W\u3040-\u9fff])"
            # A speaker called Will or May is named only with a capital.
            flags = re.IGNORECASE if word(name.lower()).content else re.NOFLAG
            if found := re.search(spelling, self.text, flags):
                places[known[name].casefold()] = found.start()
                own.update(stems_of(name))
                text = re.sub(spelling, lambda match: "my" if match[1] else "I", text, flags=flags)
        stems = [stem for stem in self.stems if stem not in own]
        speakers = tuple(sorted(places, key=places.__getitem__))
        return replace(self, text=text if stems else self.text, stems=stems, speakers=speakers)

    def about_one(self, phrase: str, name: str, about: frozenset[str], *, far: bool) -> "Query":
        """The query with a name for a phrase. If that is `far`, its words would only mislead."""
        text = self.text
        if name and name not in text:
            text = text.replace(phrase, name if far else f"{phrase} {name}")
        return replace(self, text=text, about=about, subject=frozenset(stems_of(phrase)))


def read_query(
    text: str, attributes_in: Callable[[Sequence[Word]], set[str]], *, dated: bool = False
) -> Query:
    """If `dated`, dates are left out of the words: an old "yesterday" is another day."""
    text = _APOSTROPHES.sub("'", text)
    head = text[:_READ_CHARS]
    if dated:
        text = without_dates(head) + text[_READ_CHARS:]
    text = cue("making").sub("", text, count=1)
    words = tokenise(head)
    named = frozenset(attributes_in(words))
    cues = frozenset(
        name for name in table("read/ranking")["asks"] if cue(name).search(head.lower())
    )
    return Query(text, words, stems_of(text[:_READ_CHARS])[:_MAX_STEMS], named, cues)


def stems_of(text: str) -> list[str]:
    words = (word(spelt) for spelt in searchable(text).split())
    kept = (
        w for w in words if w.content and (len(w.low) > 1 or w.number) and not w.among("asking")
    )
    return list(dict.fromkeys(w.root for w in kept))
