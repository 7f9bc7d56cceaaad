// What each tab of a user's page lists.

import { ask, button, command } from "./actions.js";
import { here, place } from "./address.js";
import { h } from "./dom.js";
import { restoreButton } from "./explanation.js";
import { operationRow } from "./operations.js";
import { answer, chip, empty, extent, KINDS, marks, rowsOf, when, whose, words } from "./parts.js";
import { need } from "./requests.js";
import { chosenTime } from "./slider.js";

const SEARCHED = 20;
const SIGNALS = 4;

// While more rows or another search load, the rows that are there stay.
function list(path, { tenant, user, project }, fields, row, nothing) {
  const about = { tenant, user, project, tab: place().tab };
  const page = need("list", path, { tenant, user, project, ...extent(), ...fields }, { about });
  return answer(page, (found) => rowsOf(found, row, nothing));
}

const opening = ({ id }) => ({
  href: here({ memory: id, entity: null, operation: null }),
  "data-focus": id,
});

// Why a search ranked it: its score, and the signals that gave the most of that.
function ranking({ score, signals }) {
  const largest = Object.entries(signals ?? {})
    .toSorted((a, b) => b[1] - a[1])
    .slice(0, SIGNALS);
  const parts = largest.map(([name, part]) =>
    h("span.signal", { size: part / score }, `${name} ${part.toFixed(2)}`),
  );
  return score != null && h(".about.ranking", h("strong", `score ${score.toFixed(2)}`), parts);
}

function memoryRow(memory) {
  const label =
    memory.kind === "episode"
      ? (memory.subject ?? memory.role ?? "action")
      : (memory.key ?? KINDS[memory.kind]);
  const subject = memory.kind === "fact" && memory.subject !== "user" && memory.subject;
  const steps = memory.steps?.map(({ status, text }) => h("li", chip(status), words(text)));
  return h(
    `a.row.memory${place().memory === memory.id ? ".chosen" : ""}`,
    { key: memory.id, ...opening(memory) },
    steps ? h("ul.changes", steps) : h("p.clamped", words(memory.text)),
    h(
      ".about",
      subject && h("bdi", subject),
      h("strong", h("bdi", label)),
      when(memory.valid_from),
      marks(memory),
    ),
    ranking(memory),
  );
}

export const memoriesTab = (kind, noun, only) => (scope) => {
  const { query = "", conversation } = place();
  const searching = Boolean(query.trim()) && !only;
  const fields = {
    kinds: [kind],
    only,
    conversation,
    ...chosenTime(),
    ...(searching && { query, limit: SEARCHED }),
  };
  return list(
    "memories",
    scope,
    fields,
    memoryRow,
    empty(searching ? "Nothing matches" : `No ${noun}`),
  );
};

export function logTab(scope) {
  const row = (operation) => operationRow(operation, scope);
  return list("log", scope, { conversation: place().conversation }, row, empty("No operations"));
}

export function forgottenTab(scope) {
  const row = ({ memory, hidden_by: hiddenBy }) =>
    h(
      "article.row",
      { key: memory.id },
      h("a.stated", opening(memory), h("p.clamped", words(memory.text))),
      h(
        ".about",
        h("strong", KINDS[memory.kind]),
        when(memory.valid_from),
        h(".row-actions", restoreButton(scope, memory, hiddenBy)),
      ),
    );
  return list(
    "forgotten",
    scope,
    {},
    row,
    empty("Nothing is forgotten", "What is forgotten stays here until it is restored or erased."),
  );
}

export function doubtsTab(scope) {
  function row({ older, newer }) {
    const choice = (truth, label) =>
      scope.writable &&
      button("", ["settle", older.id], label, () =>
        command("settle", scope, { memory_id: older.id, newer: newer.id, true: truth }, "Settled."),
      );
    const value = (fact, truth) =>
      h(
        ".choice",
        h("a.stated", opening(fact), words(fact.text), h(".about", truth, when(fact.valid_from))),
        choice(truth, `The ${truth} is true`),
      );
    return h(
      "article.row.doubt",
      { key: older.id },
      value(older, "older"),
      value(newer, "newer"),
      h(".choice", h("span"), choice("both", "Both are true")),
    );
  }
  const none = empty(
    "No doubtful changes",
    "When a new fact may have replaced an old one, both are kept and shown here.",
  );
  return list("doubts", scope, {}, row, none);
}

export function conversationsTab(scope) {
  async function erase(conversation) {
    const body = h(
      "p",
      [
        "All that was said and done in ",
        h("bdi", conversation),
        " is removed for good from the memory of ",
      ],
      [whose(scope), ", with the facts that rest on it alone."],
    );
    if (await ask({ title: "Erase this conversation?", body, action: "Erase", danger: true })) {
      await command("v1/erase", scope, { conversation, project: scope.project }, "Erased.");
    }
  }
  function row({ name, latest }) {
    const forget = () =>
      command("v1/forget", scope, { conversation: name, project: scope.project }, "Forgotten.");
    const hidden = latest.state === "forgotten";
    const actions = [
      h("span", !hidden && button(".plain", ["forget", name], "Forget", forget)),
      h(
        "span",
        button(".plain.warn", ["erase", name], "Erase…", () => erase(name)),
      ),
    ];
    return h(
      "article.row.conversation",
      { key: name, tabindex: -1 },
      h(
        "a.stated",
        { href: here({ tab: "episode", conversation: name, rows: null }) },
        h("bdi", name),
      ),
      h("p.clamped.quiet", words(latest.text)),
      h(
        ".about",
        when(latest.valid_from),
        hidden && chip("forgotten"),
        scope.writable && h(".row-actions", actions),
      ),
    );
  }
  return list("labels", scope, { label: "conversation" }, row, empty("No conversations"));
}

export function blockTab({ tenant, user, project }) {
  const about = { tenant, user, project };
  return answer(
    need("list", "block", { ...about, query: place().query }, { about }),
    ({ text, tokens }) =>
      text
        ? h(
            ".part",
            h("p.quiet", `What an agent gets, in about ${tokens} tokens.`),
            h("pre.block", text),
          )
        : empty("The block is empty"),
  );
}
