// Requests to the server. The key lives only as long as the browser's tab.

const KEY = "memstream key";

export const session = {};

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

export function useKey(key) {
  if (key) sessionStorage.setItem(KEY, key);
  else sessionStorage.removeItem(KEY);
}

async function post(path, body) {
  const headers = { "content-type": "application/json" };
  if (hasKey()) headers.authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  let answer;
  try {
    answer = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  } catch {
    throw Object.assign(new Error("The server cannot be reached."), { unanswered: true });
  }
  const found = await answer.json().catch(() => null);
  if (answer.ok && found) return found;
  const error = new Error(found?.message ?? `The server answered ${answer.status}.`);
  error.status = answer.status;
  error.unanswered = !found; // cut off, or a proxy's own answer
  if (answer.status === 401) dispatchEvent(new Event("locked"));
  throw error;
}

const inTenant = (body) => ({ tenant: session.chosen, ...body });

export const call = (route, body = {}) => post(`../v1/${route}`, inTenant(body));
export const look = (route, body = {}) => post(`api/${route}`, inTenant(body));

// In a rollback, `agent` would select whose operations to undo.
export const command = (route, body) =>
  call(route, { [route === "rollback" ? "by" : "agent"]: "console", ...body });
