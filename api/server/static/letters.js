// Events that could not be processed.

import { look, session } from "./api.js";
import { complain, empty, h, loader, toast, when, words } from "./dom.js";

function letterRow({
  recorded_at: time,
  partition,
  offset,
  tenant,
  user,
  cause,
  payload,
  withheld,
}) {
  return h(
    "article.row",
    h(
      ".about",
      when(time),
      h("span", `partition ${partition}, offset ${offset}`),
      user && h("strong", h("bdi", tenant), " / ", h("bdi", user)),
    ),
    withheld
      ? h("p.quiet", `Its text is withheld. ${withheld}`)
      : [h("p.cause", words(cause)), h("pre", payload)],
  );
}

export function lettersView() {
  const rows = h("section.card.rows", { "aria-label": "Dead letters" });
  const load = loader(rows);
  const none = () =>
    empty("No dead letters", "An event that can never be processed shows here, with its cause.");
  const refresh = () =>
    load(look("dead_letters"), (found) => (found.length ? found.map(letterRow) : none()));
  const retry = () =>
    look("retry")
      .then(
        ({ processed, left }) => toast(`Processed ${processed}; ${left} still cannot be.`),
        complain,
      )
      .then(refresh);
  refresh();
  const heading = h(
    ".heading",
    h("h1", "Dead letters"),
    session.admin && h("button", { onclick: retry }, "Retry all"),
  );
  return { element: h(".stack", heading, rows), refresh };
}
