// Keep the reader's place: where the focus is, and how far the page is scrolled.

import { pageIdentity, place } from "./address.js";
import { isLoading } from "./requests.js";

const chosenIn = ({ memory, entity, operation }) => memory ?? entity ?? operation;

let last = { page: pageIdentity(), chosen: undefined };
let scrollTo = history.state?.scrolled;
let saving;

history.scrollRestoration = "manual";
addEventListener("popstate", () => {
  clearTimeout(saving);
  scrollTo = history.state?.scrolled;
});
const save = () => scrollTo === undefined && history.replaceState({ scrolled: scrollY }, "");
addEventListener("click", save, { capture: true });
addEventListener("scroll", () => {
  clearTimeout(saving);
  saving = setTimeout(save, 150);
});

export function keepingPlace(change) {
  // If the focused element goes, the nearest part of the page around it takes the focus.
  const around = [];
  for (let node = document.activeElement; node; node = node.parentElement?.closest("[tabindex]"))
    around.push(node);
  change();
  const now = { page: pageIdentity(), chosen: chosenIn(place()) };
  const find = (name) => document.querySelector(`[data-focus="${CSS.escape(name)}"]`);
  if (now.page !== last.page) {
    document.getElementById("view").focus({ preventScroll: true });
    window.scrollTo(0, 0);
  }
  if (now.chosen !== last.chosen) {
    // Into the explanation, or back to the row that led to it.
    const target = now.chosen ? find("detail") : find(last.chosen);
    if (now.chosen && !target) return;
    target?.focus({ preventScroll: Boolean(now.chosen) && innerWidth > 860 });
  } else if (!around[0]?.isConnected) {
    (around.find((node) => node.isConnected) ?? document.getElementById("view")).focus({
      preventScroll: true,
    });
  }
  if (document.activeElement.id === "view" || document.activeElement === document.body)
    find("key")?.focus();
  last = now;
  if (scrollTo !== undefined && !isLoading()) {
    window.scrollTo(0, scrollTo);
    scrollTo = undefined;
  }
}
