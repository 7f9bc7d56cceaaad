// Elements are built here, from nodes and strings. A string only ever becomes a text node.

import { session } from "./api.js";

export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value != null && value !== false)
        element.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// Someone's words, which may run in either direction.
export const words = (text) => h("bdi.words", text);
export const whose = ({ tenant, user }) => [h("bdi", user), " in the tenant ", h("bdi", tenant)];
export const chip = (text) => h(`span.chip.is-${text}`, text);
export const empty = (title, hint) => h(".empty", h("strong", title), hint && h("p", hint));
export const failure = (error) => h("p.failure", { role: "alert" }, error.message);

export const link = (place) =>
  `#${new URLSearchParams(Object.entries({ tenant: session.chosen, ...place }).filter(([, v]) => v))}`;

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export const moment = (time) => MOMENT.format(new Date(time));

export function when(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return h("time", { datetime: time, title: date.toString() }, (today ? CLOCK : DAY).format(date));
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

export const counted = (count, noun) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

// Fills an element from a request. Of several at once, only the latest counts.
export function loader(element) {
  let latest = 0;
  return async (request, render) => {
    const turn = ++latest;
    element.setAttribute("aria-busy", "true");
    const content = await request.then(
      (found) => turn === latest && render(found),
      (error) => failure(error),
    );
    if (turn !== latest) return;
    element.removeAttribute("aria-busy");
    fill(element, content);
  };
}

// Runs a step now and then again, for as long as the element is on the page.
export async function repeat(element, seconds, step) {
  do {
    if (!document.hidden) await step();
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  } while (element.isConnected);
}

// The rows of a first page, and a button that fetches the next.
export function paged(page, fetchPage, row) {
  const more = h("button.more", { onclick: () => extend().catch(complain) }, "Show more");
  async function extend() {
    more.disabled = true;
    const next = await fetchPage(page.next).finally(() => (more.disabled = false));
    more.replaceWith(...paged(next, fetchPage, row));
  }
  return [...page.items.map(row), ...(page.next ? [more] : [])];
}

let fading;

export function toast(...content) {
  const element = fill(document.getElementById("toast"), content);
  clearTimeout(fading);
  fading = setTimeout(() => fill(element), 8000);
}

// A dialog or a toast belongs to the page that it was opened on.
export function dismiss() {
  document.querySelector("dialog")?.close();
  toast();
}

export const complain = (error) => toast(error.message);

// Resolves to whether the action was confirmed. With `typed`, that text must be entered first.
export function ask({ title, body, action, danger, typed }) {
  const confirm = h(
    `button.${danger ? "danger" : "primary"}`,
    { disabled: Boolean(typed), onclick: () => dialog.close("yes") },
    action,
  );
  const check = (event) => (confirm.disabled = event.target.value.trim() !== typed);
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h("h2", title),
    h(".dialog-body", body),
    typed && h("label.field", `Type “${typed}” to confirm`, h("input", { oninput: check })),
    h(
      ".actions",
      h("button", { autofocus: !typed, onclick: () => dialog.close() }, "Cancel"),
      confirm,
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
