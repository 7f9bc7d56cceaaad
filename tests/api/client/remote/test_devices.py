import asyncio
import time
from contextlib import ExitStack

import pytest

import memstream
from memstream.schemas.settings import load_settings
from memstream.server.keys import Keys
from support.scopes import facts, files_holding, texts
from support.services import eventually

CHANGES = {
    "message": ("I live in Lisbon.", lambda s, _, v: s.add(f"I moved to {v}."), "Rome", "Oslo"),
    "loose message": (
        "My flight is the 7am from JFK.",
        lambda s, _, v: s.add(f"My flight got moved to the {v}."),
        "9am",
        "11am",
    ),
    "remember": (
        "I live in Lisbon.",
        lambda s, _, v: s.remember(f"Desk {v}", key="desk"),
        "4",
        "7",
    ),
    "update": (
        "I live in Lisbon.",
        lambda s, fact, v: s.update(fact.id, f"I live in {v}."),
        "Rome",
        "Oslo",
    ),
}


def test_two_offline_devices_end_with_the_later_statement_whichever_is_back_first(
    start_server, tmp_path
):
    server = start_server({"url": tmp_path / "store"})
    cases = [(name, first) for name in CHANGES for first in ("early", "late")]

    def device(name, first):
        return memstream.connect(server.url, config={"outbox": tmp_path / f"{name} after {first}"})

    with memstream.connect(server.url) as desk:
        for case in cases:
            desk.scope(str(case)).add(CHANGES[case[0]][0])
        known = {case: facts(desk.scope(str(case)))[0] for case in cases}
        server.stop()
        for which, name in enumerate(("early", "late")):
            for case in cases:
                _, change, *values = CHANGES[case[0]]
                with device(name, case[1]) as client:
                    assert change(client.scope(str(case)), known[case], values[which]).token == ""
        back_at = time.time()
        server.start()

        for first in ("early", "late"):
            with ExitStack() as stack:
                devices = []
                for name in sorted(("early", "late"), key=lambda name: name != first):
                    devices.append(stack.enter_context(device(name, first)))
                    devices[-1].scope("anyone").log()
                for name, (_, _, earlier, later) in CHANGES.items():
                    for scope in (client.scope(str((name, first))) for client in devices):
                        (current,) = (
                            f for f in facts(scope) if earlier in f.text or later in f.text
                        )
                        assert later in current.text, (name, first)
                        assert earlier in scope.history(current.id)[-2].text
                        assert current.valid_from.timestamp() < back_at


def test_an_outbox_drains_unasked_and_another_device_sees_it_through_watch(start_server, tmp_path):
    server = start_server({"url": tmp_path / "store"})
    with (
        memstream.connect(server.url) as desk,
        memstream.connect(server.url, config={"outbox": tmp_path / "out"}) as phone,
    ):
        watch = desk.scope("kim").watch()
        server.stop()
        receipts = [phone.scope("kim").add(f"Quokka number {n}") for n in range(3)]
        for offline in (
            lambda: desk.scope("kim").add("Lost?"),
            phone.scope("kim").log,
            receipts[0].wait,
        ):
            with pytest.raises(memstream.Unavailable, match="cannot reach"):
                offline()
        server.start()

        assert [next(watch).event_id for _ in receipts] == [receipt.id for receipt in receipts]
        assert receipts[0].wait().reason == "added 1 episode"
        assert files_holding(tmp_path / "out", "Quokka") == []
        assert phone.scope("kim").add("Online again").token


def test_an_outbox_outlasts_a_revoked_key_and_never_goes_to_another_tenant(start_server, tmp_path):
    keys = Keys(load_settings({"url": tmp_path}))
    (old, old_key), (_, other_key) = keys.create("acme"), keys.create("other")
    server = start_server({"url": tmp_path})

    def device(key):
        return memstream.connect(server.url, key=key, config={"outbox": tmp_path / "out"})

    server.stop()
    with device(old_key) as client:
        client.scope("kim").add("Kept")
    keys.revoke(old.id)
    server.start()
    with device(old_key) as client, pytest.raises(memstream.Denied):
        client.scope("kim").add("Refused")
    with device(other_key) as client:
        assert client.scope("kim").log() == []
    with device(keys.create("acme", user="lee")[1]) as client:
        assert client.scope("lee").add("Goes past the one that this key may not send").changes
    with device(keys.create("acme")[1]) as client:
        assert eventually(lambda: texts(client.scope("kim"), "episode")) == ["Kept"]


def test_the_async_client_serves_many_tasks_and_a_timeout_loses_no_operation(server, tenant):
    async def main():
        async with memstream.connect_async(server.url) as client:
            scopes = [client.scope(n, tenant=tenant) for n in range(16)]
            await asyncio.gather(*(s.add(f"I am user {n}") for n, s in enumerate(scopes)))
            listed = [[m.text for m in await s.memories(kinds="episode")] for s in scopes]
            assert listed == [[f"I am user {n}"] for n in range(16)]

            watch = scopes[0].watch()
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(watch), 0.2)
            receipt = await scopes[0].add("Again")
            assert await anext(watch) == await receipt.wait()

    asyncio.run(main())
