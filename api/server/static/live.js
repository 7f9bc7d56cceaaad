// Whether memory is fresh, and what is being written.

import { look } from "./api.js";
import { counted, duration, empty, failure, fill, h, repeat } from "./dom.js";
import { operationRow } from "./operations.js";

const BARS = 60;

function card(title, value, note) {
  return h("section.card.figure", h("h2", title), h("p.value", value), h("p.quiet", note));
}

// One bar for each look. A full bar is the objective.
function strip(looks) {
  const bars = Array.from({ length: BARS }, (_, place) => {
    const status = looks.at(place - BARS);
    const bar = h(status ? (status.fresh ? "i.good" : "i.bad") : "i");
    const share = status ? Math.min(1, status.oldest_pending / status.objective) || 0 : 0;
    bar.style.height = `${25 + 75 * Math.sqrt(share)}%`;
    return bar;
  });
  return h(
    ".strip",
    { role: "img", "aria-label": "The oldest event's wait, over the last minute" },
    bars,
  );
}

function freshness(status, looks) {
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
    strip(looks),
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

export function liveView() {
  const looks = [];
  const cards = h(".figures");
  const feed = h(".rows");
  let drawn;

  async function refresh() {
    const found = await look("feed").catch((error) => error);
    const state = found.message ?? JSON.stringify(found);
    if (state === drawn) return; // drawing again would drop the reader's focus and selection
    drawn = state;
    if (found instanceof Error) fill(feed, failure(found));
    else if (found.length)
      fill(
        feed,
        found.map((operation) => operationRow(operation, { withUser: true })),
      );
    else fill(feed, empty("No operations yet", "Whatever this tenant's agents write shows here."));
  }

  function onStatus(status) {
    looks.push(status);
    looks.splice(0, looks.length - BARS);
    fill(cards, freshness(status, looks), figures(status));
  }

  const element = h(
    ".stack",
    cards,
    h(
      "section.card",
      { "aria-label": "Operations" },
      h("h2.card-title", "Latest operations"),
      feed,
    ),
  );
  repeat(element, 1.5, refresh);
  return { element, refresh, onStatus };
}
