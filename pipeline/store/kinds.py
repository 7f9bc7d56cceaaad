"""One spec for each kind of entry: what is indexed, what is searched, and what erasure keeps.

The models themselves are in `schemas/entries.py`. Drafts and the projection ask the functions at
the end of this file, and know nothing of any one kind.
"""

from typing import Any, Generic, TypeVar

from memstream.pipeline.store.selection import FOREVER, Flag, Term, hashed, terms
from memstream.pipeline.text import paths
from memstream.schemas import entries
from memstream.schemas.entries import ATTEMPT, LESSON, NOTE, Entry, Source, StoredMemory
from memstream.schemas.fields import microseconds

E = TypeVar("E", bound=Entry)
R = TypeVar("R", entries.Plan, entries.JsonRecord)

_OPENING_TURNS = 6
_NOT_ATTRIBUTES = {None, "name", "number", "date"}
# Erasure keeps these and the fields in a spec's `kept`. Every other field is emptied.
_ALWAYS_KEPT = {
    *("id", "version", "order", "revised", "recorded_at", "undone", "marks", "lapsed"),
    *("valid_from", "valid_to", "restated_at", "sources", "project", "agent", "conversation"),
}


class Spec(Generic[E]):
    """By default an entry is found by its kind alone, and is not searched."""

    kept: tuple[str, ...] = ()  # only ids, times and salted hashes belong here

    def terms(self, entry: E) -> set[Term]:
        """The fields by which it is looked up."""
        return set()

    def embedded_text(self, entry: E) -> str:
        """What its vector is made from. Without any, no search finds it."""
        return ""

    def keywords(self, entry: E) -> str:
        """What a search by words reads."""
        return self.embedded_text(entry)

    def identity(self, entry: E) -> set[str]:
        """If it belongs to no project, a project hides it by overriding one of these."""
        return set()

    def overrides(self, entry: E) -> set[str]:
        """What it hides in its project. By default, an entry with the same identity."""
        return self.identity(entry)

    def left_by_erasure(self, entry: E) -> dict[str, Any]:
        """Fields that take the place of those which erasure empties."""
        return {}


class _Episode(Spec[entries.Episode]):
    kept = ("fingerprint", "follows", "sitting", "position", "passages", "vacated")

    def terms(self, entry: entries.Episode) -> set[Term]:
        found = terms(flag=_flags(change=entry.worked and not entry.transient))
        if entry.fingerprint and (entry.erased or not entry.withdrawn):
            found |= terms(flag="turn", fingerprint=entry.fingerprint)
        if entry.unrefined and entry.live:
            found |= terms(flag="unrefined")
        if entry.sitting:
            found |= terms(turn=turn_at(entry.sitting, entry.position))
        if entry.role == "user" and entry.position < _OPENING_TURNS:
            found |= terms(flag="opening")
        if action := entry.action:
            found |= terms(flag="file action") | _place(action.target)
            found |= _place(action.to) if action.to else set()
        if entry.vacated:  # these are hashed already
            place, *folders = entry.vacated
            found |= terms(flag="file action") | {("at", place), *(("under", f) for f in folders)}
        return found

    def embedded_text(self, entry: entries.Episode) -> str:
        return entry.text if entry.searchable and not entry.transient else ""

    def keywords(self, entry: entries.Episode) -> str:
        return f"{entry.subject or ''} {entry.text}"

    def identity(self, entry: entries.Episode) -> set[str]:
        """A message that states one fact is hidden with it."""
        return {*entry.facts} if len(entry.facts) == 1 else set()

    def overrides(self, entry: entries.Episode) -> set[str]:
        return set()

    def left_by_erasure(self, entry: entries.Episode) -> dict[str, Any]:
        """To erase a move or a delete does not put the file back."""
        if entry.action is None or entry.action.verb not in ("move", "delete"):
            return {}
        places = [paths.key(entry.action.target), *paths.folders(entry.action.target)]
        return {"vacated": list(map(hashed, places))}


class _Fact(Spec[entries.Fact]):
    kept = ("slot", "value", "many")

    def terms(self, entry: entries.Fact) -> set[Term]:
        if not entry.text:
            return terms(slot=entry.slot)
        shape = entry.shape
        of_action = None if shape.owner else shape.attribute
        return terms(
            slot=entry.slot,
            flag=_flags(
                profile=(shape.lasting or entry.explicit) and of_action != LESSON,
                failure=of_action == ATTEMPT and entry.state == "current",
                lesson=of_action == LESSON,
                doubted=entry.newer and entry.state == "current",
            ),
            key=subject_and_key(entry.subject, entry.key),
            word=shape.words,
            attribute={shape.attribute, *shape.kinds} - _NOT_ATTRIBUTES,
            about=[name.casefold() for name in (shape.owner, *shape.aliases) if name],
            alias=[name.casefold() for name in shape.aliases],
        )

    def embedded_text(self, entry: entries.Fact) -> str:
        return entry.text

    def keywords(self, entry: entries.Fact) -> str:
        key = None if entry.many or entry.key == NOTE else entry.key
        given = entry.explicit and entry.subject != "user" and entry.shape.owner not in entry.text
        labels = dict.fromkeys([key, entry.shape.attribute, entry.subject if given else None])
        return " ".join([entry.text, *filter(None, labels)])

    def identity(self, entry: entries.Fact) -> set[str]:
        return {entry.id, entry.slot, subject_and_key(entry.subject, (entry.key or "").casefold())}

    def overrides(self, entry: entries.Fact) -> set[str]:
        return {*entry.overrides}


class _Artifact(Spec[entries.Artifact]):
    def terms(self, entry: entries.Artifact) -> set[Term]:
        flags = _flags(present=entry.state in ("current", "expired"), transient=entry.transient)
        return terms(flag=flags) | _place(entry.location)

    def embedded_text(self, entry: entries.Artifact) -> str:
        return "" if entry.transient else entry.description

    def keywords(self, entry: entries.Artifact) -> str:
        return f"{entry.description} {entry.location}"

    def identity(self, entry: entries.Artifact) -> set[str]:
        return {hashed("artifact", paths.key(entry.location))} if entry.text else set()


class _Document(Spec[entries.Document]):
    kept = ("document",)

    def terms(self, entry: entries.Document) -> set[Term]:
        return terms(part_of=entry.document)

    def embedded_text(self, entry: entries.Document) -> str:
        return entry.text

    def keywords(self, entry: entries.Document) -> str:
        return f"{entry.text} {entry.location}"

    def identity(self, entry: entries.Document) -> set[str]:
        return {hashed("document", entry.location)} if entry.text else set()


class _Revision(Spec[R]):
    kept = ("series", "number")

    def terms(self, entry: R) -> set[Term]:
        latest = entry.valid_to is None and not entry.withdrawn
        return terms(part_of=entry.series, flag=_flags(latest=latest), key=self.identity(entry))

    def identity(self, entry: R) -> set[str]:
        return {kind_and_key(entry.kind, entry.key)} if entry.key else set()


class _Plan(_Revision[entries.Plan]):
    def terms(self, entry: entries.Plan) -> set[Term]:
        return super().terms(entry) | terms(flag=_flags(open=entry.open))

    def embedded_text(self, entry: entries.Plan) -> str:
        """Without the statuses, so that to finish a step needs no new embedding."""
        steps = "; ".join(step.text for step in entry.steps or ())
        return f"Plan {entry.key}: {steps}"[: len(entry.text)]


class _Record(_Revision[entries.JsonRecord]):
    def keywords(self, entry: entries.JsonRecord) -> str:
        return entry.text if entry.state == "current" else ""


class _Claim(Spec[entries.Claim]):
    kept = (
        *("slot", "value", "many", "denies", "doubts", "settles", "shared"),
        *("at", "event_id", "episode_ids", "fact_id"),
    )

    def terms(self, entry: entries.Claim) -> set[Term]:
        return terms(
            slot=entry.slot,
            cites=[*entry.episode_ids, *entry.quotes],
            doubts=entry.doubts,
            conversation=entry.conversation,
            project=[None] if entry.shared else [],  # besides the one that it was made in
        )


class _Reversal(Spec[entries.Reversal]):
    def terms(self, entry: entries.Reversal) -> set[Term]:
        return terms(undoes=entry.targets)


_SPECS: dict[entries.EntryKind, Spec[Any]] = {
    "episode": _Episode(),
    "fact": _Fact(),
    "artifact": _Artifact(),
    "document": _Document(),
    "plan": _Plan(),
    "record": _Record(),
    "claim": _Claim(),
    "reversal": _Reversal(),
    "preference": Spec(),
    "summary": Spec(),
}


def subject_and_key(subject: str | None, key: str | None) -> str:
    return hashed((subject or "").casefold(), key)


def kind_and_key(kind: str, key: str) -> str:
    return hashed("revision", kind, key)


def turn_at(sitting: str, position: int) -> str:
    return f"{sitting}:{position}"


def metadata_pair(name: str, value: object) -> str:
    """Values that `where` finds equal give one hash. A few others do too, and are tested later."""
    if isinstance(value, int | float):
        return hashed(name, repr(float(value) + 0.0))
    return hashed(name, value if isinstance(value, str) else None)


def _place(path: str) -> set[Term]:
    return terms(at=paths.key(path), under=paths.folders(path))


def _flags(**holding: object) -> list[Flag]:
    return [flag for flag, holds in holding.items() if holds]  # type: ignore[misc]


def embedded_text(entry: Entry) -> str:
    return _SPECS[entry.kind].embedded_text(entry)


def keywords_of(entry: Entry) -> str:
    return _SPECS[entry.kind].keywords(entry)


def identity_of(entry: Entry) -> set[str]:
    return _SPECS[entry.kind].identity(entry)


def overrides_of(entry: Entry) -> set[str]:
    """While it holds, its project's reads leave out the shared memories with these identities."""
    return _SPECS[entry.kind].overrides(entry) if entry.project else set()


def speaker_of(memory: StoredMemory) -> str | None:
    """The name of who said it, if its message gave one."""
    if isinstance(memory, entries.Fact):
        return memory.shape.speaker or None
    return memory.subject if memory.role else None


def search_terms(memory: StoredMemory) -> set[Term]:
    """The terms that a search can ask for, which a memory's vector carries too."""
    withdrawn = isinstance(memory, Source) and memory.withdrawn
    flags = _flags(
        current=memory.state == "current",
        forgotten=memory.state == "forgotten" or withdrawn,
        outdated=memory.outdated,
    )
    pairs = [
        metadata_pair(name, item)
        for name, value in memory.metadata.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    return terms(
        kind=memory.kind,
        flag=flags,
        metadata=pairs,
        speaker=[speaker.casefold()] if (speaker := speaker_of(memory)) else [],
        project=memory.project,
        agent=filter(None, (memory.agent, *memory.also_by)),
        conversation=[memory.conversation, *memory.also_in],
    )


def terms_of(entry: Entry) -> set[Term]:
    """Its spec's terms, and those that every source and every memory has."""
    found = _SPECS[entry.kind].terms(entry) | terms(kind=entry.kind, project=entry.project)
    if isinstance(entry, Source) and entry.marks:
        found |= terms(marked_by=entry.marks)
    if isinstance(entry, StoredMemory):
        flags = _flags(
            pinned=entry.pinned and entry.state == "current",
            hidden=entry.text and entry.state == "forgotten",
            hot=_is_hot(entry),
            exempt=entry.pinned or not entry.text or entry.expiries,
        )
        found |= search_terms(entry) | terms(
            flag=flags,
            overrides=overrides_of(entry),
            marked_by=[ruling.by for ruling in entry.rulings],
            ttl=[round(entry.ttl * 1000)] if entry.ttl else [],
            about=[entry.subject.casefold()] if entry.subject else [],
        )
    return found


def _is_hot(memory: StoredMemory) -> bool:
    return bool(memory.text) and not memory.cold and memory.kind not in ("document", "record")


def numbers_of(entry: Entry) -> dict[str, int]:
    """Only what can go cold has `used`, and only what will expire has `due`.

    So a range of either holds just what the janitor must deal with, however large the store is.
    """
    numbers = {"order": entry.order}
    if isinstance(entry, entries.Claim):
        numbers["start"] = microseconds(entry.at)
    if not isinstance(entry, StoredMemory):
        return numbers
    ends = [microseconds(end) for end in (entry.valid_to, entry.ends_at) if end is not None]
    numbers |= {"start": microseconds(entry.valid_from), "end": min(ends, default=FOREVER)}
    if _is_hot(entry) and not (entry.pinned and entry.state == "current"):
        numbers["used"] = microseconds(entry.used_at)
    if entry.due_at:
        numbers["due"] = microseconds(entry.due_at)
    if entry.kind == "artifact":
        numbers["changed"] = microseconds(entry.stated_at)
    return numbers


def blank(entry: E) -> E:
    """What erasure leaves of an entry. A field that no list here names is private, and goes."""
    spec, model = _SPECS[entry.kind], type(entry)
    fields: dict[str, Any] = {n: "" for n, f in model.model_fields.items() if f.is_required()}
    fields |= {n: value for n, value in vars(entry).items() if n in _ALWAYS_KEPT or n in spec.kept}
    fields |= {"state": "forgotten", "erased": True, **spec.left_by_erasure(entry)}
    return model.model_validate(fields)  # type: ignore[return-value]
