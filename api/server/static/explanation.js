// Why a memory is believed: its timeline, the messages behind it, and its operations.

import { session } from "./api.js";
import { ask, chip, counted, h, when, whose, words } from "./dom.js";
import { carryOut, KINDS, operationRow, rollBack } from "./operations.js";

const TAKES = {
  fact: "The messages that state it go with it.",
  episode: "Facts that rest on it alone go with it.",
  artifact: "The actions that named it go with it.",
  document: "Every version of its document goes with it.",
  plan: "Every version of the plan goes with it.",
  record: "Every version of the record goes with it.",
};

export function marks({ state, outdated, newer, pinned, tier }) {
  return [
    state !== "current" && chip(state),
    outdated && chip("outdated"),
    newer && chip("doubtful"),
    pinned && chip("pinned"),
    tier === "cold" && chip("cold"),
  ];
}

function actions(user, memory) {
  const named = { tenant: session.chosen, user, memory_id: memory.id };
  const [pin, pinned] = memory.pinned ? ["Unpin", "Unpinned."] : ["Pin", "Pinned."];
  async function erase() {
    const body = [
      h("blockquote", words(memory.text.slice(0, 300))),
      h("p", "It is a memory of ", whose(named), "."),
      h("p", `${TAKES[memory.kind]} No undo, rollback or rebuild brings it back.`),
    ];
    if (
      await ask({ title: `Erase this ${KINDS[memory.kind]}?`, body, action: "Erase", danger: true })
    ) {
      await carryOut("erase", named, "Erased.");
    }
  }
  return h(
    ".actions",
    memory.state === "current" &&
      h("button", { onclick: () => carryOut(pin.toLowerCase(), named, pinned) }, pin),
    memory.state !== "forgotten" &&
      h("button", { onclick: () => carryOut("forget", named, "Forgotten.") }, "Forget"),
    h("button.warn", { onclick: erase }, "Erase…"),
  );
}

function details(user, memory) {
  const withRollback = (field) => {
    const value = memory[field];
    const undo = () =>
      rollBack(user, { [field]: value }, [
        `all that was written ${field === "agent" ? "by" : "in"} `,
        h("bdi", value),
      ]);
    return (
      value && [
        h("bdi", value),
        !session.read_only && h("button.plain", { onclick: undo }, "Roll back…"),
      ]
    );
  };
  const fields = {
    About:
      memory.kind === "fact" && words([memory.subject, memory.key].filter(Boolean).join(" · ")),
    Location: memory.location && words(memory.location),
    Agent: withRollback("agent"),
    Conversation: withRollback("conversation"),
    Metadata: Object.keys(memory.metadata).length > 0 && h("code", JSON.stringify(memory.metadata)),
    Importance: `${memory.importance.toFixed(2)}, from ${counted(memory.sources.length, "source")}`,
    Id: h("code", memory.id),
  };
  return h(
    "dl",
    Object.entries(fields).map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );
}

function quotation(message, here) {
  return h(
    "a.quotation",
    { href: here({ memory: message.id }) },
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

function period(value, messages, here) {
  const stated =
    value.kind === "fact" &&
    !messages.length &&
    h("p.quiet", "No message stands behind it: it was stated directly, or they are erased.");
  return h(
    `li.is-${value.state}`,
    h(
      ".about",
      chip(value.state),
      value.kind === "fact"
        ? h("span", when(value.valid_from), " → ", value.valid_to ? when(value.valid_to) : "now")
        : h("span", `version ${value.version}`),
    ),
    h("a.stated", { href: here({ memory: value.id }) }, words(value.text)),
    value.reason && h("p.quiet", "Ended by “", words(value.reason), "”"),
    messages.map((message) => quotation(message, here)),
    stated,
  );
}

export function explanation(user, { memory, timeline, evidence, operations }, here) {
  const isFact = memory.kind === "fact";
  const periods = timeline.toReversed().slice(0, 50);
  const behind = isFact ? [] : evidence[memory.id];
  return [
    h(
      ".part",
      h(".about", h("strong", KINDS[memory.kind]), marks(memory)),
      h("p.headline", words(memory.text)),
      details(user, memory),
      !session.read_only && actions(user, memory),
    ),
    (isFact || memory.kind === "artifact") &&
      periods.length > 0 &&
      h(
        ".part",
        h("h2", "Timeline"),
        h(
          "ol.timeline",
          periods.map((value) => period(value, isFact ? evidence[value.id] : [], here)),
        ),
      ),
    behind.length > 0 &&
      h(
        ".part",
        h("h2", "Actions behind it"),
        behind.map((message) => quotation(message, here)),
      ),
    h(
      ".part.flush",
      h("h2", "Operations"),
      operations.map((operation) => operationRow(operation)),
    ),
  ];
}
