// One user's page: its tabs and filters, with an explanation beside the list.

import { ask, button, command } from "./actions.js";
import { amend, here, link, place } from "./address.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { memoryDetail } from "./explanation.js";
import {
  blockTab,
  conversationsTab,
  doubtsTab,
  forgottenTab,
  logTab,
  memoriesTab,
} from "./lists.js";
import { operationDetail } from "./operations.js";
import { empty, failure, whose } from "./parts.js";
import { peopleTab, personDetail } from "./people.js";
import { need, refresh } from "./requests.js";
import { timeSlider } from "./slider.js";
import { usersPage } from "./users.js";

// Each tab's title, what it lists, and the filters that it takes.
const EVERY_FILTER = ["search", "time", "conversation"];
const TABS = {
  fact: ["Facts", memoriesTab("fact", "facts"), EVERY_FILTER],
  doubts: ["Doubts", doubtsTab, []],
  people: ["People", peopleTab, []],
  episode: ["Messages", memoriesTab("episode", "messages"), EVERY_FILTER],
  conversations: ["Conversations", conversationsTab, []],
  artifact: ["Files", memoriesTab("artifact", "files"), EVERY_FILTER],
  document: ["Documents", memoriesTab("document", "documents"), EVERY_FILTER],
  open: ["Open plans", memoriesTab("plan", "open plans", "open"), ["time", "conversation"]],
  plan: ["All plans", memoriesTab("plan", "plans"), EVERY_FILTER],
  record: ["Records", memoriesTab("record", "records"), EVERY_FILTER],
  lessons: ["Lessons", memoriesTab("fact", "lessons", "lesson"), ["time", "conversation"]],
  block: ["Block", blockTab, ["search"]],
  forgotten: ["Forgotten", forgottenTab, []],
  log: ["Operations", logTab, ["conversation"]],
};
const EXPORTS = { markdown: ["Markdown", "md"], csv: ["CSV", "csv"] };

let followed = {};

// Asks again for all that is shown whenever the user's log has grown.
function follow({ tenant, user }) {
  const head = need("head", "head", { tenant, user }, { every: 1, seconds: 4 });
  const now = { head, seq: head.data?.seq };
  if (followed.head === head && followed.seq !== undefined && followed.seq !== now.seq)
    refresh("head");
  followed = now;
  return (
    head.error &&
    !head.error.status &&
    failure("This page may be behind: the server is not answering. Trying again.")
  );
}

async function download({ tenant, user }, format) {
  const file = await post("v1/export", { tenant, user, format }, { seconds: 300, as: "blob" });
  const anchor = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(file),
    download: `${user}.${EXPORTS[format][1]}`,
  });
  anchor.click();
  URL.revokeObjectURL(anchor.href);
}

async function eraseUser(scope) {
  const body = h(
    "p",
    "Every memory of ",
    whose(scope),
    " is removed for good. No undo, rollback or rebuild brings it back.",
  );
  if (
    await ask({ title: "Erase this user?", body, action: "Erase", danger: true, typed: "erase" })
  ) {
    await command("v1/erase", scope, { everything: true }, "Erased.");
  }
}

function heading(scope, session) {
  const { tenant, user, project } = scope;
  const projects = need("projects", "labels", { tenant, user, label: "project" }).data?.items ?? [];
  const names = [...new Set([...projects.map(({ name }) => name), project])].filter(Boolean);
  const onchange = ({ target }) => location.assign(here({ project: target.value, from: null }));
  const options = [
    h("option", { value: "" }, "All projects"),
    names.map((name) => h("option", { key: name, value: name }, name)),
  ];
  return h(
    ".heading",
    h(
      "h1",
      !session.user && [
        h("a.quiet", { href: link({ view: "memories" }) }, "Users"),
        h("span.quiet", " / "),
      ],
      h("bdi", user),
    ),
    h(
      ".actions",
      names.length > 0 &&
        h("select", { "aria-label": "Project", onchange, value: project ?? "" }, options),
      Object.entries(EXPORTS).map(([format, [title]]) =>
        button(".plain", ["export", format], `Export as ${title}`, () => download(scope, format)),
      ),
      scope.writable &&
        button(".plain.warn", ["erase", tenant, user], "Erase user…", () => eraseUser(scope)),
    ),
  );
}

function filters(scope, taken) {
  const { query = "", conversation } = place();
  const search = {
    type: "search",
    placeholder: "Search as an agent would",
    "aria-label": "Search",
    oninput: ({ target }) => amend({ query: target.value, from: null }),
    value: query,
  };
  const shown = [
    taken.includes("search") && h("input", search),
    taken.includes("time") && timeSlider(scope),
    taken.includes("conversation") &&
      conversation &&
      h(
        "p.about",
        h("span", "Only in ", h("strong", h("bdi", conversation))),
        h("a.whole-link", { href: here({ conversation: null }) }, "Show all"),
      ),
  ];
  return shown.some(Boolean) && h(".filters", { key: "filters" }, shown);
}

function detail(scope) {
  const { memory, entity, operation } = place();
  if (memory) return memoryDetail(scope, memory);
  if (entity) return personDetail(scope, entity);
  return operation && operationDetail(scope, operation);
}

export function userPage({ session, tenant }) {
  const { user = session.user, project, tab } = place();
  if (!user) return usersPage(tenant);
  const scope = { tenant, user, project, writable: !session.read_only };
  const current = Object.hasOwn(TABS, tab) ? tab : "fact";
  const [title, rows, taken] = TABS[current];
  const closed = { memory: null, entity: null, operation: null };
  const tabs = Object.entries(TABS).map(([name, [title]]) =>
    h(
      "a",
      {
        href: here({ ...closed, tab: name, rows: null, from: null }),
        "aria-current": name === current && "page",
      },
      title,
    ),
  );
  const chosen = detail(scope);
  const hint = empty(
    "Why does the agent believe it?",
    "Choose a memory to see its timeline and the messages behind it.",
  );
  function onkeydown(event) {
    if (event.key === "Escape") location.assign(here(closed));
  }
  const content = [
    h(
      "button.skip",
      { onclick: () => document.querySelector(".listing .rows").focus() },
      "Skip to the list",
    ),
    heading(scope, session),
    follow(scope),
    h("nav.tabs", { "aria-label": "Kinds" }, tabs),
    h(
      `.split${chosen ? ".explaining" : ""}`,
      { key: "split" },
      h(
        "section.card.listing",
        { "aria-label": title, tabindex: -1 },
        filters(scope, taken),
        h(".rows", { tabindex: -1 }, rows(scope)),
      ),
      h(
        "section.card.detail",
        { "aria-label": "Explanation", tabindex: -1, "data-focus": "detail", onkeydown },
        chosen ? [h("a.back", { href: here(closed) }, "← Back to the list"), chosen] : hint,
      ),
    ),
  ];
  return { title: [title, user, tenant], content };
}
