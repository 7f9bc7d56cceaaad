// Run by tests/clients/test_typescript.py, which starts a server and a stand-in for the model.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openai } from "@ai-sdk/openai";
import { generateText, streamText, wrapLanguageModel } from "ai";
import { connect } from "memstream";
import { memoryMiddleware } from "memstream/ai";

const client = connect({ url: process.env.MEMSTREAM_URL });
const fresh = () => client.scope("kim", { tenant: crypto.randomUUID(), conversation: "chat" });
const down = () => connect({ url: process.env.CLOSED_URL, timeoutMs: 50 }).scope("kim");

async function texts(memories) {
  const found = [];
  for await (const memory of memories) found.push(memory.text);
  return found;
}

test("a fact changes, and the change is undone", async () => {
  const kim = fresh();
  await kim.add("I live in Lisbon.");
  const change = await kim.wait(await kim.add({ role: "user", content: "I moved to Berlin." }));
  const [home] = await kim.recall("where do I live?");
  assert.match(home.text, /Berlin/);
  assert.equal((await kim.history(home.id)).memories.length, 2);

  await kim.undo(change.id);
  assert.deepEqual(await texts(kim.memories({ kinds: ["fact"] })), ["I live in Lisbon."]);
  await kim.erase({ everything: true });
  assert.equal((await kim.context()).text, "");
});

test("plans, records, files, documents and people", async () => {
  const kim = fresh();
  await kim.plan("trip", ["Book", { text: "Pack", status: "done" }]);
  await kim.act("create", "/a.txt");
  await kim.addDocument("Trains leave hourly.", "guide.md");
  await kim.remember("My sister Priya keeps bees.", { pin: true });
  await kim.put("count", { n: 1 }, { if_version: 0 });

  await assert.rejects(kim.put("count", 2, { if_version: 0 }), { kind: "Conflict" });
  assert.deepEqual((await kim.fetch("count")).value, { n: 1 });
  assert.equal((await kim.entity("my sister")).name, "Priya");
  assert.match((await kim.context()).text, /trip: 1 of 2 done.*bees.*a\.txt/s);
  const preview = await kim.rollback({ conversation: "chat", dry_run: true });
  assert.ok(preview.operation.changes.length >= 5);
  await kim.forget((await kim.entity("Priya")).memories[0].id);
  assert.deepEqual(await kim.entities(), []);
});

test("a listing goes through its pages", async () => {
  const kim = fresh();
  for (let n = 0; n < 105; n++) await kim.put(`key ${n}`, n);
  assert.equal((await texts(kim.records())).length, 105);
});

test("no option reaches another user, and errors have their kinds", async () => {
  const tenant = crypto.randomUUID();
  await client.scope("lee", { tenant }).remember("I keep wombats.");
  const kim = client.scope("kim", { tenant });

  assert.deepEqual(await kim.recall("wombats", { user: "lee" }), []);
  assert.deepEqual((await client.call("users", { tenant })).items, ["lee"]);
  await assert.rejects(kim.get("nothing"), { kind: "NotFound" });
  await assert.rejects(kim.remember(" "), { kind: "InvalidInput", message: /text/ });
  await assert.rejects(down().recall("x"), { kind: "Unavailable" });
});

for (const [name, call] of Object.entries({ generateText, streamText })) {
  test(`${name} gets the block, and is recorded`, async () => {
    const kim = fresh();
    await kim.remember("I'm allergic to peanuts.");
    const model = wrapLanguageModel({ model: openai.chat("m"), middleware: memoryMiddleware(kim) });

    assert.equal(await (await call({ model, prompt: "Say: Hello there." })).text, "Hello there.");
    const turns = await texts(kim.memories({ kinds: ["episode"] }));
    assert.deepEqual(turns, ["Say: Hello there.", "Hello there."]);
    assert.match(
      await (await call({ model, system: "Be brief.", prompt: "Hi" })).text,
      /brief.*peanuts/,
    );
  });
}

test("the model is called while memory is down", async () => {
  const errors = [];
  const middleware = memoryMiddleware(down(), { onError: (error) => errors.push(error.kind) });
  const model = wrapLanguageModel({ model: openai.chat("m"), middleware });

  assert.equal((await generateText({ model, prompt: "Say: Hello." })).text, "Hello.");
  assert.deepEqual(errors, ["Unavailable", "Unavailable"]);
});
