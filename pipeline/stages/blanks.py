"""What is left of an entry once it is erased: ids, times, labels and salted hashes."""

from typing import Any, TypeVar

from memstream.pipeline.stages import paths
from memstream.pipeline.stages.selection import place_tags
from memstream.schemas.entries import Artifact, Document, Entry, Episode, Shape, Source

E = TypeVar("E", bound=Entry)

_EMPTY: dict[str, Any] = {
    "text": "",
    "description": "",
    "subject": None,
    "key": None,
    "note": None,
    "action": None,
    "former_names": [],
    "metadata": {},
    "shape": Shape(),
    "unrefined": False,
    "state": "forgotten",
}


def blank(entry: E) -> E:
    update = {name: empty for name, empty in _EMPTY.items() if name in vars(entry)}
    if isinstance(entry, Source):
        update["erased"] = True
    if isinstance(entry, Artifact | Document):
        update["location"] = ""
    if isinstance(entry, Episode) and entry.action and entry.action.verb in ("move", "delete"):
        # Sorted, so that the place itself ("at:") comes before the folders above it.
        update["vacated"] = sorted(place_tags(paths.key(entry.action.target)))
    blanked: E = entry.model_copy(update=update)  # type: ignore[assignment]
    return blanked
