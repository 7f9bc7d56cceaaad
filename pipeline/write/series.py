"""Work out which version of a document, plan or record is current: the newest that stands."""

from datetime import datetime
from itertools import groupby

from memstream.pipeline.store.selection import select
from memstream.pipeline.write.draft import Draft
from memstream.schemas.entries import InSeries


def members(draft: Draft, series: str) -> list[InSeries]:
    """The entries of every version, oldest first. A document's version has one for each passage."""
    found = draft.select(select("document", "plan", "record", part_of=series))
    own = (entry for entry in found if isinstance(entry, InSeries))
    return sorted(own, key=lambda entry: (entry.valid_from, entry.order))


def derive(draft: Draft, series: str) -> None:
    """Set the state of each entry from the versions that stand."""
    replaced_at = None
    for _, group in groupby(reversed(members(draft, series)), lambda entry: entry.sources):
        version = list(group)
        for entry in reversed(version):
            draft.put(ended(entry, replaced_at))
        if not version[0].withdrawn:
            replaced_at = version[0].valid_from


def ended(entry: InSeries, replaced_at: datetime | None) -> InSeries:
    """The entry as it stands if a later version began then, or if none has."""
    state = "superseded" if entry.live and replaced_at else entry.standing
    return entry.model_copy(update={"state": state, "valid_to": replaced_at})
