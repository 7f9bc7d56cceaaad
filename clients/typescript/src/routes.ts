/** Names for the types in `schema.ts`, which is generated from the server's OpenAPI schema. */

import type { components, paths } from "./schema.js";

/** The server sends every field, also those that have a default. */
type Whole<T> = T extends object ? { [K in keyof T]-?: Whole<T[K]> } : T;
type Json<T> = T extends { content: { "application/json": infer Body } } ? Body : never;
type Post<R extends Route> = paths[`/v1/${R}`]["post"];

export type Route = {
  [P in keyof paths]: P extends `/v1/${infer R}`
    ? R extends "watch" | "export"
      ? never
      : R
    : never;
}[keyof paths];
export type Request<R extends Route> = Partial<Json<NonNullable<Post<R>["requestBody"]>>>;
export type Answer<R extends Route> = Whole<Json<Post<R>["responses"][200]>>;

export type Memory = Whole<components["schemas"]["Memory"]>;
export type Entity = Whole<components["schemas"]["Entity"]>;
export type Context = Whole<components["schemas"]["Context"]>;
export type Operation = Whole<components["schemas"]["Operation"]>;
export type Receipt = Whole<components["schemas"]["Written"]>;
