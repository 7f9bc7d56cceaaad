"""Play file actions in time order, and give the artifacts that they leave, for `follow.py`."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Self

from memstream.pipeline.retention.transient import is_scratch
from memstream.pipeline.store.selection import hashed
from memstream.pipeline.tables import table
from memstream.pipeline.text import paths
from memstream.schemas.entries import Artifact, Episode, FileAction, other_writers
from memstream.schemas.memories import MAX_SOURCES
from memstream.schemas.scope import digest

_FORMER_NAMES = 3


_WORD = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[^\WA-Z_]+")


def fold(episodes: Iterable[Episode], start: Iterable[Artifact] = ()) -> list[Artifact]:
    """Return every artifact, present or ended, that these actions of one project leave."""
    return FileTree(start).play(episodes).artifacts


class FileTree:
    """The artifacts that are present, by location, and those that have ended."""

    def __init__(self, start: Iterable[Artifact]) -> None:
        self.present = {paths.key(artifact.location): artifact for artifact in start}
        self.ended: list[Artifact] = []
        self.named: dict[str, list[Episode]] = {}  # by artifact: the actions on its own path
        self._acts: dict[str, list[Episode]] = {}  # those, and the actions on its folders

    @property
    def artifacts(self) -> list[Artifact]:
        return [*self.present.values(), *self.ended]

    def short_lived(self, seconds: float) -> set[str]:
        """The actions that touched nothing but what was made, and deleted within this time."""
        passing: set[str] = set()
        lasting: set[str] = set()
        for acts in self._acts.values():
            first, last = (act.action.verb if act.action else None for act in (acts[0], acts[-1]))
            brief = (acts[-1].valid_from - acts[0].valid_from).total_seconds() <= seconds
            to_remove = brief and first in ("create", "copy") and last == "delete"
            (passing if to_remove else lasting).update(act.id for act in acts)
        return passing - lasting

    def play(self, episodes: Iterable[Episode]) -> Self:
        for episode in sorted(episodes, key=lambda episode: (episode.valid_from, episode.order)):
            if episode.withdrawn:
                continue
            if episode.action:
                self._apply(episode.action, episode)
            elif episode.vacated:
                for artifact in list(self.present.values()):
                    around = [paths.key(artifact.location), *paths.folders(artifact.location)]
                    if episode.vacated[0] in map(hashed, around):
                        self._end(artifact, episode)
        return self

    def _apply(self, action: FileAction, episode: Episode) -> None:
        if not episode.live:
            # To forget a move does not put the file back where it no longer is.
            for artifact in (
                self._within(action.target) if action.verb in ("move", "delete") else ()
            ):
                self._end(artifact, episode)
        elif action.verb == "delete":
            for artifact in self._within(action.target):
                self._end(artifact, episode)
        elif self._is_save(action):
            for scratch in self._within(action.target):
                self._end(scratch, episode)
            saved = self.present[paths.key(action.to or "")]
            self._place(saved, saved.location, action.note, episode)
        elif action.verb == "move" and paths.key(action.to or "") == paths.key(action.target) + "~":
            # An editor puts the old content aside, and is about to write the file again.
            self._carry(action.model_copy(update={"verb": "copy"}), episode)
        elif action.verb in ("move", "copy"):
            self._carry(action, episode)
        else:
            known = self.present.get(paths.key(action.target)) or _new(action.target, episode)
            self._place(known, known.location, action.note, episode)

    def _is_save(self, action: FileAction) -> bool:
        """Whether it moves a scratch file over the real one, as editors do to save."""
        over = action.verb == "move" and paths.key(action.to or "") in self.present
        return over and is_scratch(action.target) and not is_scratch(action.to or "")

    def _carry(self, action: FileAction, episode: Episode) -> None:
        """Move or copy a file, or all that is in a folder."""
        # An artifact that was never seen being made is first known by its move.
        carried = self._within(action.target) or [_new(action.target, episode)]
        destination = self._destination(action)
        if action.verb == "move":
            for artifact in carried:
                self.present.pop(paths.key(artifact.location), None)
        for artifact in carried:
            location = paths.rebase(artifact.location, action.target, destination)
            if replaced := self.present.get(paths.key(location)):
                self._end(replaced, episode)
            # A note on a folder's move is not about each file in it.
            note = None if paths.is_under(artifact.location, action.target) else action.note
            if action.verb == "copy":
                inherited = {"note": artifact.note, "metadata": artifact.metadata}
                artifact = _new(location, episode).model_copy(update=inherited)
            self._place(artifact, location, note, episode)

    def _destination(self, action: FileAction) -> str:
        """Where a move or copy lands. As with `mv`, that may be inside a folder."""
        to = action.to or action.target
        file_to_folder = (
            paths.extension(action.target)
            and not paths.extension(to)
            and any(paths.is_under(a.location, to) for a in self.present.values())
        )
        contents_only = action.target.endswith(("/", "\\"))
        if file_to_folder or (to.endswith(("/", "\\")) and not contents_only):
            return paths.join(to, paths.name(action.target))
        return to

    def _within(self, path: str) -> list[Artifact]:
        place = paths.key(path)
        return [a for at, a in self.present.items() if at == place or at.startswith(place + "/")]

    def _place(self, artifact: Artifact, location: str, note: str | None, by: Episode) -> None:
        self._note_action(artifact, by)
        note = note or artifact.note
        names = dict.fromkeys([paths.name(artifact.location), *artifact.former_names])
        former = [name for name in names if name != paths.name(location)][:_FORMER_NAMES]
        self.present[paths.key(location)] = artifact.model_copy(
            update={
                "location": location,
                "text": f"{location}: {note}" if note else location,
                "note": note,
                "former_names": former,
                "description": _description(location, former, note),
                "sources": (artifact.sources + by.sources)[-MAX_SOURCES:],
                "metadata": by.metadata or artifact.metadata,
                "restated_at": by.valid_from,
                "agent": by.agent,
                "conversation": by.conversation,
                "also_by": other_writers([*artifact.also_by, artifact.agent], by.agent),
                "also_in": other_writers(
                    [*artifact.also_in, artifact.conversation], by.conversation
                ),
            }
        )

    def _note_action(self, artifact: Artifact, by: Episode) -> None:
        self._acts.setdefault(artifact.id, []).append(by)
        if by.action and not paths.is_under(artifact.location, by.action.target):
            self.named.setdefault(artifact.id, []).append(by)

    def _end(self, artifact: Artifact, by: Episode) -> None:
        self._note_action(artifact, by)
        del self.present[paths.key(artifact.location)]
        sources = (artifact.sources + by.sources)[-MAX_SOURCES:]
        state = "retracted" if by.live else "forgotten"
        ending = {"state": state, "valid_to": by.valid_from, "sources": sources}
        self.ended.append(artifact.model_copy(update=ending))


def _new(path: str, episode: Episode) -> Artifact:
    return Artifact(
        id=digest(episode.id, "artifact", paths.key(path)),
        text=path,
        location=paths.tidy(path),
        valid_from=episode.valid_from,
        project=episode.project,
    )


def _description(location: str, former_names: list[str], note: str | None) -> str:
    """What is embedded. It leaves the folder out, so a folder's move embeds nothing."""
    names = " ".join(
        word for name in [paths.name(location), *former_names] for word in _WORD.findall(name)
    )
    kind = _everyday_words().get(paths.extension(location))
    return ". ".join(filter(None, (note, names or location, kind)))


@cache
def _everyday_words() -> dict[str, str]:
    return {
        ext: row["words"] for row in table("artifacts/files")["kinds"] for ext in row["extensions"]
    }
