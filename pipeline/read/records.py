"""For the read handlers: find a view's records, by their key or by what their values hold."""

from collections.abc import Iterator

from memstream.pipeline.read.view import View
from memstream.pipeline.read.where import Where, dotted
from memstream.pipeline.store.kinds import kind_and_key
from memstream.schemas.entries import JsonRecord, fetched
from memstream.schemas.memories import Memory


def fetch(view: View, key: str) -> Memory | None:
    found = view.store.find(view.selection().where(key=kind_and_key("record", key)))
    record = fetched((r for r in found if isinstance(r, JsonRecord)), view.store.project)
    return view.show(record) if record else None


def matching(
    view: View, prefix: str, where: Where, place: int | None
) -> Iterator[tuple[int, Memory]]:
    """As `View.listing`. No index holds keys or values in the clear, so each record is tested."""
    for order, record in view.listing(None, None, place):
        fields = record.value if isinstance(record.value, dict) else {}
        if (record.key or "").startswith(prefix) and where.admits(
            {**fields, **dict(dotted(fields))}
        ):
            yield order, record
