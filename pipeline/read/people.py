"""For the entity handlers and for recall: build the graph of entities from a view, and ask it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from memstream.pipeline.entities.graph import USER, Graph, Node
from memstream.pipeline.entities.mentions import HE, SHE, SPEAKER, Hop, Mention, mentions
from memstream.pipeline.read.view import View
from memstream.pipeline.store.kinds import speaker_of
from memstream.pipeline.text.attributes import Attributes
from memstream.pipeline.text.words import tokenise
from memstream.schemas.entries import AnyMemory
from memstream.schemas.errors import NotFound
from memstream.schemas.memories import Entity, Link

MOST_READ = 20_000  # of each kind, by `entities`
_MEMORIES_SHOWN = 50
_HITS_FOR_A_HOP = 24
_HITS_FOR_AN_ENTITY = 500


class Reached(NamedTuple):
    graph: Graph
    nodes: list[Node]
    read: list[AnyMemory]


def entities(view: View, attributes: Attributes, most: int = MOST_READ) -> list[Entity]:
    """Those that the newest `most` facts and messages mention, the most mentioned first."""
    memories: list[AnyMemory] = []
    for kind in ("fact", "episode"):
        found = view.store.find(view.selection().where(kind=kind), newest_first=True)
        memories += (entry for entry in islice(found, most) if isinstance(entry, AnyMemory))
    graph = Graph(view.admitted(memories), attributes)
    return _shown(view, graph, sorted(graph.entities(), key=lambda node: -len(node.memories)))


def entity(view: View, attributes: Attributes, name: str) -> Entity:
    """By a name or a relation. Of several, the one mentioned last."""
    if name.strip().casefold() in (USER, "me", "i"):
        return _only([e for e in entities(view, attributes) if e.name == USER][:1])
    asked = Mention(" ".join(name.split()), 0, 0)
    for phrase in (name, f"my {name}"):
        run = tokenise(phrase)
        whole = (m for m in mentions(run, attributes) if m.hops and m.end - m.start == len(run))
        asked = asked if asked.hops else next(whole, asked)
    graph, nodes, _ = reach(view, attributes, asked, "", _HITS_FOR_AN_ENTITY)
    nodes.sort(key=lambda node: max((m.order for m in node.memories.values()), default=0))
    return _only(_shown(view, graph, nodes[-1:]))


def _only(found: list[Entity]) -> Entity:
    if not found:
        raise NotFound("no one and nothing by that name is known in this scope")
    return found[0]


def reach(
    view: View, attributes: Attributes, asked: Mention, topic: str, most: int = _HITS_FOR_A_HOP
) -> Reached:
    """Follow a mention's hops. Each is one search by words, so no read goes through everything."""
    read: dict[str, AnyMemory] = {}
    said = view.selection().where(kind=("fact", "episode")).without(flag="outdated")

    def search(words: Iterable[str]) -> Graph:
        unread = view.store.search(said, " ".join(words), most).keys() - read.keys()
        read.update({m.id: m for m in view.admitted(view.store.memories(sorted(unread), said))})
        if len({*map(speaker_of, read.values())} - {None}) == 1:  # it may name the other speaker
            read.update({m.id: m for m in view.highest(said, _HITS_FOR_A_HOP)})
        return Graph(read.values(), attributes)

    names = [] if asked.root in (SPEAKER, HE, SHE) else [asked.root]
    nodes: list[Node] = []
    for steps in range(bool(asked.hops), len(asked.hops) + 1):
        hops = asked.hops[:steps]
        graph = search([*names, *(attributes.words_for(hops[-1].kinds) if hops else ())])
        if not (nodes := graph.meant_by(replace(asked, hops=hops))):
            return Reached(graph, [], list(read.values()))
        names = [name for node in nodes for name in node.names]
    # What else is said of it may use only its name, or only its relation.
    relations = [hop.said for n in graph.nodes for hop, other in n.links if other in nodes]
    if names:
        graph = search([*names, topic] if topic else [*names, *relations])
    return Reached(graph, graph.meant_by(asked), list(read.values()))


def _shown(view: View, graph: Graph, nodes: Sequence[Node]) -> list[Entity]:
    owners: dict[Node, list[tuple[Hop, Node]]] = {}
    for owner in graph.nodes:
        for hop, node in owner.links:
            owners.setdefault(node, []).append((hop, owner))

    def relations(node: Node) -> list[str]:
        """As the user would say them: "my sister", "Priya's son"."""
        return [
            f"{_whose(name_of(owner))} {_relation(hop)}"
            for hop, owner in owners.get(node, ())
            if hop.attribute.person
        ]

    def name_of(node: Node) -> str:
        if not node.names:
            return relations(node)[0]
        fuller = (name for name in node.names if name.startswith(f"{node.names[0]} "))
        return next(fuller, node.names[0])

    def show(node: Node) -> Entity:
        links = [Link(relation=_relation(hop), name=name_of(other)) for hop, other in node.links]
        links += (
            Link(relation=_inverse(hop), name=name_of(owner)) for hop, owner in owners.get(node, ())
        )
        stated = {m.id for m in node.memories.values() if m.kind == "fact"}
        told = [m for m in node.memories.values() if not _says_only(m, stated, node)]
        name = name_of(node)
        return Entity(
            name=name,
            aliases=[a for a in dict.fromkeys([*node.names, *relations(node)]) if a != name],
            links=links,
            memories=[view.show(memory) for memory in told[::-1][:_MEMORIES_SHOWN]],
        )

    return [show(node) for node in nodes if node.names or node in owners]


def _says_only(memory: AnyMemory, stated: set[str], node: Node) -> bool:
    """Whether it is a message that adds nothing to the entity's facts."""
    if memory.kind != "episode":
        return False
    return memory.adds_nothing_to([node.memories[id_] for id_ in memory.facts if id_ in stated])


def _whose(name: str) -> str:
    return "my" if name == USER else f"{name}'s"


def _relation(hop: Hop) -> str:
    return f"former {hop.said}" if hop.former else hop.said


def _inverse(hop: Hop) -> str:
    return {"likes": "liked by", "dislikes": "disliked by"}.get(hop.said, f"{_relation(hop)} of")
