// The frame: signing in, the bar, and the page that the address names. All is drawn from the
// address and the state of the requests, whenever either changes.

import { dismiss, toastContent } from "./actions.js";
import { amend, link, place } from "./address.js";
import { hasKey, useKey } from "./api.js";
import { h, show } from "./dom.js";
import { keepingPlace } from "./focus.js";
import { lettersPage } from "./letters.js";
import { livePage } from "./live.js";
import { answer, duration, empty, failure } from "./parts.js";
import { drawing, forgetAll, isLocked, need, redraw } from "./requests.js";
import { userPage } from "./user.js";

const VIEWS = {
  live: ["Live", livePage],
  memories: ["Memories", userPage],
  letters: ["Dead letters", lettersPage],
};
const STATUS_SECONDS = 4;
const brand = h("span.brand", h("img", { src: "logo.svg", alt: "" }), "memstream");

let locked = null; // while a key is wanted: why the last one was refused, or ""
let admitted = false;

function lock(why) {
  [locked, admitted] = [why, false];
  useKey(null);
  forgetAll();
  dismiss();
}

function signIn() {
  function onsubmit(event) {
    event.preventDefault();
    const key = event.target.elements.key.value.trim();
    locked = /^[!-~]+$/.test(key)
      ? null
      : "That is not a key. A key begins with msk_ and has no spaces.";
    if (locked === null) useKey(key);
    redraw();
  }
  const key = h("input", {
    name: "key",
    type: "password",
    required: true,
    autocomplete: "off",
    "data-focus": "key",
  });
  const hint = [
    "The console shows what your key allows. Make one with ",
    h("code", "memstream keys create"),
    ".",
  ];
  const form = h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h("p.quiet", hint),
    h("label.field", "API key", key),
    locked && failure(locked),
    h("button.primary", "Open the console"),
  );
  return { title: ["Sign in"], content: form };
}

// Nothing is known of freshness while the server does not answer.
function pill(status) {
  if (!status) return h("span.pill", "Checking");
  if (status.unknown) return h("span.pill.unknown", "Unknown");
  if (status.fresh) return h("span.pill.good", "Fresh");
  const behind = status.oldest_pending > status.objective;
  return h("span.pill.bad", behind ? `${duration(status.oldest_pending)} behind` : "Not fresh");
}

function account(session, tenants, tenant) {
  if (session.tenant) {
    const access = session.admin ? "admin" : session.read_only ? "read-only" : session.user;
    const onclick = () => [lock(""), redraw()];
    return [
      h("span.account", h("bdi", session.tenant), access && h("bdi.quiet", access)),
      h("button.plain", { onclick }, "Sign out"),
    ];
  }
  const onchange = (event) =>
    location.assign(link({ view: place().view, tenant: event.target.value }));
  const options = [...new Set([...tenants, tenant])].map((name) =>
    h("option", { key: name, value: name }, name),
  );
  return h("select", { "aria-label": "Tenant", onchange, value: tenant }, options);
}

function page() {
  if (locked !== null) return signIn();
  const asked = need("session", "session", {});
  const session = asked.data;
  if (!session) return { title: [], content: [h("h1", "Connecting"), answer(asked)] };
  admitted = true;
  const pulse = need("status", "v1/status", {}, { every: 1, seconds: STATUS_SECONDS });
  const status = pulse.error ? { unknown: pulse.error.message } : pulse.data;
  const listed = session.tenant
    ? { data: [session.tenant] }
    : need("tenants", "tenants", {}, { every: 5 });
  const tenants = listed.data ?? [];
  if (!place().tenant) {
    if (!listed.data && !listed.error)
      return { title: [], content: [h("h1", "Connecting"), answer(listed)] };
    amend({ tenant: tenants.includes("default") ? "default" : (tenants[0] ?? "default") });
  }
  const { tenant, view } = place();
  const name = Object.hasOwn(VIEWS, view) ? view : "live";
  const foreign = session.tenant && session.tenant !== tenant;
  const own = session.tenant ?? tenant;
  const tabs = Object.entries(VIEWS).map(([view, [title]]) =>
    h("a", { href: link({ view, tenant: own }), "aria-current": view === name && "page" }, title),
  );
  const bar = [
    h("nav", { "aria-label": "Pages" }, tabs),
    h(".bar-end", pill(status), account(session, tenants, own)),
  ];
  return {
    bar,
    ...(foreign ? anotherTenant(tenant, own) : VIEWS[name][1]({ session, status, tenant })),
  };
}

function anotherTenant(named, own) {
  const hint = ["It names ", h("bdi", named), ", and your key is for ", h("bdi", own), "."];
  return {
    title: ["Another tenant"],
    content: [h("h1", "This link is for another tenant"), empty("Nothing is shown", hint)],
  };
}

function draw() {
  if (isLocked()) {
    const refused = admitted
      ? "The key is no longer valid."
      : "That key is not known. Check it, and try again.";
    lock(hasKey() ? refused : "");
  }
  drawing(() => {
    const { title, bar, content } = page();
    document.title = [...title, "memstream"].join(" · ");
    keepingPlace(() => {
      show(
        document.getElementById("page"),
        h("header.bar", brand, bar),
        h("main.stack", { id: "view", tabindex: -1 }, content),
      );
      show(document.getElementById("toast"), toastContent());
    });
  });
}

let due = false;

function drawSoon() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw();
  });
}

addEventListener("redraw", drawSoon);
addEventListener("hashchange", () => {
  document.querySelector("dialog")?.close();
  drawSoon();
});
// Requests that are due again are made by drawing.
setInterval(() => document.hidden || drawSoon(), 500);
draw();
