// Whether memory is fresh, and what is being written.

import { h } from "./dom.js";
import { operationRow } from "./operations.js";
import { answer, counted, duration, empty } from "./parts.js";
import { need } from "./requests.js";

const BARS = 60;
const looks = [];

function card(title, value, note) {
  return h("section.card.figure", h("h2", title), h("p.value", value), h("p.quiet", note));
}

// One bar for each look. A full bar is the objective.
function strip() {
  const bars = Array.from({ length: BARS }, (_, place) => {
    const status = looks.at(place - BARS);
    const share = status ? Math.min(1, status.oldest_pending / status.objective) : 0;
    return h(status ? (status.fresh ? "i.good" : "i.bad") : "i", {
      size: 0.25 + 0.75 * Math.sqrt(share),
    });
  });
  return h(
    ".strip",
    { role: "img", "aria-label": "The oldest event's wait, over the last minute" },
    bars,
  );
}

function freshness(status) {
  if (status.unknown) return card("Memory", "Unknown", `${status.unknown} Trying again.`);
  if (looks.at(-1) !== status) looks.splice(0, looks.push(status) - BARS);
  const waiting = status.oldest_pending
    ? `The oldest event has waited ${duration(status.oldest_pending)}.`
    : "Every write is visible.";
  const problem =
    status.problem && status.problem[0].toUpperCase() + status.problem.slice(1).replaceAll("`", "");
  return h(
    `section.card.figure.freshness.${status.fresh ? "good" : "bad"}`,
    h("h2", "Memory"),
    h("p.value", status.fresh ? "Fresh" : "Not fresh"),
    h("p.quiet", problem ?? `${waiting} The objective is ${status.objective} s.`),
    strip(),
  );
}

function figures({ window: times, lag, workers, partitions, tiers, dead_letters: letters }) {
  const source = workers == null ? "" : ", by the canary";
  return [
    times
      ? card(
          "Write to visible",
          duration(times.median),
          `Median; p99 is ${duration(times.p99)}${source}`,
        )
      : card("Write to visible", "–", "No recent write"),
    lag != null &&
      card(
        "Events waiting",
        lag.toLocaleString(),
        [
          workers != null && `${counted(workers, "worker")} on ${counted(partitions, "partition")}`,
          letters != null && counted(letters, "dead letter"),
        ]
          .filter(Boolean)
          .join(", "),
      ),
    tiers &&
      card(
        "Memories",
        (tiers.hot + tiers.cold).toLocaleString(),
        `${tiers.hot.toLocaleString()} hot, ${tiers.cold.toLocaleString()} cold`,
      ),
  ];
}

export function livePage({ status, tenant }) {
  const feed = answer(need("feed", "feed", { tenant }, { every: 1.5 }), (found) =>
    found.length
      ? found.map((operation) =>
          operationRow(operation, { tenant, user: operation.user, inFeed: true }),
        )
      : empty("No operations yet", "Whatever this tenant's agents write shows here."),
  );
  const content = [
    h("h1", "Live"),
    h(".figures", status && [freshness(status), !status.unknown && figures(status)]),
    h(
      "section.card",
      { "aria-label": "Operations", tabindex: -1 },
      h("h2.card-title", "Latest operations"),
      h(".rows", feed),
    ),
  ];
  return { title: ["Live", tenant], content };
}
