// An operation as a row, and the ways to take it back.

import { command, look, session } from "./api.js";
import { ask, chip, complain, h, link, moment, toast, when, whose, words } from "./dom.js";

export const KINDS = {
  episode: "message",
  fact: "fact",
  artifact: "file",
  document: "passage",
  plan: "plan",
  record: "record",
};

const underWay = new Set();

// The scope is fixed when the command is given, so its toast cannot act on another tenant.
export async function carryOut(route, given, told) {
  const body = { tenant: session.chosen, ...given };
  const identity = JSON.stringify([route, body]);
  if (underWay.has(identity)) return false; // a double click
  underWay.add(identity);
  try {
    const { operation } = await command(route, body);
    const { tenant, user } = body;
    const undo = () => carryOut("undo", { tenant, user, operation_id: operation.id }, "Undone.");
    if (route === "erase" && !operation.changes.length) {
      toast(`No such user in ${tenant}: “${user}”. Nothing was erased.`);
    } else if (route === "forget" && !operation.changes.length) {
      if (!document.querySelector("#toast button")) toast("It is forgotten already.");
    } else {
      toast(told, route !== "erase" && h("button.plain", { onclick: undo }, "Undo"));
    }
    return true;
  } catch (error) {
    if (error.unanswered) toast("No answer came, so the outcome is unknown. See Operations.");
    else complain(error);
    return false;
  } finally {
    underWay.delete(identity);
    dispatchEvent(new Event("changed"));
  }
}

function changeLines({ changes, more, user }, linked) {
  const lines = changes.map(({ effect, kind, text, memory_id: memory }) => {
    const said = text
      ? words(text)
      : h("span.quiet", effect === "erased" ? "Its words are gone" : "Erased or archived since");
    const href = linked && text && link({ view: "memories", user, memory });
    return h(
      "li",
      chip(effect),
      h("span.kind", KINDS[kind]),
      href ? h("a.said", { href }, said) : h("span.said", said),
    );
  });
  return h("ul.changes", lines, more > 0 && h("li.quiet", `and ${more.toLocaleString()} more`));
}

// It previews again after the answer, so that nothing written meanwhile is rolled back unseen.
export async function rollBack(user, selector, what) {
  const scope = { tenant: session.chosen, user };
  const preview = () => look("preview", { ...scope, ...selector });
  const gist = ({ reason, changes }) =>
    JSON.stringify([reason, changes.map((change) => change.memory_id)]);
  try {
    let seen = null;
    for (let plan = await preview(); !seen || gist(plan) !== gist(seen); plan = await preview()) {
      const body = [
        seen && h("p.failure", "More was written meanwhile. This is the new preview."),
        h("p", "For ", whose(scope), ", this takes back ", what, ". It can be undone."),
        plan.changes.length ? changeLines(plan, false) : h("p.quiet", "No memory would change."),
      ];
      if (scope.tenant !== session.chosen) return; // the page changed while the preview came
      if (!(await ask({ title: "Roll back?", body, action: "Roll back" }))) return;
      seen = plan;
    }
    await carryOut("rollback", { ...scope, ...selector }, "Rolled back.");
  } catch (error) {
    complain(error);
  }
}

function reversals({ id, kind, user, changes, recorded_at: time }) {
  const undo = () => carryOut("undo", { user, operation_id: id }, "Undone.");
  const back = () =>
    rollBack(user, { to: id }, `every operation after this ${kind} of ${moment(time)}`);
  return h(
    ".row-actions",
    kind !== "erase" &&
      (changes.length > 0 || kind === "configure") &&
      h("button.plain", { onclick: undo }, "Undo"),
    h("button.plain", { onclick: back }, "Roll back to here"),
  );
}

export function operationRow(operation, { withUser = false } = {}) {
  const { user, kind, agent, conversation, changes, reason } = operation;
  return h(
    "article.row.operation",
    h(
      ".about",
      when(operation.recorded_at),
      withUser && h("a.user", { href: link({ view: "memories", user }) }, h("bdi", user)),
      h("strong", kind.replace("_", " ")),
      agent && h("span", "by ", h("bdi", agent)),
      conversation && h("span", "in ", h("bdi", conversation)),
      !withUser && !session.read_only && reversals(operation),
    ),
    changes.length ? changeLines(operation, true) : h("p.quiet", reason),
  );
}
