/** Middleware for the AI SDK: each call gets the context block, and is recorded. */

import type { LanguageModelMiddleware } from "ai";
import type { Message, Scope } from "./scope.js";

type Prompt = Parameters<
  NonNullable<LanguageModelMiddleware["transformParams"]>
>[0]["params"]["prompt"];

export interface MemoryOptions {
  /** The block's most tokens. */
  budget?: number;
  /** Told when memory is down. The model is called all the same. */
  onError?: (error: unknown) => void;
}

const QUERY_CHARS = 10_000;
const PATIENCE_MS = 5000;

/** For `wrapLanguageModel({ model, middleware })`. */
export function memoryMiddleware(
  scope: Scope,
  options: MemoryOptions = {},
): LanguageModelMiddleware {
  const { budget, onError = (error) => console.warn(`memstream: ${error}`) } = options;

  async function attempt<T>(call: Promise<T>): Promise<T | undefined> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error("memory did not answer in time")), PATIENCE_MS);
    });
    try {
      return await Promise.race([call, late]);
    } catch (error) {
      onError(error);
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }

  function record(prompt: Prompt, reply: string) {
    const said = [...unanswered(prompt), { role: "assistant", content: reply }];
    return attempt(scope.add(said));
  }

  return {
    specificationVersion: "v3",

    async transformParams({ params }) {
      const asked = params.prompt.findLast((message) => message.role === "user");
      const query = textOf(asked?.content ?? []).slice(0, QUERY_CHARS);
      const block = await attempt(scope.context(query, { budget }));
      if (!block?.text) return params;
      // After the application's own instructions, so that those stay in a prompt cache.
      const place = params.prompt.findIndex((message) => message.role !== "system");
      return {
        ...params,
        prompt: params.prompt.toSpliced(place, 0, { role: "system", content: block.text }),
      };
    },

    async wrapGenerate({ doGenerate, params }) {
      const result = await doGenerate();
      await record(params.prompt, textOf(result.content));
      return result;
    },

    async wrapStream({ doStream, params }) {
      const result = await doStream();
      let reply = "";
      const stream: typeof result.stream = result.stream.pipeThrough(
        new TransformStream({
          transform(part, next) {
            if (part.type === "text-delta") reply += part.delta;
            next.enqueue(part);
          },
          async flush() {
            await record(params.prompt, reply);
          },
        }),
      );
      return { ...result, stream };
    },
  };
}

/** What the user has said since the model last spoke. Earlier calls recorded the rest. */
function unanswered(prompt: Prompt): Message[] {
  return prompt
    .slice(prompt.findLastIndex((message) => message.role === "assistant") + 1)
    .flatMap((message) => (message.role === "user" ? [textOf(message.content)] : []));
}

function textOf(parts: readonly { type: string; text?: string }[]): string {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}
