// What the page has asked for, and the state of each request. A view calls `need` as it draws.

import { post } from "./api.js";

const RETRY_SECONDS = 2;
const slots = new Map();
let needed = new Set();

export const redraw = () => dispatchEvent(new Event("redraw"));

// Gives `{ data, error, loading }`. While a request with the same `about` is under way, the last
// answer stays. With `every`, it is asked again after that many seconds.
export function need(name, path, body, { about = body, every, seconds } = {}) {
  needed.add(name);
  const [subject, request] = [about, body].map((value) => JSON.stringify([path, value]));
  if (slots.get(name)?.subject !== subject) slots.set(name, { subject });
  const slot = slots.get(name);
  const lasting = slot.error?.status < 500 && slot.error.status !== 429;
  const pause = slot.error && !lasting ? RETRY_SECONDS : (every ?? Infinity);
  const due = slot.request !== request || slot.stale || Date.now() >= slot.ended + 1000 * pause;
  if (due && !slot.loading) ask(slot, request, post(path, body, { seconds }));
  return slot;
}

async function ask(slot, request, answer) {
  Object.assign(slot, { request, loading: true, stale: false });
  try {
    Object.assign(slot, { data: await answer, error: null });
  } catch (error) {
    // After a refusal, such as for what has been erased, the last answer must not stay.
    Object.assign(slot, { data: error.status < 500 ? undefined : slot.data, error });
  }
  Object.assign(slot, { loading: false, ended: Date.now() });
  redraw();
}

// Ask again for everything, as after a write.
export function refresh(but) {
  for (const [name, slot] of slots) slot.stale ||= name !== but;
  redraw();
}

export const forgetAll = () => slots.clear();
export const isLocked = () => [...slots.values()].some((slot) => slot.error?.status === 401);
export const isLoading = () => [...slots].some(([name, slot]) => name !== "status" && !slot.ended);

// Draws, and drops the answers that the page no longer needs.
export function drawing(draw) {
  needed = new Set();
  draw();
  for (const name of slots.keys()) if (!needed.has(name)) slots.delete(name);
}
