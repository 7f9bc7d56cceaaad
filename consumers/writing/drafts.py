"""For the writer: keep the drafts of busy scopes between batches, so that they need few look-ups.

It is only a cache. A draft is handed out again only if the oplog ends where this writer left it,
and the index agrees on the scope's last operation. Otherwise the scope is read afresh.
"""

from collections.abc import Mapping

from memstream.pipeline.write.conversation import keeps_implicit
from memstream.pipeline.write.draft import Draft
from memstream.schemas.scope import ScopeKey

_MOST_SCOPES = 32
_MOST_ENTRIES = 600  # in one draft
_MOST_UNTAGGED = 4096


class Drafts:
    def __init__(self) -> None:
        self._kept: dict[ScopeKey, Draft] = {}  # the least recently used first
        self._position = -1
        # A guess, to save work: the scopes that had implicit facts off when they last wrote.
        self.untagged: set[ScopeKey] = set()

    def take(self, scope: ScopeKey, position: int, last_seq: int) -> Draft | None:
        """The draft leaves the cache, so one whose batch fails is never used again."""
        if position != self._position:
            self._kept.clear()
        draft = self._kept.pop(scope, None)
        return draft if draft and draft.seq == last_seq + 1 else None

    def note_preference(self, draft: Draft) -> None:
        if len(self.untagged) > _MOST_UNTAGGED:
            self.untagged = set()
        (self.untagged.discard if keeps_implicit(draft) else self.untagged.add)(draft.scope)

    def keep(self, drafts: Mapping[ScopeKey, Draft], start: int, end: int) -> None:
        """Hear that their changes took the oplog from `start` to `end`, and are in the index."""
        if start != self._position:
            self._kept.clear()
        self._position = end
        for scope, draft in drafts.items():
            if draft.size <= _MOST_ENTRIES:
                draft.carry_on()
                self._kept[scope] = draft
        for scope in list(self._kept)[:-_MOST_SCOPES]:
            del self._kept[scope]

    def clear(self) -> None:
        self._kept.clear()
