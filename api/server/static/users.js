// The users of a tenant, to choose one from.

import { amend, link, place } from "./address.js";
import { h } from "./dom.js";
import { answer, empty } from "./parts.js";
import { need } from "./requests.js";

const SHOWN = 120;

export function usersPage(tenant) {
  const { query = "" } = place();
  const found = need(
    "users",
    "users",
    { tenant, query, limit: SHOWN },
    { about: tenant, every: 5 },
  );
  const address = (user) => link({ view: "memories", user });
  function onsubmit(event) {
    event.preventDefault();
    location.assign(address(query));
  }
  const field = {
    type: "search",
    required: true,
    placeholder: "Filter, or type a user's id",
    "aria-label": "User",
    oninput: ({ target }) => amend({ query: target.value }),
    value: query,
  };
  const users = answer(found, ({ items, matching, known }) => [
    items.map((user) => h("a", { key: user, href: address(user) }, h("bdi", user))),
    !matching && empty(known ? "No user matches" : "This tenant has no users yet"),
    matching > items.length &&
      h(
        "p.quiet",
        `These are the first ${SHOWN} of ${matching.toLocaleString()}. Type to narrow them.`,
      ),
  ]);
  const content = [
    h("h1", "Whose memories?"),
    h("form.inline", { onsubmit }, h("input", field), h("button", "Open")),
    h(".users", users),
  ];
  return { title: ["Users", tenant], content };
}
