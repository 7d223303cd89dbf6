// memd's mod for Claude Code. It carries messages to the daemon, which makes every decision, and
// leaves Claude Code to itself whenever the daemon declines or does not answer.

const SOCKET = "__MEMD_SOCKET__";
const TOOLS = "__MEMD_TOOLS__";
const HOST = "/v1/hosts/claude-code";
const COMMAND = {
  name: "memd",
  description: "How this session stands, its memory, notes and pausing",
  argumentHint: "[help]",
  immediate: true,
};

const PULSE_SOCKET = SOCKET.replace(/\.sock$/, ".up"); // Open only while a daemon serves.
const START_MS = 8_000; // systemd holds a request while the daemon starts.
const PULSE_MS = 800; // All that a frozen daemon costs.
const LONGEST_MS = 300_000; // Some strategies wait for a model.
const THRESHOLD_MARGIN = 13_000; // How far the usual threshold lies under the window that is usable.
const LEAST_THRESHOLD = 1_000; // That the daemon takes.
const WRITTEN_MS = 300; // The transcript lags behind a response.
const AT_REST_MS = 2_000; // A client that was run for one prompt has quit by then, and is spared the cost.

const told = new Set();
const summaries = new Map(); // By marker: what to answer Claude Code's own summarising request with.
const lending = new Set(); // The agents, the main one being undefined, for which a job is sought or run.
let sign = "";
let knownLimits; // Asking has Claude Code count its whole context, so it is done once in a turn.

export function register(on) {
  on("session.start", async ($, e, next) => {
    for (const { name, description, input_schema } of TOOLS) {
      await $.tool.register({ name, description, inputSchema: input_schema, isDeferred: false });
    }
    await $.command.register(COMMAND);
    $.clock.after(0, () => showSign($));
    return next(e);
  });

  // Among the footer's labels, since a mod's status line is drawn as a warning.
  on("ui.render", { component: "SessionMode" }, ($, e, next) =>
    next(sign ? { ...e, props: { ...e.props, modes: [...e.props.modes, sign] } } : e),
  );

  on("command.run", { command: COMMAND.name }, async ($, e) => {
    const typed = { ...(await caller($)), words: e.args };
    const shown = await ask($, `${HOST}/command`, typed).catch((error) => ({ text: error.message }));
    await showSign($);
    return { text: shown.text, context: shown.for_agent ? [shown.for_agent] : [], isTextDisplayOnly: true };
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
    const started = Date.now();
    let answer;
    try {
      answer = await ask($, `${HOST}/compact`, await describe($, e));
    } catch (error) {
      if (e.trigger !== "precompute") await tellOnce($, `${error.message} Claude Code compacts by itself.`);
      return next(e);
    }
    if (answer.skip) return { skip: answer.skip };
    return throughEngine($, e, next, answer, started);
  });

  on("http.fetch", ($, e, next) => {
    const body = next.origin.plugin === "engine" && typeof e.init?.body === "string" ? e.init.body : "";
    const held = [...summaries].find(([marker]) => body.includes(marker))?.[1];
    if (!held) return next(e);
    // Bedrock's stream is binary, which a mod cannot return. After a 404, Claude Code asks without one.
    if (e.url.endsWith("/invoke-with-response-stream")) return { value: response(404, "text/plain", "") };
    held.taken = true;
    return { value: asModelReply(`<summary>${held.summary}</summary>`, JSON.parse(body).stream) };
  });

  on("turn.start", ($, e, next) => {
    if (!e.agentId) knownLimits = undefined;
    return next(e);
  });

  on("tool.call", ($, e, next) => {
    $.clock.after(WRITTEN_MS, () => lendLogin($, e.agentId));
    return next(e);
  });

  on("turn.complete", ($, e, next) => {
    if (!e.agentId) $.clock.after(0, () => showSign($));
    if (!e.agentId) $.clock.after(AT_REST_MS, () => lendLogin($));
    return next(e);
  });
}

// Claude Code compacts as usual, and so runs its hooks and restores skills, plan and files, but memd is its
// summariser. Only some endpoints get a label on that request, so the mod marks it with a message of its own.
async function throughEngine($, e, next, answer, started) {
  const marker = `memd-${Math.random().toString(36).slice(2)}`;
  const held = { summary: answer.summary, taken: false };
  summaries.set(marker, held);
  // Not in first place: whatever comes before an earlier summary is left out of the request.
  const marked = { ...e, messages: e.messages.toSpliced(1, 0, userMessage(marker)) };
  const result = await next(marked).finally(() => summaries.delete(marker));
  if (result.skip) return result;
  if (!held.taken) {
    const reason = "Claude Code wrote a summary without asking memd.";
    await tellOnce($, reason);
    await ask($, `/v1/sessions/${encodeURIComponent(answer.session)}/declined`, { reason }).catch(() => {});
    return result;
  }
  $.ui.log(answer.notice.replace(/\d+ ms$/, `${Date.now() - started} ms`)); // The daemon knows only its part.
  // Claude Code tidies what it takes for a model's answer. Blank lines may go, but no words.
  const [first] = result.messages;
  const isWhole = withoutBlankLines(first.text).includes(withoutBlankLines(answer.summary));
  const tail = answer.keep.map((index) => e.messages[index]);
  return { messages: [isWhole ? first : userMessage(answer.summary), ...tail] };
}

async function describe($, e) {
  const { window, tokens } = e.agentId ? {} : (await $.session.usage()).context;
  return {
    transcript: await transcript($, e.agentId),
    trigger: e.trigger,
    focus: e.instructions,
    direct: false,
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

// Runs beside the agent, after a response. Unless `provider = "host"`, the daemon has no job to give.
async function lendLogin($, agentId) {
  if (lending.has(agentId)) return;
  lending.add(agentId);
  try {
    const session = await open($, agentId, agentId ? {} : (knownLimits ??= await limits($)));
    for (let job; (job = await nextJob($, session)).job; ) {
      await ask($, `${session}/jobs/${job.job}`, await complete($, job, agentId));
      if (job.side_request) return; // The next has to follow a response too, or the cache may be cold.
    }
  } catch {
    // The daemon is away; the next response asks again.
  } finally {
    lending.delete(agentId);
  }
}

async function limits($) {
  const { context } = await $.session.usage({ breakdown: "summary" });
  return { window: context.window, threshold: await threshold($, context.breakdown) };
}

// The threshold that Claude Code reports leaves out its percentage setting, which can only lower it.
async function threshold($, { autoCompactThreshold: reported } = {}) {
  const percent = Number.parseFloat(await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"));
  const share = Math.floor(((reported + THRESHOLD_MARGIN) * percent) / 100);
  return share > 0 && share < reported ? Math.max(share, LEAST_THRESHOLD) : reported;
}

async function nextJob($, session) {
  const { rateLimits } = await $.session.usage();
  const quota_used = Math.max(0, ...rateLimits.map((limit) => limit.percentUsed));
  return ask($, `${session}/jobs/next`, { quota_used, side_request: true });
}

// With `from`, this is `$.model.fork` as a single request. It shows a tool call, and serves subagents too.
async function complete($, { side_request, system, prompt, max_tokens }, agentId) {
  try {
    const asked = side_request ? { from: { agentId } } : { model: "haiku", system, maxTokens: max_tokens };
    const reply = await $.model.complete({ ...asked, prompt, timeoutMs: LONGEST_MS });
    if (reply.reason === "api-error") return { error: [reply.status, reply.error].join(" ") };
    const { input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens } = reply.usage;
    const calls = reply.content?.some((block) => block.type === "tool_use");
    return {
      text: reply.text ?? "",
      stop_reason: calls ? "tool_use" : reply.isAnswered ? "end_turn" : reply.reason,
      tokens: input_tokens + output_tokens + cache_read_input_tokens + cache_creation_input_tokens,
      cached_tokens: cache_read_input_tokens,
      output_tokens,
    };
  } catch (error) {
    return { error: error.message };
  }
}

async function showSign($) {
  const { text } = await ask($, `${HOST}/sign`, await caller($)).catch(() => ({ text: "not running" }));
  sign = text && `memd: ${text}`;
  $.ui.invalidate("ui.render");
}

async function caller($) {
  return { project: await $.session.root(), transcript: await transcript($) };
}

async function transcript($, agentId) {
  const { transcriptPath } = await $.session.info();
  return agentId ? transcriptPath.replace(/\.jsonl$/, `/subagents/agent-${agentId}.jsonl`) : transcriptPath;
}

async function open($, agentId, known = {}) {
  const session = await ask($, "/v1/sessions", { transcript: await transcript($, agentId), ...known });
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
  const reply = await Promise.race([request, pulse()]).catch(() => {
    throw new Error("The daemon is not answering; `memd doctor` says why.");
  });
  const answer = JSON.parse(reply.text);
  if (!reply.ok) throw new Error(answer.error.message);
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

function withoutBlankLines(text) {
  return text.replace(/\n+/g, "\n");
}

function asModelReply(text, isStreamed) {
  const usage = { input_tokens: 0, output_tokens: 0 };
  const message = { id: "msg_memd", type: "message", role: "assistant", model: "memd", content: [], usage };
  if (!isStreamed) {
    const whole = { ...message, content: [{ type: "text", text }], stop_reason: "end_turn" };
    return response(200, "application/json", JSON.stringify(whole));
  }
  const events = [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "end_turn", stop_sequence: null }, usage },
    { type: "message_stop" },
  ];
  const stream = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
  return response(200, "text/event-stream", stream);
}

function response(status, type, text) {
  return { status, ok: status === 200, headers: { "content-type": type }, text };
}
