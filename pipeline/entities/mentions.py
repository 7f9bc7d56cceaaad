"""For `graph.py` and for recall: read whom and what a sentence mentions, and their links."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from memstream.pipeline.entities.names import is_common, listed, name_at
from memstream.pipeline.tables import table
from memstream.pipeline.text.attributes import Attribute, Attributes
from memstream.pipeline.text.words import Word, render

SPEAKER = "I"
HE, SHE = "he", "she"
_ROOTS = {
    **dict.fromkeys(("i", "we", "my", "our"), SPEAKER),
    **dict.fromkeys(("he", "his"), HE),
    **dict.fromkeys(("she", "her"), SHE),
}
_MAX_QUALIFIERS = 2  # as in "my oldest school friend"
_COPULAS = ("is", "are", ":")
_BEFORE_A_VERB = ("am", "is", "are", "have", "has", "been", "do", "does")


@dataclass(frozen=True)
class Hop:
    """One link, as it is said: "older sister", perhaps with the name at its other end."""

    attribute: Attribute
    said: str
    name: str = ""
    former: bool = False
    denied: bool = False
    plural: bool = False
    introduces: bool = True  # False in "Priya is Tom's wife", where Priya is known already

    @property
    def kinds(self) -> list[str]:
        """Its attribute, and those that it takes in, as "pet" does "cat"."""
        name = self.attribute.name
        return [name, *table("entities/entities")["covers"].get(name, "").split()]


@dataclass
class Mention:
    """A start, which is the speaker, a pronoun or a name, and the hops that lead on from it."""

    root: str
    start: int
    end: int
    hops: list[Hop] = field(default_factory=list)
    unsure: bool = False  # its capital may be only that of a sentence's start
    told: Hop | None = None  # what the sentence then says of it: "… works at Acme"
    alias: str = ""  # "… goes by Bob"


def mentions(run: Sequence[Word], attributes: Attributes) -> Iterator[Mention]:
    """Those of one sentence, in order."""
    reader, place = _Reader(run, attributes), 0
    while place < len(run):
        if mention := reader.mention_at(place):
            place = max(mention.end, reader.complete(mention))
            yield mention
        else:
            place += 1


class _Reader:
    def __init__(self, run: Sequence[Word], attributes: Attributes) -> None:
        self._run = run
        self._attributes = attributes

    def _low(self, place: int) -> str:
        return self._run[place].low if 0 <= place < len(self._run) else ""

    def _name(self, place: int) -> tuple[str, int]:
        noun = self._attributes.nouns.at(self._run, place)
        return ("", place) if noun and noun.meaning.person else name_at(self._run, place)

    def mention_at(self, start: int) -> Mention | None:
        token = self._run[start]
        if token.low in _ROOTS:
            mention = Mention(_ROOTS[token.low], start, start + 1)
            self._follow(mention, owning=token.among("possessives"))
        elif token.low == "the" and (start == 0 or token.text == "the"):
            return self._backwards(start)
        elif (start == 0 or token.capital) and self._is_bare_relation(start):  # "Mum lives in Cebu"
            mention = Mention(SPEAKER, start, start)
            self._follow(mention, owning=True)
            return mention if mention.hops else None
        else:
            name, end = self._name(start) if start or not is_common(token) else ("", start)
            before = self._run[start - 1] if start else None
            if not name or (before and before.capital and (before.name or before.among("vague"))):
                return None
            mention = Mention(name, start, end, unsure=not token.name and token.low != "the")
            self._follow(mention, owning=False)
        return mention

    def _is_bare_relation(self, place: int) -> bool:
        noun = self._attributes.nouns.at(self._run, place)
        if noun is None or (place and self._run[place - 1].content) or self._name(noun.end)[0]:
            return False  # "Mother Teresa" is nobody's mother
        return self._low(noun.end) == ":" or (noun.meaning.person and not noun.meaning.many)

    def _backwards(self, start: int) -> Mention | None:
        """Read "the son of my manager" as "my manager's son"."""
        hop, end = self._relation(start + 1)
        if hop and hop.attribute.person and self._low(end) == "of" and self._low(end + 1):
            if owner := self.mention_at(end + 1):
                return replace(owner, start=start, hops=[*owner.hops, hop])
        return None

    def _follow(self, mention: Mention, *, owning: bool) -> None:
        """Extend a mention over each "'s RELATION" that comes next."""
        while owning or self._low(mention.end) == "'s":
            hop, end = self._relation(mention.end + (not owning))
            if hop is None:
                return
            hop, mention.end = self._with_name(hop, end) if hop.attribute.person else (hop, end)
            mention.hops.append(hop)
            owning = False

    def _relation(self, start: int) -> tuple[Hop | None, int]:
        run = self._run
        for place in range(start, min(start + _MAX_QUALIFIERS + 1, len(run))):
            noun = self._attributes.nouns.at(run, place)
            # In "my dog walker" and "my baby sister", the last word says who it is.
            after = run[noun.end] if noun and noun.end < len(run) else None
            is_verb = noun and run[noun.end - 1].low.endswith(("ing", "ed"))  # "my managing"
            if noun and not is_verb and not (after and self._continues_a_noun(noun.end)):
                before = [w.low for w in run[start:place]]
                kept = [w.low for w in run[start:place] if not w.among("neutral") and w.low != "ex"]
                said = render(run[place : noun.end]).lower()
                former = not listed("former").isdisjoint(before)
                plural = said.endswith("s") and not said.endswith("ss")
                return Hop(
                    noun.meaning, " ".join([*kept, said]), "", former, False, plural
                ), noun.end
            if not run[place].content or run[place].name or run[place].low.endswith("ing"):
                break
        return None, start

    def _continues_a_noun(self, place: int) -> bool:
        token = self._run[place]
        if token.name or not token.content or token.low in listed("naming"):
            return False
        agent = token.low.endswith(("er", "or")) and not token.among("vague")
        return agent or self._attributes.nouns.at(self._run, place) is not None

    def _with_name(self, hop: Hop, place: int) -> tuple[Hop, int]:
        """Take in the name of "my sister Priya", "my sister, Priya," or "a cat called Miso"."""
        comma = self._low(place) in (",", "(")
        start = place + comma
        called = self._low(start) in listed("naming")
        name, end = self._name(start + called)
        closed = called or not comma or self._low(end) in ("", ",", ".", "!", ")")
        if name and closed and not hop.plural:
            return replace(hop, name=name), end + (comma and self._low(end) in (",", ")"))
        return hop, place

    def complete(self, mention: Mention) -> int:
        """Read what the sentence says of the mention, and return the place after that."""
        earlier = {w.low for w in self._run[: mention.start]}
        if self._low(len(self._run) - 1) == "?" or earlier & listed("unreal"):
            return mention.end
        for read in (self._its_name, self._its_role, self._what_it_has, self._its_verb):
            if end := read(mention):
                return end
        return mention.end

    def _its_name(self, mention: Mention) -> int:
        """As in "My sister is Priya", "my car is a Subaru", "her name is Ana"."""
        last = mention.hops[-1] if mention.hops else None
        if last is None or last.name or self._low(mention.end) not in _COPULAS:
            return 0
        place = mention.end + 1
        while self._low(place) in ("now", "still", *listed("naming")) or (
            self._low(place) in ("a", "an") and not last.attribute.person
        ):
            place += 1
        name, end = self._name(place)
        if not name or self._low(end) == "'s" or last.attribute.name in listed("no_link"):
            return 0
        if last.attribute.name != "name":
            mention.hops[-1] = replace(last, name=name)
            return end
        mention.hops.pop()
        if mention.hops and not mention.hops[-1].name:
            mention.hops[-1] = replace(mention.hops[-1], name=name)
        else:
            mention.alias = name
        return end

    def _its_role(self, mention: Mention) -> int:
        """As in "Priya is my manager", "Priya, my manager, …" and "Priya is not my manager"."""
        if mention.hops or mention.root in (SPEAKER, HE, SHE):
            return 0
        joint = self._low(mention.end)
        place, denied = self._past_adverbs(mention.end + 1)
        if joint not in ("is", "was", ",", "(") or not self._low(place):
            return 0
        role = self.mention_at(place)
        if not role or not role.hops or role.hops[-1].name or role.hops[-1].plural:
            return 0
        if joint in (",", "(") and (
            self._low(role.end) not in (",", ")") or not role.hops[-1].attribute.person
        ):
            return 0
        last = role.hops[-1]
        own = role.root == SPEAKER and len(role.hops) == 1
        former = last.former or joint == "was"
        named = replace(last, name=mention.root, denied=denied, former=former, introduces=own)
        mention.root, mention.hops, mention.unsure = role.root, [*role.hops[:-1], named], False
        mention.end = role.end + (joint in (",", "("))
        return self._its_verb(mention) or mention.end

    def _what_it_has(self, mention: Mention) -> int:
        """As in "Priya has a son called Arjun"."""
        place, denied = self._past_adverbs(mention.end)
        having = place
        while self._low(place) in listed("having"):
            place += 1
        if denied or place == having or self._low(place) not in ("a", "an", "one"):
            return 0
        hop, end = self._relation(place + 1)
        if hop is None or not hop.attribute.person:
            return 0
        hop, mention.end = self._with_name(hop, end)
        mention.hops.append(hop)
        return mention.end

    def _its_verb(self, mention: Mention) -> int:
        """As in "… lives in Leeds", "… no longer works at Acme", "… goes by Bob"."""
        place, denied = mention.end + (self._low(mention.end) == "who"), False
        while True:
            place, negative = self._past_adverbs(place)
            denied |= negative
            if verb := self._attributes.verbs.at(self._run, place):
                break
            if self._low(place) not in _BEFORE_A_VERB:
                return 0
            place += 1
        name, end = self._name(verb.end + (self._low(verb.end) in ("a", "an", "the")))
        attribute = verb.meaning
        describes = self._low(end) == "'s" or (attribute.many and self._is_noun(end))
        # In "artists like Monet" and "my home in Texas is in Houston", the name does nothing.
        first = self._run[place]
        agrees = (
            mention.root == SPEAKER or place > mention.end or first.past or first.low.endswith("s")
        )
        is_object = mention.start and self._run[mention.start - 1].among("prepositions")
        if not agrees or (is_object and self._low(mention.end) != "who"):
            return 0
        if not name or describes or attribute.name in listed("no_link"):
            return 0
        if attribute.name == "name":
            mention.alias = "" if denied else name
        else:
            # "Lived in" is over, where "moved to" and "has lived in" are not.
            perfect = self._low(place - 1) in ("have", "has")
            state = not self._attributes.changes.at(self._run, place)
            over = self._run[place].past and state and not perfect and not attribute.many
            mention.told = Hop(attribute, attribute.name, name, over, denied, introduces=False)
        return end

    def _is_noun(self, place: int) -> bool:
        token = self._run[place] if place < len(self._run) else None
        return bool(token and token.content and not token.among("vague"))

    def _past_adverbs(self, place: int) -> tuple[int, bool]:
        """The place after any adverbs, and whether they deny."""
        denied = False
        while self._low(place) and (self._run[place].among("adverbs") or self._low(place) == "no"):
            denied |= self._low(place) in listed("denying")
            place += 1
        return place, denied
