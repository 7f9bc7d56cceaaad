/** One user's calls. They are those of the Python client, with options named as on the wire. */

import type { Answer, Entity, Memory, Operation, Receipt, Request, Route } from "./routes.js";
import { MemstreamError, type Transport } from "./transport.js";

export interface Labels {
  tenant?: string;
  /** Writes belong to it, and reads see it and what belongs to no project. */
  project?: string;
  /** These two label writes, and do not narrow reads. */
  agent?: string;
  conversation?: string;
}

type Options<R extends Route, Given extends string = never> = Omit<
  Request<R>,
  "type" | "tenant" | "user" | "project" | "cursor" | Given
>;
export type Message = string | { role: string; content?: unknown; parts?: unknown; name?: string };
export type Step = string | { text: string; status?: NonNullable<Memory["steps"]>[0]["status"] };
type Paged = "memories" | "plans" | "records" | "log";

/** A write returns once it is durable. A read waits for this object's earlier writes. */
export class Scope {
  readonly #transport: Transport;
  readonly #owner: { user: string; tenant?: string; project?: string };
  readonly #writer: Labels;
  #lastToken: string | undefined;

  constructor(
    transport: Transport,
    user: string,
    { tenant, project, agent, conversation }: Labels,
  ) {
    this.#transport = transport;
    this.#owner = { user, tenant, project };
    this.#writer = { agent, conversation };
  }

  /** The owner comes last, so that no option can name another user. */
  #call<R extends Route>(route: R, fields: object): Promise<Answer<R>> {
    return this.#transport.call(route, { ...fields, ...this.#owner } as unknown as Request<R>);
  }

  async #write(
    route: Route,
    fields: { id?: unknown; [name: string]: unknown },
    labels = this.#writer,
  ) {
    const id = fields.id ?? crypto.randomUUID();
    const receipt = (await this.#call(route, { ...labels, ...fields, id })) as Receipt;
    this.#lastToken = receipt.token || this.#lastToken;
    return receipt;
  }

  #read<R extends Route>(
    route: R,
    fields: { after?: string | string[] | null; [name: string]: unknown },
  ) {
    return this.#call(route, {
      ...fields,
      after: [this.#lastToken ?? [], fields.after ?? []].flat(),
    });
  }

  async *#items<R extends Paged>(route: R, fields: object): AsyncGenerator<Answer<R>["items"][0]> {
    let cursor: string | null = null;
    do {
      const page: Answer<Paged> = await this.#read<Paged>(route, { ...fields, cursor });
      yield* page.items as Answer<R>["items"][0][];
      cursor = page.next;
    } while (cursor);
  }

  /** Record a text, or messages in the form of OpenAI, Anthropic or the AI SDK. */
  add(messages: Message | Message[], options: Options<"add", "messages"> = {}) {
    return this.#write("add", { ...options, messages });
  }

  /** Record an action. `create`, `edit`, `copy`, `move` and `delete` change artifacts. */
  act(action: string, target: string, options: Options<"act", "action" | "target"> = {}) {
    return this.#write("act", { ...options, action, target });
  }

  /** Record a fact. A later one with the same `key` supersedes it. */
  remember(text: string, options: Options<"remember", "text"> = {}) {
    return this.#write("remember", { ...options, text });
  }

  update(memory_id: string, text: string, options: Options<"update", "memory_id" | "text"> = {}) {
    return this.#write("update", { ...options, memory_id, text });
  }

  addDocument(
    text: string,
    source: string,
    options: Options<"add_document", "text" | "source"> = {},
  ) {
    return this.#write("add_document", { ...options, text, source });
  }

  /** Record where a task stands. It replaces the plan of the same name. */
  plan(name: string, steps: Step[], options: Options<"plan", "name" | "steps"> = {}) {
    return this.#write("plan", { ...options, name, steps });
  }

  /** Keep a JSON value exactly. With `if_version`, it throws `Conflict` at any other version. */
  put(key: string, value: unknown, options: Options<"put", "key" | "value"> = {}) {
    return this.#write("put", { ...options, key, value });
  }

  configure(options: { implicit: boolean }) {
    return this.#write("configure", options);
  }

  pin(memory_id: string) {
    return this.#write("pin", { memory_id });
  }

  unpin(memory_id: string) {
    return this.#write("unpin", { memory_id });
  }

  /** Hide a memory or a conversation. It can be undone. */
  forget(what: string | { conversation: string }) {
    return this.#write("forget", selecting(what), { agent: this.#writer.agent });
  }

  /** Remove a memory, a conversation or everything, for good. */
  erase(what: string | { conversation: string } | { everything: true }) {
    return this.#write("erase", selecting(what), { agent: this.#writer.agent });
  }

  /** Take back an operation; by default, this agent's latest. */
  undo(operation_id?: string) {
    return this.#write("undo", { operation_id });
  }

  /** Undo all that matches: after an operation or a time, by an agent, in a conversation. */
  rollback(options: Options<"rollback", "by">) {
    return this.#write("rollback", { ...options, by: this.#writer.agent }, {});
  }

  /** The operation of a write, once its effects can be read. */
  wait({ id, token }: Receipt): Promise<Operation> {
    return this.#call("wait", { id, after: token });
  }

  /** The memories that best answer the query. */
  async recall(query: string, options: Options<"recall", "query"> = {}): Promise<Memory[]> {
    return (await this.#read("recall", { ...options, query })).items;
  }

  /** A block for the prompt, in `.text`. */
  context(query?: string, options: Options<"context", "query"> = {}) {
    return this.#read("context", { ...options, query });
  }

  get(memory_id: string): Promise<Memory> {
    return this.#read("get", { memory_id });
  }

  history(memory_id: string) {
    return this.#read("history", { memory_id });
  }

  async fetch(key: string, options: Options<"fetch", "key"> = {}): Promise<Memory | null> {
    return (await this.#read("fetch", { ...options, key })).record;
  }

  async entities(): Promise<Entity[]> {
    return (await this.#read("entities", {})).items;
  }

  /** By a name, or a relation such as "my sister". */
  entity(name: string): Promise<Entity> {
    return this.#read("entity", { name });
  }

  /** This and the next three are for `for await`. */
  memories(options: Options<"memories", "limit"> = {}) {
    return this.#items("memories", options);
  }

  plans(options: Options<"plans", "limit"> = {}) {
    return this.#items("plans", options);
  }

  records(options: Options<"records", "limit"> = {}) {
    return this.#items("records", options);
  }

  log(options: Options<"log", "limit"> = {}) {
    return this.#items("log", options);
  }
}

function selecting(what: string | object): Record<string, unknown> {
  if (!what) throw new MemstreamError("InvalidInput", "name a memory or a conversation");
  return typeof what === "string" ? { memory_id: what } : { ...what };
}
