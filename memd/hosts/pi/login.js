// Calls on pi's own login.
//
// A side request is the provider's last payload, as it was sent, with one more message. pi writes that
// message in the provider's form, so nothing here knows any provider.

import { LONGEST_WAIT_MS } from "../shim.js";

const MESSAGE_LISTS = ["messages", "input", "contents"];

/** A payload and the name of its list of messages, or null if it has none. */
export function repeatable(payload) {
  const list = MESSAGE_LISTS.find((name) => Array.isArray(payload?.[name]));
  return list ? { payload, list } : null;
}

/** Without its mark for the cache: the payload may have as many of those as the provider allows. */
function unmarked(message) {
  if (!Array.isArray(message.content)) return message;
  const blocks = message.content.filter((block) => !block.cachePoint);
  return { ...message, content: blocks.map(({ cache_control: _, ...block }) => block) };
}

/** What `Session.lend` needs, for the model that gave `response`. */
export function loginOf({ modelRegistry, model: chosen, sessionManager }, response, quitting) {
  const model = modelRegistry.find(response.provider, response.model) ?? chosen;
  const sessionId = sessionManager.getSessionId(); // Providers route by it, to the machine with the cache.

  async function call(systemPrompt, content, options) {
    const request = { systemPrompt, messages: [{ role: "user", content, timestamp: Date.now() }] };
    const signal = AbortSignal.any([quitting, AbortSignal.timeout(LONGEST_WAIT_MS)]);
    const reply = await modelRegistry.complete(model, request, { ...options, maxRetries: 0, signal });
    quitting.throwIfAborted();
    if (reply.stopReason === "error") return { error: reply.errorMessage ?? "" };
    const { totalTokens: tokens, cacheRead: cached_tokens, output: output_tokens } = reply.usage ?? {};
    const text = reply.content.map((block) => block.text ?? "").join("");
    return { text, stop_reason: reply.stopReason, tokens, cached_tokens, output_tokens };
  }

  return {
    complete: (job) => call(job.system, job.prompt, { maxTokens: job.max_tokens }),
    repeat({ payload, list }, prompt) {
      const onPayload = (own) => {
        const added = own[list].findLast(({ role }) => role === "user") ?? own[list].at(-1);
        return { ...payload, [list]: [...payload[list], unmarked(added)] };
      };
      // The agent keeps its WebSocket, and whatever thread the provider holds for it.
      return call(undefined, prompt, { onPayload, sessionId, transport: "sse", disableContinuation: true });
    },
  };
}
