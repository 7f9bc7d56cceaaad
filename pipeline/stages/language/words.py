"""Words, their classes, and phrases of them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Generic, Literal, NamedTuple, TypeVar

from snowballstemmer.english_stemmer import EnglishStemmer

from memstream.pipeline.tables import table

T = TypeVar("T")
Form = Literal["base", "third", "past", "gerund"]

_TOKEN = re.compile(
    r"\[masked [a-z ]+\]|[$€£#+]?\w+(?:(?:[-./:@&+]+|(?<=\d),(?=\d{3})|'(?!s\b))\w+)*[+#%]*|'s\b|\S"
)
_CONTRACTIONS = [
    (re.compile(pattern, re.IGNORECASE), expansion)
    for pattern, expansion in (
        (r"\bcan'?t\b|\bcannot\b", "can not"),
        (r"\bwon't\b", "will not"),
        (r"\b(do|does|did|is|are|was|were|have|has|had|would|could|should)n'?t\b", r"\1 not"),
        (r"\b(i)'?m\b", r"\1 am"),
        (r"\b(i)ve\b|(?<=\w)'ve\b", r"\1 have"),
        (r"(?<=\w)'re\b", " are"),
        (r"(?<=\w)'ll\b", " will"),
        (r"(?<=\w)'d\b", " would"),
        (r"\b(let)'s\b", r"\1 us"),
        (r"(?<=\w)'s(?= (?:been|got|had|gone|moved|left|become|just \w+ed)\b)", " has"),
        (r"\b(it|he|she|that|there|here|what|who|where|how|name|everything)'s\b", r"\1 is"),
        (r"(?<=\w)'s(?= (?:a|an|the|my|our|not|now|in|on|at|called|going|no|off|over)\b)", " is"),
        (r"\bgonna\b", "going to"),
        (r"\bwanna\b", "want to"),
        (r"\bgotta\b", "need to"),
        (r"(?<= )&(?= )", "and"),
    )
]
_MAY_CONTRACT = re.compile(r"['&]|nt\b|cannot|\bim\b|\bive\b|nna\b|gotta")


@cache
def words(name: str) -> frozenset[str]:
    return frozenset(table("grammar")["words"][name].split())


@cache
def _function_words() -> frozenset[str]:
    classes = "determiners possessives pronouns prepositions conjunctions subordinators"
    return frozenset({"'s"}).union(*map(words, [*classes.split(), "auxiliaries", "adverbs"]))


@cache
def _verb_forms() -> dict[str, tuple[str, Form]]:
    forms: dict[str, tuple[str, Form]] = {}
    for verb in sorted(words("verbs") | words("noun_verbs")):
        forms[third_person(verb)] = verb, "third"
        for root in (verb.removesuffix("e"), verb + verb[-1], re.sub("y$", "i", verb)):
            forms[root + "ed"] = verb, "past"
            forms[root + "ing"] = verb, "gerund"
        forms[verb] = verb, "base"
    for row in table("grammar")["words"]["irregular"].split(","):
        verb, *others = row.split()
        forms.setdefault(verb, (verb, "base"))
        for other in others:
            present = other in ("am", "is", "are", "has", "does", "goes")
            forms[other] = verb, "third" if present else "past"
    return {
        **forms,
        "being": ("be", "gerund"),
        "doing": ("do", "gerund"),
        "having": ("have", "gerund"),
    }


def third_person(verb: str) -> str:
    if verb in ("am", "are", "have"):
        return "has" if verb == "have" else "is"
    if re.search("[^aeiou]y$", verb):
        return verb[:-1] + "ies"
    return verb + ("es" if re.search("(s|sh|ch|x|z|o)$", verb) else "s")


def _root(low: str) -> str:
    return str(EnglishStemmer().stemWord(_verb_forms().get(low, (low,))[0]))


@cache
def _synonyms() -> dict[str, str]:
    groups = (row.split() for row in table("grammar")["phrases"]["synonyms"].split(","))
    return {_root(word): _root(group[0]) for group in groups for word in group}


@cache
def _numbers() -> dict[str, int]:
    units = {word: n for n, word in enumerate(table("grammar")["words"]["numbers"].split())}
    tens = {word: 20 + 10 * n for n, word in enumerate(table("grammar")["words"]["tens"].split())}
    compounds = {f"{t}-{u}": tens[t] + n for t in tens for u, n in units.items() if 0 < n < 10}
    return {**units, **tens, **compounds, "dozen": 12, "hundred": 100}


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    low: str
    root: str  # the same in every inflection
    term: str  # the same for synonyms too, and digits for a number
    verb: str | None
    form: Form | None
    name: bool  # it has a capital that the start of a sentence does not explain
    number: bool
    content: bool

    def __hash__(self) -> int:
        return hash(self.text)

    def among(self, word_class: str) -> bool:
        return self.low in words(word_class)

    @property
    def capital(self) -> bool:
        return self.content and self.text[0].isupper()

    @property
    def calendar(self) -> bool:
        if self.low in ("may", "march"):
            return self.name
        clock = self.low in ("noon", "midnight") or re.fullmatch(
            r"\d\d?(:\d\d|(:\d\d)?[ap]m)", self.low
        )
        return (
            bool(clock) or self.among("months") or self.low.removesuffix("s") in words("weekdays")
        )


@lru_cache(maxsize=20_000)
def word(text: str, first: bool = False) -> Word:
    low = text.lower()
    verb, form = _verb_forms().get(low, (None, None))
    if (
        verb is None
        and len(low) > 4
        and low.replace("-", "").isalpha()
        and re.search("[^e]ed$", low)
    ):
        verb, form = low, "past"
    number = low[0].isdigit() or (low[0] in "$€£+#" and low[1:2].isdigit()) or low in _numbers()
    root = _root(low) if low.replace("-", "").isalpha() and len(low) < 30 else low
    acronym = len(text) > 1 and text.isupper() and low not in ("ok", "am", "i")
    capital = text != low and (not first or text[1:] != low[1:])
    function = low in _function_words() and not (
        low in ("us", "it", "may") and capital and not first
    )
    content = (low[0].isalnum() or number or len(low) > 2) and not function
    address = "@" in low or bool(re.search(r"[a-z]{2}\.[a-z]{2}", low))
    name = content and (capital or address or (not number and any(c.isdigit() for c in low)))
    name |= low.endswith(".") and content
    if name and not acronym:
        verb = form = None
    term = str(_numbers().get(low, low.replace(",", ""))) if number else _synonyms().get(root, root)
    return Word(text, low, root, term, verb, form, name, number, content)


def tokenise(sentence: str) -> list[Word]:
    sentence = sentence.replace("’", "'")
    for pattern, expansion in _CONTRACTIONS if _MAY_CONTRACT.search(sentence.lower()) else ():
        sentence = pattern.sub(expansion, sentence)
    if sentence.isupper() and len(sentence) > 12:
        sentence = sentence.lower()
    sentence = re.sub(r"\b(\d\d?(?::\d\d)?) ([ap])\.?m\b", r"\1\2m", sentence)
    tokens: list[str] = []
    for token in _TOKEN.findall(sentence):
        if token == "." and tokens and tokens[-1].lower() in words("titles") - {"no"}:
            tokens[-1] += "."
        else:
            tokens.append(token)
    return [word(t, place == 0 or tokens[place - 1] in ":(") for place, t in enumerate(tokens)]


def render(run: Iterable[Word | str]) -> str:
    text = " ".join(item if isinstance(item, str) else item.text for item in run)
    return (
        re.sub(r" (?=[,;:)%]|'s\b)|(?<=\() ", "", text).replace("can not", "cannot").strip(" ,;:-")
    )


def terms(run: Iterable[Word]) -> list[str]:
    return list(dict.fromkeys(w.term for w in run if w.content and not w.low.endswith(".")))


class Match(NamedTuple, Generic[T]):
    start: int
    end: int
    meaning: T


class Phrases(Generic[T]):
    """Finds the longest phrase at a place, in any inflection and whatever articles it holds."""

    def __init__(self, entries: Iterable[tuple[str, T]], *, exact: bool = False) -> None:
        self._exact = exact
        # By the first word and then the second, or None: many phrases begin with "be" or "I".
        self._by_first: dict[str, dict[str | None, list[tuple[list[str], bool, T]]]] = {}
        for phrase, meaning in entries:
            parts = [self._key(w) for w in tokenise(phrase.strip()) if w.low not in _SKIPPED]
            if parts:
                entry = parts, phrase.strip()[0].isupper(), meaning
                second = parts[1] if len(parts) > 1 else None
                self._by_first.setdefault(parts[0], {}).setdefault(second, []).append(entry)
        for seconds in self._by_first.values():
            for options in seconds.values():
                options.sort(key=lambda option: -len(option[0]))

    def _key(self, token: Word) -> str:
        return token.low if self._exact else token.root

    def may_begin(self, low: str, root: str) -> bool:
        return (low if self._exact else root) in self._by_first

    def at(self, run: Sequence[Word], start: int = 0) -> Match[T] | None:
        if start >= len(run) or not (seconds := self._by_first.get(self._key(run[start]))):
            return None
        after = start + 1
        while after < len(run) and run[after].low in _SKIPPED:
            after += 1
        longer = seconds.get(self._key(run[after]), ()) if after < len(run) else ()
        if not longer and None not in seconds:
            return None
        for parts, needs_capital, meaning in (*longer, *seconds.get(None, ())):
            place = start + 1
            for part in parts[1:]:
                while place < len(run) and run[place].low in _SKIPPED:
                    place += 1
                if place == len(run) or self._key(run[place]) != part:
                    break
                place += 1
            else:
                if run[start].capital or not needs_capital:
                    return Match(start, place, meaning)
        return None

    def within(self, run: Sequence[Word]) -> Iterator[Match[T]]:
        end, known, exact = 0, self._by_first, self._exact
        for place, token in enumerate(run):
            if (token.low if exact else token.root) in known and place >= end:
                if match := self.at(run, place):
                    end = match.end
                    yield match


_SKIPPED = ("a", "an", "the")
_AS_WRITTEN = ("fillers", "bygone", "supposing", "sincere", "pasting", "looking_back")


@cache
def phrases(name: str) -> Phrases[str]:
    listed = (phrase.strip() for phrase in table("grammar")["phrases"][name].split(","))
    return Phrases(((phrase, phrase) for phrase in listed), exact=name in _AS_WRITTEN)


def mentions(run: Sequence[Word], name: str) -> bool:
    """Whether the words hold a phrase of this list. A proper name is never one."""
    for match in phrases(name).within(run):  # noqa: SIM110 - the busiest loop of a write
        if not run[match.start].name:
            return True
    return False


def mentioned(run: Sequence[Word], names: tuple[str, ...]) -> set[str]:
    """Those of these lists that `mentions` holds for. Most runs have no word of most lists."""
    possible = {name for token in run for name in _begun_by(token.low, token.root, names)}
    return {name for name in possible if mentions(run, name)}


@lru_cache(maxsize=20_000)
def _begun_by(low: str, root: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if phrases(name).may_begin(low, root))
