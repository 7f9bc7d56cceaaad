import csv

import pytest

import memstream


def exported(client, tenant, format):
    return "\n".join(client.export(user="kim", tenant=tenant, format=format))


def test_a_person_can_read_all_that_is_held_and_nothing_else(client, tenant, kim):
    for said in ("I live in Lisbon.", "I moved to Berlin.", "My sister Priya keeps bees."):
        kim.add(said)
    kim.put("cursor", {"page": 4})
    kim.forget(kim.remember("I owe Tom money.").changes[0].memory_id)
    kim.erase(kim.remember("My locker code is Quokka.").changes[0].memory_id)
    client.scope("lee", tenant=tenant).remember("I keep wombats.")

    page = exported(client, tenant, "markdown")
    sections = {part.partition("\n")[0]: part for part in page.split("\n## ")}
    assert "Berlin" in sections["What is believed now"]
    assert "Lisbon" not in sections["What is believed now"]
    assert "Lisbon" in sections["What is no longer believed"]
    assert "**Priya**: sister of user" in page
    assert 'cursor: {"page": 4}' in sections["Records"]
    assert "Tom" in sections["Forgotten: hidden from agents, but not erased"]
    for text in (page, exported(client, tenant, "csv")):
        assert "Berlin" in text
        assert "Quokka" not in text
        assert "wombats" not in text


def test_text_stays_text_in_a_spreadsheet_and_a_viewer(directory_client, tenant):
    kim = directory_client.scope("kim", tenant=tenant, conversation="@chat")
    kim.configure(implicit=False)
    hostile = ['=HYPERLINK("x")', "+1,2", "-3", "Hi\n# Head\n![a](http://x.test/a) <b>é</b>"]
    kim.add(hostile)

    table = exported(directory_client, tenant, "csv").removeprefix("\ufeff")
    rows = list(csv.DictReader(table.splitlines(keepends=True)))
    assert [row["text"] for row in rows] == [*(f"'{text}" for text in hostile[:3]), hostile[3]]
    assert {row["conversation"] for row in rows} == {"'@chat"}
    page = exported(directory_client, tenant, "markdown")
    assert r"Hi \# Head \!\[a\](http\://x.test/a) \<b\>é\</b\>" in page


def test_a_readable_export_needs_one_user(directory_client):
    with pytest.raises(memstream.InvalidInput, match="of one user"):
        directory_client.export(format="csv")
