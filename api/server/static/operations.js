// An operation as a row or in full, and the ways to take it back.

import { ask, button, command, undo } from "./actions.js";
import { here, link, pageIdentity } from "./address.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { answer, chip, counted, failure, KINDS, moment, when, whose, words } from "./parts.js";
import { need } from "./requests.js";

function changeLine({ effect, kind, text, before, memory_id: memory }, href) {
  const gone = h(
    "span.quiet",
    effect === "erased" ? "Its words are gone" : "Erased or archived since",
  );
  const said = [before && [h("del", words(before)), " → "], text ? words(text) : gone];
  const shown = href && text ? h("a.said", { href: href(memory) }, said) : h("span.said", said);
  return h("li", chip(effect), h("span.kind", KINDS[kind]), shown);
}

// A change to "restored" or "added" is what holds afterwards. The others held before.
function beforeAndAfter({ changes, more }, href) {
  const holds = ({ effect }) => ["added", "restored", "updated", "reinforced"].includes(effect);
  const part = (title, lines) =>
    lines.length > 0 && [
      h("h3", title),
      h(
        "ul.changes.whole",
        lines.map((line) => changeLine(line, href)),
      ),
    ];
  return [
    part(
      "Before, and not after",
      changes.filter((line) => !holds(line)),
    ),
    part("After", changes.filter(holds)),
    more > 0 && h("p.quiet", `And ${counted(more, "more change")}, which the command line lists.`),
    !changes.length && h("p.quiet", "No memory changes."),
  ];
}

function whoseWork({ took_back: taken, user }) {
  if (!taken) return null;
  const agents = taken.agents.map((name, place) => [
    place > 0 && ", ",
    name ? h("bdi", name) : "no named agent",
  ]);
  return h(
    "p.quiet",
    `It takes back ${counted(taken.operations, "operation")} of `,
    h("bdi", user),
    ", by ",
    agents,
    ".",
  );
}

// It previews again after the answer, so that nothing written meanwhile is rolled back unseen.
async function rollBack({ tenant, user }, selector, what) {
  const page = pageIdentity();
  const preview = () => post("preview", { ...selector, tenant, user }, { seconds: 60 });
  const gist = ({ reason, changes }) =>
    JSON.stringify([reason, changes.map((line) => line.memory_id)]);
  let seen = null;
  for (let plan = await preview(); !seen || gist(plan) !== gist(seen); plan = await preview()) {
    const body = [
      seen && failure("More was written meanwhile. This is the new preview."),
      h("p", "For ", whose({ tenant, user }), ", this takes back ", what, ". It can be undone."),
      whoseWork(plan),
      beforeAndAfter(plan),
    ];
    if (page !== pageIdentity() || !(await ask({ title: "Roll back?", body, action: "Roll back" })))
      return;
    seen = plan;
  }
  await command("v1/rollback", { tenant, user }, selector, "Rolled back.");
}

export const rollBackButton = (scope, label, selector, what) =>
  scope.writable &&
  button(".plain", ["rollback", selector], label, () => rollBack(scope, selector, what));

function reversals({ id, kind, changes, undone, recorded_at: time }, scope) {
  const undoable = !undone && kind !== "erase" && (changes.length > 0 || kind === "configure");
  return h(
    ".row-actions",
    undoable && button(".plain", ["undo", id], "Undo", () => undo(scope, id)),
    rollBackButton(
      scope,
      "Roll back to here",
      { to: id },
      `every operation after this ${kind} of ${moment(time)}`,
    ),
  );
}

function about(operation, scope) {
  const { user, kind, agent, conversation, undone } = operation;
  return h(
    ".about",
    when(operation.recorded_at, { exactly: true }),
    scope.inFeed && h("a.user", { href: link({ view: "memories", user }) }, h("bdi", user)),
    h("strong", kind.replace("_", " ")),
    agent && h("span", "by ", h("bdi", agent)),
    conversation && h("span", "in ", h("bdi", conversation)),
    undone && chip("undone"),
    scope.writable && reversals(operation, scope),
  );
}

const within = ({ inFeed, user }, change) =>
  inFeed
    ? link({ view: "memories", user, ...change })
    : here({ memory: null, operation: null, entity: null, ...change });

export function operationRow(operation, scope) {
  const { id, changes, more, reason } = operation;
  const lines = changes.map((line) => changeLine(line, (memory) => within(scope, { memory })));
  const whole = h(
    "a.whole-link",
    { href: within(scope, { operation: id }), "data-focus": id },
    more ? `and ${more.toLocaleString()} more` : "In full",
  );
  return h(
    "article.row.operation",
    { key: id, tabindex: -1 },
    about(operation, scope),
    whoseWork(operation),
    changes.length ? h("ul.changes", lines) : h("p.quiet", reason),
    (more > 0 || operation.took_back) && whole,
  );
}

export function operationDetail(scope, operation_id) {
  const { tenant, user } = scope;
  const draw = (operation) =>
    h(
      ".part",
      h("h2", "Operation"),
      about(operation, scope),
      h("p", operation.reason),
      whoseWork(operation),
      beforeAndAfter(operation, (memory) => within(scope, { memory })),
    );
  return answer(
    need("detail", "operation", { tenant, user, operation_id }),
    draw,
    "This user has no such operation.",
  );
}
