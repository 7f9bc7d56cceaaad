/** The TypeScript client of memstream. It talks to `memstream serve`. */

import type { Answer, Request, Route } from "./routes.js";
import { type Labels, Scope } from "./scope.js";
import { type Settings, Transport } from "./transport.js";

export type { Context, Entity, Memory, Operation, Receipt } from "./routes.js";
export type { Labels, Message, Scope, Step } from "./scope.js";
export { type ErrorKind, MemstreamError, type Settings } from "./transport.js";

export interface Client {
  /** One user's memory. */
  scope(user: string, labels?: Labels): Scope;
  /** Any route of the server, with the types of its OpenAPI schema. */
  call<R extends Route>(route: R, request: Request<R>): Promise<Answer<R>>;
}

export function connect(settings: Settings = {}): Client {
  const transport = new Transport(settings);
  return {
    scope: (user, labels = {}) => new Scope(transport, user, labels),
    call: (route, request) => transport.call(route, request),
  };
}
