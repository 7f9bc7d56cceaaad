// Small things that every page shows.

import { amend, here, place } from "./address.js";
import { h } from "./dom.js";

export const KINDS = {
  episode: "message",
  fact: "fact",
  artifact: "file",
  document: "passage",
  plan: "plan",
  record: "record",
};

// Someone's words, which may run in either direction.
export const words = (text) => h("bdi.words", text);
export const whose = ({ tenant, user }) => [h("bdi", user), " in the tenant ", h("bdi", tenant)];
export const chip = (text) => h(`span.chip.is-${text}`, text);
export const empty = (title, hint) => h(".empty", h("strong", title), hint && h("p", hint));
export const failure = (message) => h("p.failure", { role: "alert" }, message);
export const counted = (count, noun) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

const MINUTE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const SECOND = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const moment = (time) => SECOND.format(new Date(time));
export const when = (time, { exactly } = {}) =>
  h("time", { datetime: time }, (exactly ? SECOND : MINUTE).format(new Date(time)));

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

export function marks({ state, outdated, newer, pinned, tier, project }) {
  return [
    project && h("span", "project ", h("bdi", project)),
    state !== "current" && chip(state),
    outdated && chip("outdated"),
    newer && chip("doubtful"),
    pinned && chip("pinned"),
    tier === "cold" && chip("cold"),
  ];
}

// A request in each of its states. `missing` says what a "not found" means there.
export function answer({ data, error }, draw, missing) {
  if (error?.status === 404) return empty("Not found", missing);
  const again = error && !(error.status < 500) ? " Trying again." : "";
  const old = data === undefined ? "" : " What is shown may be out of date.";
  if (data === undefined) return error ? failure(error.message + again) : h("p.empty", "Loading…");
  return [error && failure(error.message + again + old), draw(data)];
}

const STEP = 50;
const MOST = 500;

// How much of a list the address asks for.
export function extent() {
  const { rows, from } = place();
  return { limit: Math.min(MOST, Math.max(STEP, Number.parseInt(rows, 10) || 0)), cursor: from };
}

export function rowsOf({ items, next, more }, row, nothing) {
  const { limit, cursor } = extent();
  const longer = () => amend({ rows: limit + STEP });
  return [
    cursor && h("a.more", { href: here({ from: null, rows: null }) }, "Back to the newest"),
    items.length ? items.map(row) : nothing,
    (next || more) && limit < MOST && h("button.more", { onclick: longer }, "Show more"),
    next && limit >= MOST && h("a.more", { href: here({ from: next, rows: null }) }, "Older"),
    more && limit >= MOST && h("p.empty", `These are the latest ${MOST}.`),
  ];
}
