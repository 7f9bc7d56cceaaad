// One request to the server. The key lives only as long as the browser's tab.

const KEY = "memstream key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

export function useKey(key) {
  if (key) sessionStorage.setItem(KEY, key);
  else sessionStorage.removeItem(KEY);
}

// A path such as "v1/undo" is a public route. Any other is one of the console's own.
export async function post(path, body, { seconds = 10, as = "json" } = {}) {
  const headers = { "content-type": "application/json" };
  if (hasKey()) headers.authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  const address = path.startsWith("v1/") ? `../${path}` : `api/${path}`;
  const signal = AbortSignal.timeout(seconds * 1000);
  let answer;
  let found;
  try {
    answer = await fetch(address, { method: "POST", headers, body: JSON.stringify(body), signal });
    found = await answer[answer.ok ? as : "json"]();
  } catch {
    const cause = signal.aborted ? "did not answer in time" : "cannot be reached";
    throw Object.assign(new Error(`The server ${cause}.`), { unanswered: true });
  }
  if (answer.ok) return found;
  const error = new Error(found.message ?? `The server answered ${answer.status}.`);
  throw Object.assign(error, { status: answer.status });
}
