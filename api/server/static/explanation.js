// Why a memory is believed: its timeline, the messages behind it, and its operations.

import { ask, button, command } from "./actions.js";
import { here } from "./address.js";
import { h } from "./dom.js";
import { operationRow, rollBackButton } from "./operations.js";
import { answer, chip, counted, KINDS, marks, when, whose, words } from "./parts.js";
import { need } from "./requests.js";

const TAKES = {
  fact: "The messages that state it go with it.",
  episode: "Facts that rest on it alone go with it.",
  artifact: "The actions that named it go with it.",
  document: "Every version of its document goes with it.",
  plan: "Every version of the plan goes with it.",
  record: "Every version of the record goes with it.",
};
const PERIODS = 50;

// It undoes each operation that hid the memory, so what was forgotten with it comes back too.
export function restoreButton(scope, memory, hiddenBy) {
  async function restore() {
    for (const operation_id of hiddenBy)
      await command("v1/undo", scope, { operation_id }, "Restored.");
  }
  return (
    scope.writable && hiddenBy.length > 0 && button("", ["hide", memory.id], "Restore", restore)
  );
}

function actions(scope, memory, hiddenBy) {
  const named = { memory_id: memory.id };
  const [pin, pinned] = memory.pinned ? ["Unpin", "Unpinned."] : ["Pin", "Pinned."];
  async function erase() {
    const body = [
      h("blockquote", words(memory.text.slice(0, 300))),
      h("p", "It is a memory of ", whose(scope), "."),
      h("p", `${TAKES[memory.kind]} No undo, rollback or rebuild brings it back.`),
    ];
    if (
      await ask({ title: `Erase this ${KINDS[memory.kind]}?`, body, action: "Erase", danger: true })
    ) {
      await command("v1/erase", scope, named, "Erased.");
    }
  }
  const forget = () => command("v1/forget", scope, named, "Forgotten.");
  // Each is in a place of its own, so that the focus never passes from one to another.
  return h(
    ".actions",
    { tabindex: -1 },
    h(
      "span",
      memory.state === "current" &&
        button("", ["pin", memory.id], pin, () =>
          command(`v1/${pin.toLowerCase()}`, scope, named, pinned),
        ),
    ),
    h(
      "span",
      memory.state === "forgotten"
        ? restoreButton(scope, memory, hiddenBy)
        : button("", ["hide", memory.id], "Forget", forget),
    ),
    h("span", button(".warn", ["erase", memory.id], "Erase…", erase)),
  );
}

function details(scope, memory) {
  const writer = (field, word) =>
    memory[field] && [
      h("bdi", memory[field]),
      rollBackButton(scope, "Roll back…", { [field]: memory[field] }, [
        `all that was written ${word} `,
        h("bdi", memory[field]),
      ]),
    ];
  const fields = {
    About:
      memory.kind === "fact" && words([memory.subject, memory.key].filter(Boolean).join(" · ")),
    Location: memory.location && words(memory.location),
    Value: memory.kind === "record" && h("pre", JSON.stringify(memory.value, null, 2)),
    Agent: writer("agent", "by"),
    Conversation: writer("conversation", "in"),
    Metadata: Object.keys(memory.metadata).length > 0 && h("code", JSON.stringify(memory.metadata)),
    Importance: `${memory.importance.toFixed(2)}, from ${counted(memory.sources.length, "source")}`,
    Id: h("code", memory.id),
  };
  return h(
    "dl",
    Object.entries(fields).map(
      ([name, value]) => value && [h("dt", name), h("dd", { key: name }, value)],
    ),
  );
}

export function quotation(message) {
  return h(
    "a.quotation",
    { href: here({ memory: message.id, entity: null }) },
    h("p.clamped", words(message.text)),
    h(
      ".about",
      h("strong", h("bdi", message.subject ?? message.role ?? "action")),
      when(message.valid_from),
      message.conversation && h("span", "in ", h("bdi", message.conversation)),
      message.state !== "current" && chip(message.state),
    ),
  );
}

function period(value, messages) {
  const [from, to] = [value.valid_from, value.valid_to].map(
    (time) => time && when(time, { exactly: true }),
  );
  const bare = value.kind === "fact" && !messages.length;
  return h(
    `li.is-${value.state}`,
    h(".about", chip(value.state), h("span", from, " → ", to ?? "now")),
    h("a.stated", { href: here({ memory: value.id }) }, words(value.text)),
    value.reason && h("p.quiet", "Ended by “", words(value.reason), "”"),
    messages.map(quotation),
    bare &&
      h("p.quiet", "No message stands behind it: it was stated directly, or they are erased."),
  );
}

// A file has a version for each edit. Those in one place make one period.
function places(versions) {
  const found = [];
  for (const version of versions) {
    const last = found.at(-1)?.location === version.location ? found.pop() : version;
    found.push({ ...version, valid_from: last.valid_from });
  }
  return found;
}

function explanation(scope, { memory, hidden_by: hiddenBy, timeline, evidence, operations }) {
  const values = memory.kind === "artifact" ? places(timeline) : timeline;
  const periods = ["episode", "document"].includes(memory.kind)
    ? []
    : values.toReversed().slice(0, PERIODS);
  const behind = (value) => (value.kind === "fact" ? evidence[value.id] : []);
  const acts = memory.kind === "artifact" ? evidence[memory.id] : [];
  return [
    h(
      ".part",
      h(".about", h("h2", KINDS[memory.kind]), marks(memory)),
      h("p.headline", words(memory.text)),
      scope.writable && actions(scope, memory, hiddenBy),
      details(scope, memory),
    ),
    periods.length > 0 &&
      h(
        ".part",
        { key: "timeline" },
        h("h2", "Timeline"),
        h(
          "ol.timeline",
          periods.map((value) => period(value, behind(value))),
        ),
      ),
    acts.length > 0 &&
      h(".part", { key: "acts" }, h("h2", "Actions behind it"), acts.map(quotation)),
    h(
      ".part.flush",
      { key: "log" },
      h("h2", "Operations"),
      operations.map((operation) => operationRow(operation, scope)),
    ),
  ];
}

export function memoryDetail(scope, memory_id) {
  const found = need("detail", "explain", { tenant: scope.tenant, user: scope.user, memory_id });
  return answer(
    found,
    (data) => explanation(scope, data),
    "This user has no memory with that id. It may have been erased.",
  );
}
