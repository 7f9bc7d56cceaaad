// The frame: signing in, the bar, and the view that the address names.

import { call, hasKey, look, session, useKey } from "./api.js";
import { complain, dismiss, duration, empty, failure, fill, h, link, repeat } from "./dom.js";
import { lettersView } from "./letters.js";
import { liveView } from "./live.js";
import { userView } from "./user.js";

const VIEWS = {
  live: ["Live", liveView],
  memories: ["Memories", userView],
  letters: ["Dead letters", lettersView],
};
const bar = document.getElementById("bar");
const main = document.getElementById("view");
const brand = () => h("span.brand", h("img", { src: "logo.svg", alt: "" }), "memstream");

let pill = null;
let shown = null;

function signIn(error) {
  pill = shown = null;
  useKey(null);
  dismiss();
  const key = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  const submit = (event) => {
    event.preventDefault();
    useKey(key.value.trim());
    start();
  };
  fill(bar, brand());
  fill(
    main,
    h(
      "form.card.sign-in",
      { onsubmit: submit },
      h("h1", "Sign in"),
      h(
        "p.quiet",
        "The console shows what your key allows. Make one with ",
        h("code", "memstream keys create"),
        ".",
      ),
      h("label.field", "API key", key),
      error && failure(error),
      h("button.primary", "Open the console"),
    ),
  );
  key.focus();
}

function account() {
  if (!session.tenant) {
    const choose = (event) =>
      (location.hash = link({ view: shown.name, tenant: event.target.value }));
    const names = [...new Set([...session.tenants, session.chosen])];
    const options = names.map((name) =>
      h("option", { value: name, selected: name === session.chosen }, name),
    );
    return h("select", { "aria-label": "Tenant", onchange: choose }, options);
  }
  const access = session.admin ? "admin" : session.read_only ? "read-only" : session.user;
  return [
    h("span.account", h("bdi", session.tenant), access && h("bdi.quiet", access)),
    h("button.plain", { onclick: () => signIn() }, "Sign out"),
  ];
}

function drawBar() {
  const tabs = Object.entries(VIEWS).map(([view, [title]]) =>
    h("a", { href: link({ view }), "aria-current": view === shown.name && "page" }, title),
  );
  fill(bar, brand(), h("nav", tabs), h(".bar-end", pill, account()));
}

function anotherTenant({ tenant }) {
  const hint = ["It names ", h("bdi", tenant), ", and your key is for ", h("bdi", session.tenant)];
  return { element: empty("This link is for another tenant", [...hint, "."]) };
}

function route() {
  if (!pill) return;
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const name = Object.hasOwn(VIEWS, place.view) ? place.view : "live";
  const usual = session.tenants.includes("default") ? "default" : (session.tenants[0] ?? "default");
  session.chosen = session.tenant ?? place.tenant ?? usual;
  const foreign = Boolean(place.tenant) && place.tenant !== session.chosen;
  const identity = JSON.stringify([name, session.chosen, place.user, foreign]);
  document.querySelector("dialog")?.close();
  if (shown?.identity !== identity) {
    dismiss();
    shown = { name, identity, ...(foreign ? anotherTenant : VIEWS[name][1])(place) };
    fill(main, shown.element);
    drawBar();
  }
  shown.go?.(place);
  if (session.status) shown.onStatus?.(session.status);
}

async function takePulse() {
  const status = await call("status").catch((error) => ({ fresh: false, problem: error.message }));
  if (!pill) return;
  session.status = status;
  pill.className = `pill ${status.fresh ? "good" : "bad"}`;
  const behind = status.oldest_pending > status.objective;
  fill(
    pill,
    status.fresh ? "Fresh" : behind ? `${duration(status.oldest_pending)} behind` : "Not fresh",
  );
  shown.onStatus?.(status);
}

async function start() {
  const tried = hasKey();
  session.chosen = session.status = undefined;
  try {
    Object.assign(session, await look("session"));
  } catch (error) {
    if (error.status === 401) signIn(tried && error);
    else fill(main, failure(error));
    return;
  }
  // The list needs the store, and the page must open even while that is down.
  const listed = look("tenants").then((found) => (session.tenants = found), complain);
  session.tenants = [];
  await Promise.race([listed, new Promise((resolve) => setTimeout(resolve, 1000))]);
  listed.then(() => pill && drawBar());
  pill = h("span.pill", "Checking");
  route();
  repeat(pill, 1, takePulse);
}

addEventListener("hashchange", route);
addEventListener("changed", () => shown?.refresh?.());
addEventListener("locked", () => pill && signIn(new Error("The key is no longer valid.")));
start();
