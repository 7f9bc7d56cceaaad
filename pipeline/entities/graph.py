"""For the reads: join the mentions in some memories into entities, and follow their links."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from memstream.pipeline.entities.mentions import HE, SHE, SPEAKER, Hop, Mention, mentions
from memstream.pipeline.entities.names import listed, nicknames
from memstream.pipeline.text.attributes import Attributes
from memstream.pipeline.text.speech import own_speech, sentences
from memstream.pipeline.text.words import Word, tokenise, word
from memstream.schemas.entries import AnyMemory, Episode, Fact

USER = "user"
_PRONOUN_REACH = 3  # messages


@dataclass(eq=False)
class Node:
    """One entity. It has no name while it is known only as, say, "my sister"."""

    names: list[str] = field(default_factory=list)
    links: list[tuple[Hop, "Node"]] = field(default_factory=list)
    memories: dict[str, AnyMemory] = field(default_factory=dict)
    person: bool = False
    placed: bool = False  # it is known how it stands to someone, so a namesake is someone else
    speaks: bool = False
    pronoun: str = ""

    def is_called(self, name: str) -> bool:
        """A person also answers to a first name."""
        own = [known.casefold() for known in self.names]
        firsts = [known.split()[0] for known in own] if self.person else []
        return name.casefold() in (*own, *firsts)

    def linked(self, hop: Hop) -> list["Node"]:
        """Those that the hop may mean. "Older sister" prefers one who was called that."""
        found = [
            (own, node)
            for own, node in self.links
            if own.attribute.name in hop.kinds and own.former == hop.former
        ]
        asked = {*hop.said.split()[:-1]}
        exact = [node for own, node in found if asked and asked <= {*own.said.split()}]
        return exact or [node for own, node in found if not asked or " " not in own.said]


class Graph:
    """It reads the memories in the order in which they were said, so a later link wins."""

    def __init__(self, memories: Iterable[AnyMemory], attributes: Attributes) -> None:
        self._attributes = attributes
        self.nodes: list[Node] = []
        self._by_first_word: dict[str, list[Node]] = {}
        self._spellings: Counter[str] = Counter()
        self._recent: dict[Node, int] = {}  # in this sitting, with the message that last named it
        self._message = 0
        said = sorted(filter(_is_speech, memories), key=lambda m: (m.stated_at, m.order))
        turns = [memory for memory in said if isinstance(memory, Episode)]
        for speaker in dict.fromkeys(map(_speaker_of, said)):
            self.speaker(speaker)
        for nickname, speaker in nicknames(turns).items():
            self._add_name(self.speaker(speaker), nickname)
        sitting = None
        for memory in said:
            if isinstance(memory, Episode):
                self._recent = self._recent if memory.sitting == sitting else {}
                sitting, self._message = memory.sitting, self._message + 1
            self._read(memory)

    def speaker(self, name: str = USER) -> Node:
        known = next((node for node in self.called(name) if node.speaks), None)
        return known or self._new(name, person=True, speaks=True)

    def called(self, name: str) -> list[Node]:
        near = self._by_first_word.get(name.casefold().split()[0], []) if name.strip() else []
        return [node for node in near if node.is_called(name)]

    def meant_by(self, mention: Mention, speaker: str = USER) -> list[Node]:
        """All that a mention in a question may mean. It adds nothing to the graph."""
        found = [self.speaker(speaker)] if mention.root == SPEAKER else self.called(mention.root)
        for hop in mention.hops:
            found = [other for node in found for other in node.linked(hop)]
            found = [node for node in found if not hop.name or node.is_called(hop.name)]
        return list(dict.fromkeys(found))

    def entities(self) -> Iterator[Node]:
        """Without those whose words are all common ones, which a heading gave capitals."""
        linked = {other for node in self.nodes for _, other in node.links}
        for node in self.nodes:
            if node.links or node in linked:
                yield node
            elif node.names and node.names[0] != USER and node.memories:
                if node.speaks or any(map(self._is_proper, node.names[0].split())):
                    yield node

    def _is_proper(self, spelt: str) -> bool:
        plain = word(spelt.lower())
        common = not plain.content or plain.among("vague")
        return not common and self._spellings[plain.low] < max(1, self._spellings[spelt])

    def _read(self, memory: AnyMemory) -> None:
        speaker = self.speaker(_speaker_of(memory))
        text = _statement(memory) if isinstance(memory, Fact) else own_speech(memory.text)
        for sentence in sentences(text):
            run = tokenise(sentence.of(text))
            self._spellings.update(token.text for token in run)
            for mention in mentions(run, self._attributes):
                self._apply(mention, speaker, memory)

    def _apply(self, mention: Mention, speaker: Node, memory: AnyMemory) -> None:
        node = self._root(mention, speaker)
        if node and (node is not speaker or memory.kind == "fact"):
            self._note(node, memory)
        for hop in mention.hops:
            node = node and self._follow(node, hop)
            if node:
                self._note(node, memory)
        if node and mention.alias:
            self._add_name(node, mention.alias)
        if node and mention.told and (other := self._follow(node, mention.told)):
            self._note(other, memory)

    def _note(self, node: Node, memory: AnyMemory) -> None:
        node.memories[memory.id] = memory
        self._recent.pop(node, None)
        self._recent[node] = self._message

    def _root(self, mention: Mention, speaker: Node) -> Node | None:
        if mention.root == SPEAKER:
            return speaker
        if mention.root in (HE, SHE):
            for node, message in reversed(self._recent.items()):
                fits = node.person and not node.speaks and node.pronoun in ("", mention.root)
                if fits and self._message - message < _PRONOUN_REACH:
                    return node
            return None
        person = any(hop.attribute.person for hop in mention.hops)
        acts = person or mention.told is not None
        found = self.called(mention.root)
        if not found and (acts or not mention.unsure):
            found = [self._new(mention.root)]
        if named := self._one_of(found):
            named.person |= acts
        return named

    def _one_of(self, nodes: Sequence[Node]) -> Node | None:
        """Of namesakes, the one whom this message has named, or else this sitting."""
        lately = [node for node in nodes if node in self._recent]
        now = [node for node in lately if self._recent[node] == self._message]
        return next((group[0] for group in (nodes, now, lately) if len(group) == 1), None)

    def _follow(self, owner: Node, hop: Hop) -> Node | None:
        if not hop.name:
            return self._unnamed(owner, hop)
        node = self._named(owner, hop)
        if node is None or node is owner:
            return None
        kind = hop.attribute.name
        before = [own for own, other in owner.links if other is node and own.attribute.name == kind]
        owner.links = [
            (own, other)
            for own, other in owner.links
            if own.attribute.name != kind or not (other is node or _replaces(hop, own))
        ]
        if not hop.denied:  # "my sister Priya" does not unsay that she is the older one
            fuller = [own.said for own in before if own.said.endswith(f" {hop.said}")]
            self._link(owner, replace(hop, said=fuller[0]) if fuller else hop, node)
        self._add_name(node, hop.name)
        return node

    def _unnamed(self, owner: Node, hop: Hop) -> Node | None:
        if not hop.attribute.person or hop.plural or hop.attribute.name in listed("crowds"):
            return None
        if found := owner.linked(hop):
            return self._one_of(found)
        return self._link(owner, hop, self._new(""))

    def _named(self, owner: Node, hop: Hop) -> Node | None:
        """The entity at the end of a hop that gives a name. Two people with one name stay two."""
        kind, first = hop.attribute.name, hop.name.split()[0]
        alike = [other for own, other in owner.links if own.attribute.name == kind]
        for node in alike:
            if node.is_called(hop.name) or (node.person and node.names == [first]):
                return node
        namesakes = self.called(hop.name)
        if hop.attribute.person and hop.introduces and " " not in hop.name:
            namesakes = [node for node in namesakes if not node.placed]
        if namesakes:
            return self._one_of(namesakes)
        if hop.denied:
            return None
        nameless = [node for node in owner.linked(hop) if not node.names]
        return nameless[0] if len(nameless) == 1 else self._new(hop.name)

    def _link(self, owner: Node, hop: Hop, node: Node) -> Node:
        owner.links.append((hop, node))
        if hop.attribute.person:
            node.person = node.placed = True
            node.pronoun = _pronoun_of(word(hop.said.split()[-1])) or node.pronoun
        return node

    def _new(self, name: str, *, person: bool = False, speaks: bool = False) -> Node:
        node = Node(person=person, speaks=speaks)
        self.nodes.append(node)
        if name:
            self._add_name(node, name)
        return node

    def _add_name(self, node: Node, name: str) -> None:
        if name.casefold() not in map(str.casefold, node.names):
            node.names.append(name)
            near = self._by_first_word.setdefault(name.casefold().split()[0], [])
            near += [] if node in near else [node]


def _replaces(new: Hop, old: Hop) -> bool:
    return not (new.attribute.many or new.former or new.denied or old.former)


def _pronoun_of(relation: Word) -> str:
    return SHE if relation.among("female") else HE if relation.among("male") else ""


def _is_speech(memory: AnyMemory) -> bool:
    """A message that states what has ended is left out. Its facts that stand speak for it."""
    if isinstance(memory, Episode):
        return memory.role == "user" and not (memory.outdated or memory.pretending)
    return isinstance(memory, Fact) and bool(memory.shape.owner)


def _speaker_of(memory: AnyMemory) -> str:
    return (memory.shape.speaker if isinstance(memory, Fact) else memory.subject) or USER


def _statement(fact: Fact) -> str:
    """With the key and subject that its writer gave, where the text leaves them out."""
    subject = fact.subject or USER
    if not fact.explicit or subject == USER or subject.casefold() in fact.text.casefold():
        return fact.labelled.removeprefix(f"{fact.shape.speaker}: ")
    return (
        f"{subject}'s {fact.labelled}" if fact.labelled != fact.text else f"{subject} {fact.text}"
    )
