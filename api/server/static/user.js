// One user's memories: listed, searched, and as they were at an earlier time.

import { look, session } from "./api.js";
import { explanation, marks } from "./explanation.js";
import {
  ask,
  complain,
  empty,
  fill,
  h,
  link,
  loader,
  moment,
  paged,
  when,
  whose,
  words,
} from "./dom.js";
import { carryOut, KINDS, operationRow, rollBack } from "./operations.js";
import { timeSlider } from "./slider.js";

const TABS = {
  fact: "Facts",
  episode: "Messages",
  artifact: "Files",
  document: "Documents",
  plan: "Plans",
  record: "Records",
  log: "Operations",
};

function chooser() {
  const name = h("input", {
    type: "search",
    required: true,
    placeholder: "Filter, or type a user's id",
    "aria-label": "User",
  });
  const list = h(".users");
  const open = (event) => {
    event.preventDefault();
    location.hash = link({ view: "memories", user: name.value });
  };
  const users = look("users");
  const load = loader(list);
  const draw = () =>
    load(users, ({ items, next }) => {
      const matching = items.filter((user) =>
        user.toLowerCase().includes(name.value.toLowerCase()),
      );
      return [
        matching.map((user) => h("a", { href: link({ view: "memories", user }) }, h("bdi", user))),
        !items.length && empty("This tenant has no users yet"),
        next && h("p.quiet", "There are more. Type an id to open any of them."),
      ];
    });
  name.addEventListener("input", draw);
  draw();
  return h(
    ".stack",
    h("h1", "Whose memories?"),
    h("form.inline", { onsubmit: open }, name, h("button", "Open")),
    list,
  );
}

function memoryRow(memory, href) {
  const label =
    memory.kind === "episode"
      ? (memory.subject ?? memory.role ?? "action")
      : (memory.key ?? KINDS[memory.kind]);
  const subject = memory.kind === "fact" && memory.subject !== "user" && memory.subject;
  return h(
    "a.row.memory",
    { href, "data-memory": memory.id },
    h("p.clamped", words(memory.text)),
    h(
      ".about",
      subject && h("bdi", subject),
      h("strong", h("bdi", label)),
      when(memory.valid_from),
      marks(memory),
    ),
  );
}

function userActions(user) {
  const scope = { tenant: session.chosen, user };
  async function erase() {
    const body = h(
      "p",
      "Every memory of ",
      whose(scope),
      " is removed for good. No undo, rollback or rebuild brings it back.",
    );
    if (
      await ask({ title: "Erase this user?", body, action: "Erase", danger: true, typed: "erase" })
    ) {
      await carryOut("erase", { ...scope, everything: true }, "Erased.");
    }
  }
  return !session.read_only && h("button.plain.warn", { onclick: erase }, "Erase user…");
}

export function userView({ user = session.user }) {
  if (!user) return { element: chooser() };
  let place = {};
  let typing;
  const here = (change) =>
    link({ view: "memories", user, tab: place.tab, memory: place.memory, ...change });
  const [tabs, rows, detail] = [
    h("nav.tabs"),
    h(".rows"),
    h("aside.card.detail", { "aria-label": "Explanation" }),
  ];
  const [loadRows, loadDetail] = [loader(rows), loader(detail)];
  const soon = () => {
    clearTimeout(typing);
    typing = setTimeout(list, 150);
  };
  const search = h("input", {
    type: "search",
    placeholder: "Search as an agent would",
    "aria-label": "Search",
    oninput: soon,
  });
  const slider = timeSlider(soon, (time) =>
    rollBack(user, { to: time }, `every operation recorded after ${moment(time)}`),
  );
  const filters = h(".filters", search, slider.element);

  function highlight() {
    for (const row of rows.querySelectorAll("[data-memory]")) {
      row.classList.toggle("chosen", row.dataset.memory === place.memory);
    }
  }

  async function list() {
    const query = search.value.trim();
    slider.allowBelief(!query);
    filters.hidden = place.tab === "log";
    const asked = { user, limit: query ? 20 : 50, query, kinds: [place.tab], ...slider.chosen() };
    const [fetchPage, row] =
      place.tab === "log"
        ? [
            (cursor) => look("log", { user, limit: 30, cursor }),
            (operation) => operationRow(operation),
          ]
        : [
            (cursor) => look("memories", { ...asked, cursor }),
            (memory) => memoryRow(memory, here({ memory: memory.id })),
          ];
    const nothing = empty(
      query && place.tab !== "log" ? "Nothing matches" : `No ${TABS[place.tab].toLowerCase()}`,
    );
    await loadRows(fetchPage(), (page) =>
      page.items.length ? paged(page, fetchPage, row) : nothing,
    );
    highlight();
  }

  function explain() {
    element.classList.toggle("explaining", Boolean(place.memory));
    const back = h("a.back", { href: here({ memory: null }) }, "← Back to the list");
    const found = place.memory
      ? look("explain", { user, memory_id: place.memory })
      : Promise.resolve(null);
    const hint = empty(
      "Why does the agent believe it?",
      "Choose a memory to see its timeline and the messages behind it.",
    );
    const told = found.catch((error) => error);
    loadDetail(told, (it) => {
      if (it instanceof Error)
        return [back, empty(it.status === 404 ? "This memory is gone" : it.message)];
      return it ? [back, explanation(user, it, here)] : hint;
    });
  }

  const measure = () => look("span", { user }).then(slider.setSpan, complain);

  function go(next) {
    const tab = Object.hasOwn(TABS, next.tab) ? next.tab : "fact";
    const moved = tab !== place.tab;
    place = { ...next, tab };
    const links = Object.entries(TABS).map(([name, title]) =>
      h("a", { href: here({ tab: name }), "aria-current": name === tab && "page" }, title),
    );
    fill(tabs, links);
    if (moved) list();
    highlight();
    explain();
  }

  const crumbs = h(
    "h1",
    !session.user && [
      h("a.quiet", { href: link({ view: "memories" }) }, "Users"),
      h("span.quiet", " / "),
    ],
    h("bdi", user),
  );
  const element = h(
    ".stack",
    h(".heading", crumbs, userActions(user)),
    h(
      ".split",
      h("section.card.listing", { "aria-label": "Memories" }, tabs, filters, rows),
      detail,
    ),
  );
  measure();
  return { element, go, refresh: () => [list(), explain(), measure()] };
}
