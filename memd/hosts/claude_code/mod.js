// memd's mod for Claude Code. It carries messages to the daemon, which makes every decision, and
// leaves Claude Code to itself whenever the daemon declines or does not answer.

const SOCKET = "__MEMD_SOCKET__";
const TOOLS = "__MEMD_TOOLS__";

const PULSE_SOCKET = SOCKET.replace(/\.sock$/, ".up"); // Open only while a daemon serves.
const START_MS = 8_000; // systemd holds a request while the daemon starts.
const PULSE_MS = 800; // All that a frozen daemon costs.
const LONGEST_MS = 300_000; // Some strategies wait for a model.

const told = new Set();
const summaries = new Map(); // By agent: what to answer Claude Code's own summarising request with.
let labelsRequests = false; // Whether Claude Code marks that request, which depends on the endpoint.
let wasBypassed = false;
let lending = false;

export function register(on) {
  on("session.start", async ($, e, next) => {
    for (const { name, description, input_schema } of TOOLS) {
      await $.tool.register({ name, description, inputSchema: input_schema, isDeferred: false });
    }
    return next(e);
  });

  on("tool.run", { tool: /^mcp__memd__/ }, async ($, e) => {
    const { tool, tool_use_id, agentId, ...input } = e;
    try {
      const session = await open($, agentId);
      return { result: (await ask($, `${session}/tools/${tool.split("__")[2]}`, input)).text };
    } catch (error) {
      return { deny: error.message };
    }
  });

  on("session.compact", async ($, e, next) => {
    const direct = !labelsRequests || wasBypassed;
    let answer;
    try {
      answer = await ask($, "/v1/hosts/claude-code/compact", await describe($, e, direct));
    } catch (error) {
      if (e.trigger !== "precompute") await tellOnce($, `${error.message} Claude Code compacts by itself.`);
      return next(e);
    }
    if (answer.skip) return { skip: answer.skip };
    const tail = answer.keep.map((index) => e.messages[index]);
    if (direct) {
      $.ui.log(answer.notice);
      return { messages: [userMessage(answer.summary), ...tail] };
    }
    return throughEngine($, e, next, answer, tail);
  });

  on("http.fetch", ($, e, next) => {
    if (next.origin.plugin !== "engine") return next(e);
    const headers = e.init?.headers ?? {};
    labelsRequests ||= "x-claude-code-request-class" in headers && /\/v1\/messages(\?|$)/.test(e.url);
    const held = "x-claude-code-compaction" in headers && summaries.get(headers["x-claude-code-agent-id"]);
    if (!held) return next(e);
    held.taken = true;
    return { value: asModelReply(`<summary>${held.summary}</summary>`) };
  });

  on("turn.complete", ($, e, next) => {
    if (!e.agentId) $.clock.after(0, () => lendLogin($));
    return next(e);
  });
}

// Claude Code compacts as usual, and so restores skills, plan mode and files, but memd is its summariser.
async function throughEngine($, e, next, answer, tail) {
  const held = { summary: answer.summary, taken: false };
  summaries.set(e.agentId, held);
  const result = await next(e).finally(() => summaries.delete(e.agentId));
  if (result.skip) return result;
  if (!held.taken) {
    wasBypassed = true;
    const reason = "Claude Code wrote a summary without asking memd.";
    await tellOnce($, `${reason} memd takes another route from now on.`);
    await ask($, `/v1/sessions/${encodeURIComponent(answer.session)}/declined`, { reason }).catch(() => {});
    return result;
  }
  $.ui.log(answer.notice);
  // Claude Code tidies what it takes for a model's answer, and cuts it at a quoted `</summary>`.
  const [first] = result.messages;
  return { messages: [first.text.includes(answer.summary) ? first : userMessage(answer.summary), ...tail] };
}

async function describe($, e, direct) {
  const { window, tokens } = e.agentId ? {} : (await $.session.usage()).context;
  return {
    transcript: await transcript($, e.agentId),
    trigger: e.trigger,
    focus: e.instructions,
    direct,
    window,
    tokens,
    rows: e.messages.map((message) => ({
      handle: message.handle,
      role: message.role,
      size: sizeOf(message),
      calls: message.toolUses.map((call) => call.tool_use_id),
      results: (message.toolResults ?? []).map((result) => result.tool_use_id),
    })),
  };
}

// Runs after a turn, never in one. Unless `provider = "host"`, the daemon has no job to give.
async function lendLogin($) {
  if (lending) return;
  lending = true;
  try {
    const { context } = await $.session.usage({ breakdown: "summary" });
    const limits = { window: context.window, threshold: context.breakdown?.autoCompactThreshold };
    const session = await open($, undefined, limits);
    for (let job; (job = await nextJob($, session)).job; ) {
      await ask($, `${session}/jobs/${job.job}`, await complete($, job));
    }
  } catch {
    // The daemon is away; the next turn asks again.
  } finally {
    lending = false;
  }
}

async function nextJob($, session) {
  const { rateLimits } = await $.session.usage();
  const quota_used = Math.max(0, ...rateLimits.map((limit) => limit.percentUsed));
  return ask($, `${session}/jobs/next`, { quota_used });
}

async function complete($, { system, prompt, max_tokens }) {
  try {
    const request = { model: "haiku", system, prompt, maxTokens: max_tokens, timeoutMs: 120_000 };
    const reply = await $.model.complete(request);
    if (!reply.isAnswered) return { error: [reply.reason, reply.status, reply.error].join(" ").trim() };
    return { text: reply.text, tokens: reply.usage.input_tokens + reply.usage.output_tokens };
  } catch (error) {
    return { error: error.message };
  }
}

async function transcript($, agentId) {
  const { transcriptPath } = await $.session.info();
  return agentId ? transcriptPath.replace(/\.jsonl$/, `/subagents/agent-${agentId}.jsonl`) : transcriptPath;
}

async function open($, agentId, limits = {}) {
  const session = await ask($, "/v1/sessions", { transcript: await transcript($, agentId), ...limits });
  return `/v1/sessions/${encodeURIComponent(session.id)}`;
}

// Waits for as long as the daemon shows that it is alive.
async function ask($, route, body) {
  const init = { method: "POST", body: JSON.stringify(body), socketPath: SOCKET, timeoutMs: LONGEST_MS };
  let settled = false;
  const request = $.http.fetch(`http://memd${route}`, init).finally(() => (settled = true));
  const pulse = async () => {
    while (!settled) {
      await checkPulse($);
      await new Promise((resolve) => $.clock.after(PULSE_MS, resolve));
    }
  };
  const response = await Promise.race([request, pulse()]).catch(() => {
    throw new Error("The daemon is not answering; `memd doctor` says why.");
  });
  const answer = JSON.parse(response.text);
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

// Fails if the daemon is frozen. One that is starting refuses the pulse at once, and is waited for.
async function checkPulse($) {
  const health = (socketPath, timeoutMs) => $.http.fetch("http://memd/v1/health", { socketPath, timeoutMs });
  let late = false;
  $.clock.after(PULSE_MS / 2, () => (late = true));
  await health(PULSE_SOCKET, PULSE_MS).catch((error) => (late ? Promise.reject(error) : health(SOCKET, START_MS)));
}

async function tellOnce($, text) {
  const key = `${await $.session.id()} ${text}`;
  if (!told.has(key)) $.ui.log(text);
  told.add(key);
}

function sizeOf({ text, toolUses, toolResults = [] }) {
  const parts = [text, ...toolUses.map((call) => JSON.stringify(call.input)), ...toolResults.map((r) => r.text)];
  return parts.reduce((size, part) => size + part.length, 0);
}

function userMessage(text) {
  return { role: "user", text, toolUses: [] };
}

function asModelReply(text) {
  const usage = { input_tokens: 0, output_tokens: 0 };
  const message = { id: "msg_memd", type: "message", role: "assistant", model: "memd", content: [], usage };
  const events = [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "end_turn", stop_sequence: null }, usage },
    { type: "message_stop" },
  ];
  const stream = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
  return { status: 200, ok: true, headers: { "content-type": "text/event-stream" }, text: stream };
}
