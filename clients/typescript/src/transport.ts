/** One request to the server, with retries, and its errors. */

import type { Answer, Request, Route } from "./routes.js";

export type ErrorKind = "InvalidInput" | "NotFound" | "Conflict" | "Denied" | "Unavailable";

/** After `Unavailable`, a write may still be stored. Send it again with the same `id`. */
export class MemstreamError extends Error {
  override name = "MemstreamError";

  constructor(
    readonly kind: ErrorKind,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export interface Settings {
  /** The address of `memstream serve`. */
  url?: string;
  key?: string;
  /** The most that one call may take, with its retries. */
  timeoutMs?: number;
}

const RETRIED = [429, 502, 503, 504];
const PAUSES_MS = [100, 400, 1000];

export class Transport {
  readonly #url: string;
  readonly #headers: Record<string, string>;
  readonly #timeoutMs: number;

  constructor({ url = "http://127.0.0.1:8420", key, timeoutMs = 30_000 }: Settings) {
    this.#url = url.replace(/\/$/, "");
    this.#headers = {
      "content-type": "application/json",
      ...(key && { authorization: `Bearer ${key}` }),
    };
    this.#timeoutMs = timeoutMs;
  }

  /** Every write has an id by now, so to send it twice does no harm. */
  async call<R extends Route>(route: R, request: Request<R>): Promise<Answer<R>> {
    const signal = AbortSignal.timeout(this.#timeoutMs);
    const sent = { method: "POST", headers: this.#headers, body: JSON.stringify(request), signal };
    for (let attempt = 0; ; attempt++) {
      const pause = signal.aborted ? undefined : PAUSES_MS[attempt];
      try {
        const response = await fetch(`${this.#url}/v1/${route}`, sent);
        const body = await response.json();
        if (response.ok) return body;
        if (pause === undefined || !RETRIED.includes(response.status)) {
          throw new MemstreamError(
            body.error ?? "Unavailable",
            body.message ?? response.statusText,
          );
        }
      } catch (cause) {
        if (cause instanceof MemstreamError) throw cause;
        if (pause === undefined) {
          throw new MemstreamError("Unavailable", `no answer from ${this.#url}`, { cause });
        }
      }
      await new Promise((resume) => setTimeout(resume, pause));
    }
  }
}
