// Events that could not be processed.

import { button, toast } from "./actions.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { answer, empty, when, words } from "./parts.js";
import { need, refresh } from "./requests.js";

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

async function retry() {
  const { processed, left } = await post("retry", {}, { seconds: 300 });
  toast(`Processed ${processed}; ${left} still cannot be.`);
  refresh();
}

export function lettersPage({ session }) {
  const none = empty(
    "No dead letters",
    "An event that can never be processed shows here, with its cause.",
  );
  const rows = answer(need("letters", "dead_letters", {}, { every: 5 }), (found) =>
    found.length ? found.map(letterRow) : none,
  );
  const content = [
    h(
      ".heading",
      h("h1", "Dead letters"),
      session.admin && button("", "retry", "Retry all", retry),
    ),
    h("section.card.rows", { "aria-label": "Dead letters" }, rows),
  ];
  return { title: ["Dead letters"], content };
}
