"""Split text into words, and find phrases among them, for facts and queries. See `words.toml`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Generic, NamedTuple, TypeVar

from snowballstemmer.english_stemmer import EnglishStemmer

from memstream.pipeline.tables import table

T = TypeVar("T")

_TOKEN = re.compile(
    r"""\[masked[ ][a-z ]+\]
    | (?:[$€£#+]|(?<!\w)[-−](?=[$€£]?\d)[$€£]?)?                 # a currency or a sign
      \w+(?:(?:[-./:@&+]+|(?<=\d),(?=\d{3})|'(?!s\b))\w+)*    # a word, a number or an id
      (?:[+#%]+|(?<=[A-Z])[-−](?![\w-]))?                      # as in "C++", "5%" and "O-"
    | 's\b | \S""",
    re.VERBOSE,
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
    return frozenset(table("text/words")["words"][name].split())


@cache
def _function_words() -> frozenset[str]:
    classes = "determiners possessives pronouns prepositions conjunctions subordinators"
    return frozenset({"'s"}).union(*map(words, [*classes.split(), "auxiliaries", "adverbs"]))


@cache
def irregular_verbs() -> dict[str, list[str]]:
    """Each irregular verb, with its other forms."""
    rows = (row.split() for row in table("text/words")["words"]["irregular"].split(","))
    return {verb: forms for verb, *forms in rows}


@cache
def base_forms() -> dict[str, str]:
    return {form: verb for verb, forms in irregular_verbs().items() for form in forms}


def _root(low: str) -> str:
    return str(EnglishStemmer().stemWord(base_forms().get(low, low)))


@cache
def _synonyms() -> dict[str, str]:
    groups = (row.split() for row in table("text/words")["phrases"]["synonyms"].split(","))
    return {_root(word): _root(group[0]) for group in groups for word in group}


@cache
def _numbers() -> dict[str, int]:
    units = {word: n for n, word in enumerate(table("text/words")["words"]["numbers"].split())}
    tens = {
        word: 20 + 10 * n for n, word in enumerate(table("text/words")["words"]["tens"].split())
    }
    compounds = {f"{t}-{u}": tens[t] + n for t in tens for u, n in units.items() if 0 < n < 10}
    return {**units, **tens, **compounds, "dozen": 12, "hundred": 100}


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    low: str
    root: str  # the same in every inflection
    term: str  # the same for synonyms too, and digits for a number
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
    def irregular(self) -> bool:
        """Whether it is a form of one of the commonest verbs."""
        return not self.name and (self.low in irregular_verbs() or self.low in base_forms())

    @property
    def past(self) -> bool:
        if self.name or self.low in ("am", "is", "are", "has", "does", "goes"):
            return False
        return self.low in base_forms() or bool(re.search("..[^e]ed$", self.low))


@lru_cache(maxsize=20_000)
def word(text: str, first: bool = False) -> Word:
    low = text.lower()
    number = low[0].isdigit() or (low[0] in "$€£+#-−" and low[1:2].isdigit()) or low in _numbers()
    root = _root(low) if low.replace("-", "").isalpha() and len(low) < 30 else low
    capital = text != low and (not first or text[1:] != low[1:])
    function = low in _function_words() and not (
        low in ("us", "it", "may") and capital and not first
    )
    content = (low[0].isalnum() or number or len(low) > 2) and not function
    address = "@" in low or bool(re.search(r"[a-z]{2}\.[a-z]{2}", low))
    name = content and (capital or address or (not number and any(c.isdigit() for c in low)))
    name |= low.endswith(".") and content
    term = str(_numbers().get(low, low.replace(",", ""))) if number else _synonyms().get(root, root)
    return Word(text, low, root, term, name, number, content)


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


def content_terms(run: Iterable[Word]) -> list[str]:
    """The stems of the words that carry meaning, each once."""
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


@cache
def phrases(name: str) -> Phrases[str]:
    listed = (phrase.strip() for phrase in table("text/words")["phrases"][name].split(","))
    return Phrases(((phrase, phrase) for phrase in listed), exact=name == "looking_back")
