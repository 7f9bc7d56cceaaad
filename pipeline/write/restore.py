"""For `decide`: pass on an export's records, so that a scope keeps its ids and its history."""

import orjson

from memstream.pipeline.write.draft import Draft
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import RestoreEvent
from memstream.schemas.oplog import ArchiveRecord, OffsetRecord, Record, decode_record


def restore(draft: Draft, event: RestoreEvent, model: str) -> list[Record]:
    """The records that the scope lacks. Those it has are skipped, so no erased text returns."""
    previous = draft.operation(event.follows) if event.follows else None
    if event.follows and previous is None:
        return []
    records: list[Record] = []
    reached = previous.seq if previous else 0
    for fields in event.records:
        record = decode_record(orjson.dumps(fields))
        if isinstance(record, OffsetRecord | ArchiveRecord) or record.scope != draft.scope:
            raise InvalidInput("a restored record belongs to another scope")
        if record.seq >= draft.seq and (record.type != "vector" or record.model == model):
            records.append(record)
        elif record.type == "operation" and draft.operation(record.operation.id):
            reached = record.seq
    # Otherwise the scope has a history of its own, and the importer reports that.
    return records if reached == draft.seq - 1 else []
