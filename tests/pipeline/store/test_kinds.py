from datetime import UTC, datetime
from typing import get_args

import pytest
from pydantic import create_model

from memstream.pipeline.store.kinds import blank, terms_of
from memstream.pipeline.store.selection import hashed, select
from memstream.schemas.entries import AnyMemory, Claim, Episode, FileAction

THEN = datetime(2026, 1, 1, tzinfo=UTC)
GIVEN = {"id": "1", "valid_from": THEN, "at": THEN, "text": "walrus", "location": "/walrus"}
GIVEN |= dict.fromkeys(("slot", "value", "event_id", "document", "series"), "a hash")


@pytest.mark.parametrize("model", [*get_args(AnyMemory), Claim])
def test_erasure_empties_a_field_that_nobody_has_told_it_of(model):
    later = create_model("Later", __base__=model, needed=(str, ...), optional=(list[str], []))
    entry = later(**GIVEN, needed="walrus", optional=["walrus"], metadata={"walrus": 1})

    assert "walrus" not in blank(entry).model_dump_json()
    assert (blank(entry).id, blank(entry).kind) == ("1", entry.kind)


def test_an_erased_move_is_found_at_its_place_as_either_release_stored_it():
    moved = Episode(**GIVEN, action=FileAction(verb="move", target="/a/b", to="/c"))
    as_first_stored = Episode(**GIVEN, vacated=[f"at:{hashed('/a/b')}", f"under:{hashed('/a')}"])

    for erased in (blank(moved), as_first_stored):
        assert select(at="/a/b", under="/a").admits(terms_of(erased))
        assert not select(at=["/a", "/c"]).admits(terms_of(erased))
