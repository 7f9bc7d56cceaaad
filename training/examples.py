"""Turn the data into what each model is trained on.

The tagger gives five numbers for each token: three for its kind (none, state, event), one for
whether a span begins there, and one for the gate. The judge gives five too: the first token's
four are the verdict, and the last number points at the clause that the verdict rests on.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from training import base
from training.marks import Group, Line, Mark, Split

OUTPUTS = 5
VERDICTS = "RESK"  # replaces, ends, same, keeps
UNKNOWN = -100  # a label that the loss passes over
_KINDS = {"s": 1, "e": 2}
_LINKS = {">": "R", "!": "E", "=": "S"}
_MAX_TOKENS = 160
_LONG_MESSAGE = 450  # characters; the judge reads a longer message a sentence at a time

# Gives a unit vector for each text. Negatives are mined with the embedder that finds candidates.
Embed = Callable[[Sequence[str]], NDArray[np.float32]]


@dataclass(frozen=True)
class Example:
    source: tuple[str, str]  # its texts, by which it is known from one round to the next
    ids: list[int]
    whole: int  # the label of the whole: the tagger's gate, or the judge's verdict
    inside: list[int]  # for each token: the tagger's kind, or whether the judge should point at it
    begins: list[int]  # for each token: whether one of the tagger's spans begins there


def _retyped(text: str, chance: random.Random) -> str:
    """Now and then in lower case, or with no full stop. No character moves."""
    if chance.random() < 0.1 and len(text.lower()) == len(text):
        text = text.lower()
    return text.removesuffix(".") if chance.random() < 0.2 else text


def _encode(
    first: str, text: str, marks: Sequence[Mark]
) -> tuple[list[int], list[Mark | None], list[bool]]:
    """The tokens, the mark on each, and whether each belongs to `text`."""
    encoded = base.tokenizer().encode(first, text) if first else base.tokenizer().encode(text)
    own = [number == bool(first) for number in encoded.sequence_ids]
    on = [
        next((mark for mark in marks if is_own and mark.start < end <= mark.end), None)
        for (_, end), is_own in zip(encoded.offsets, own, strict=True)
    ]
    return encoded.ids[:_MAX_TOKENS], on[:_MAX_TOKENS], own[:_MAX_TOKENS]


def _tagged(
    line: Line, gate: int, chance: random.Random, *, question: str = "", marked: bool = True
) -> Example:
    ids, on, own = _encode(question, _retyped(line.text, chance), line.marks)
    kinds = [
        (_KINDS[mark.kind] if mark else 0) if is_own and marked else UNKNOWN
        for mark, is_own in zip(on, own, strict=True)
    ]
    begins = [int(on[n - 1] != mark) if mark else UNKNOWN for n, mark in enumerate(on)]
    return Example((question, line.text), ids, gate, kinds, begins)


def for_tagger(split: Split, chance: random.Random) -> Iterator[Example]:
    for line in split.messages():
        yield _tagged(line, UNKNOWN if line.marks else 0, chance)
    for question, line in split.answers():
        yield _tagged(line, UNKNOWN, chance, question=question)
    for line in (line for chat in split.chats() for line in chat):
        changes = any(sign in ">!" for mark in line.marks for sign, _ in mark.links)
        happens = any(mark.kind == "e" for mark in line.marks)
        yield _tagged(line, 1 if changes else UNKNOWN if happens else 0, chance)
    for group in split.groups():
        for letter, line in [("O", group.first), *group.later]:
            gate = {"R": 1, "E": 1, "O": 0, "S": 0}.get(letter, UNKNOWN)
            if group.marked:
                yield _tagged(line, gate, chance)
            elif gate != UNKNOWN and chance.random() < 0.4:
                yield _tagged(line, gate, chance, marked=False)


def _judged(fact: str, line: Line, letter: str, at: Mark | None, chance: random.Random) -> Example:
    """`at` is the clause that a verdict other than "keeps" rests on, if the data says."""
    source = fact, line.text
    fact = fact[0].upper() + fact[1:].rstrip(".") + "."  # as memstream stores it
    ids, on, own = _encode(fact, _retyped(line.text, chance), [at] if at else [])
    pointed = [
        int(bool(mark)) if at and is_own else UNKNOWN for mark, is_own in zip(on, own, strict=True)
    ]
    return Example(source, ids, VERDICTS.index(letter), pointed, [UNKNOWN] * len(ids))


def for_judge(split: Split, embed: Embed, chance: random.Random) -> Iterator[Example]:
    groups = split.groups()
    for group in groups:
        others = [mark for mark in group.first.marks if group.first.starred and not mark.starred]
        for letter, line in group.later:
            yield _judged(group.fact, line, letter, line.starred, chance)
            if letter in "RE" and others and chance.random() < 0.5:
                yield _judged(chance.choice(others).text, line, "K", None, chance)
    yield from _strangers(groups, embed, chance)
    for chat in split.chats():
        yield from _history(chat, embed, chance)


def _strangers(groups: list[Group], embed: Embed, chance: random.Random) -> Iterator[Example]:
    """A change to one thing keeps a fact about another, even one that is near it in words.

    Without these, "cancelled it this morning" would end any fact that it met.
    """
    facts = embed([group.fact for group in groups])
    for number, group in enumerate(groups):
        changes = [line for letter, line in group.later if letter in "RE"]
        unlike = np.flatnonzero(facts @ facts[number] < 0.25)
        if changes and len(unlike):
            line = chance.choice(changes)
            nearest = unlike[np.argsort(-(facts[unlike] @ embed([line.text])[0]))]
            other = groups[chance.choice(nearest[20:400].tolist() or nearest.tolist())]
            yield _judged(other.fact, line, "K", None, chance)


def _history(chat: list[Line], embed: Embed, chance: random.Random) -> Iterator[Example]:
    """Each message against the facts that it changes, and the nearest of those that it keeps."""
    held: list[tuple[Mark, set[int]]] = []  # each current fact, with the numbers that it goes by
    for line in chat:
        linked: dict[Mark, tuple[str, Mark]] = {}
        for mark in line.marks:
            for sign, number in (link for link in mark.links if link[0] != "#"):
                linked |= {old: (_LINKS[sign], mark) for old, names in held if number in names}
        for old, (letter, mark) in linked.items():
            yield _judged(old.text, line, letter, mark, chance)
        kept = [old for old, _ in held if old not in linked]
        texts = [mark.text for mark in line.marks] or [line.text] * (chance.random() < 0.25)
        for text in texts if kept else ():
            nearest = np.argsort(-(embed([old.text for old in kept]) @ embed([text])[0]))[:3]
            for number in {nearest[0], chance.choice(nearest.tolist())}:
                yield _judged(kept[number].text, _around(line, text), "K", None, chance)
        held = [(old, names) for old, names in held if old not in linked or linked[old][0] == "S"]
        for mark in line.marks:
            if not any(sign == "!" for sign, _ in mark.links):
                held.append((mark, {number for _, number in mark.links}))


def _around(line: Line, text: str) -> Line:
    """A short message whole, or the sentence of a long one in which `text` begins."""
    if len(line.text) <= _LONG_MESSAGE:
        return line
    at = line.text.index(text)
    start = max(line.text.rfind(stop, 0, at) for stop in (". ", "! ", "? ", "\n")) + 1
    ends = (line.text.find(stop, at + min(len(text), 40) - 1) for stop in (". ", "! ", "? ", "\n"))
    end = min((end + 1 for end in ends if end >= 0), default=len(line.text))
    return Line(line.text[start:end].strip(), ())
