"""Read the files in `data/`, whose README describes their marks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

DATA = Path(__file__).parent / "data"

_MARK = re.compile(
    r"\[\[(?P<kind>[se])(?P<star>\*)?(?P<links>(?:[#>!=]\d+)*) (?P<text>.+?)\]\](?!\])", re.DOTALL
)
_LINK = re.compile(r"([#>!=])(\d+)")


@dataclass(frozen=True)
class Mark:
    kind: str  # "s" for a state, "e" for an event
    start: int
    end: int
    text: str
    starred: bool
    links: tuple[tuple[str, int], ...]  # such as (">", 3)


@dataclass(frozen=True)
class Line:
    text: str
    marks: tuple[Mark, ...]

    @property
    def starred(self) -> Mark | None:
        return next((mark for mark in self.marks if mark.starred), None)


@dataclass(frozen=True)
class Group:
    """A message with a stored fact, and later messages, each with its letter: R, E, S or K."""

    first: Line
    later: list[tuple[str, Line]]
    marked: bool

    @property
    def fact(self) -> str:
        return self.first.starred.text if self.first.starred else self.first.text


def parse(raw: str) -> Line:
    raw = raw.replace("\\n", "\n").strip()
    text, marks, read = "", [], 0
    for found in _MARK.finditer(raw):
        text += raw[read : found.start()]
        links = tuple((sign, int(number)) for sign, number in _LINK.findall(found["links"]))
        end = len(text) + len(found["text"])
        marks.append(Mark(found["kind"], len(text), end, found["text"], bool(found["star"]), links))
        text += found["text"]
        read = found.end()
    return Line(text + raw[read:], tuple(marks))


@dataclass(frozen=True)
class Split:
    """The files that `data/PART.txt` lists, or for "bulk" those that no list has."""

    part: Literal["bulk", "corrections", "held-out"]
    most_lines: int | None = None  # with this, only the start of each folder's first file is read

    def _files(self, folder: str) -> Iterator[list[str]]:
        parts = {
            name: part
            for part in ("corrections", "held-out")
            for name in (DATA / f"{part}.txt").read_text(encoding="utf-8").split()
        }
        paths = sorted((DATA / folder).glob("*.txt"))
        paths = [path for path in paths if parts.get(f"{folder}/{path.name}", "bulk") == self.part]
        for path in paths[: 1 if self.most_lines else None]:
            lines = path.read_text(encoding="utf-8").splitlines()
            yield [line for line in lines if line.strip()][: self.most_lines]

    def messages(self) -> list[Line]:
        return [parse(line) for lines in self._files("spans") for line in lines]

    def answers(self) -> list[tuple[str, Line]]:
        parts = (line.partition(" >> ") for lines in self._files("answers") for line in lines)
        return [(question, parse(reply)) for question, _, reply in parts]

    def chats(self) -> list[list[Line]]:
        return [[parse(line) for line in lines] for lines in self._files("chats")]

    def groups(self) -> list[Group]:
        found: list[Group] = []
        for folder in ("pairs", "changes"):
            for line in (line for lines in self._files(folder) for line in lines):
                if line[0] == "O":
                    found.append(Group(parse(line[2:]), [], marked=folder == "changes"))
                else:
                    found[-1].later.append((line[0], parse(line[2:])))
        return found
