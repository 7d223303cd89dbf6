// memd for pi. `memd setup` writes this file and `memd uninstall` removes it.

import { existsSync } from "node:fs";
import { applyEdits, askSign, editedText, listTools, NO_SUBTASKS, runCommand, Session } from "../shim.js";
import { loginOf, repeatable } from "./login.js";

const RESERVED_TOKENS = 16_384; // What pi keeps free, unless its settings say otherwise.
const TRIGGERS = { manual: "manual", threshold: "proactive", overflow: "reactive" };

const FORM = {
  fromText: (text) => ({ role: "user", content: [{ type: "text", text }], timestamp: 0 }),
  isSummary: (message) => message.role === "compactionSummary",
  edited(message, edit) {
    if (message.content === undefined) return message; // A shell escape or a summary.
    let blocks =
      typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;
    if (edit.part === "thinking") blocks = blocks.filter((block) => block.type !== "thinking");
    else if (edit.part === "call")
      blocks = blocks.filter((block) => block.type !== "toolCall" || block.id !== edit.call);
    else if (edit.op === "remove") blocks = [];
    else blocks = editedText(blocks, edit, (block) => block.type === "image");
    // Even an empty result has to stay, for the sake of its call.
    const stays = blocks.length || (message.role === "toolResult" && edit.part !== "result");
    return stays ? { ...message, content: blocks } : null;
  },
};

/** The messages of a request bear no ids, so each is looked up among the session's entries. */
function identified(messages, manager) {
  const key = (message) => `${message.role} ${message.timestamp} ${message.toolCallId}`;
  const ids = new Map();
  for (const { sourceEntry, messages: own } of manager.buildSessionProjection().entries) {
    for (const message of own) ids.set(key(message), [...(ids.get(key(message)) ?? []), sourceEntry.id]);
  }
  return messages.map((message) => ({ id: ids.get(key(message))?.shift(), message }));
}

/** pi takes any cut on trust: an unknown id would lose the tail, and a result's would orphan it. */
function checkCut(branch, id) {
  const entry = branch.find((entry) => entry.id === id);
  if (id !== null && (!entry || entry.message?.role === "toolResult")) {
    throw new Error("The cut is not at the start of a round on pi's current branch.");
  }
}

function limits(model, settings = {}) {
  if (!model?.contextWindow) return {};
  const own = settings.modelOverrides?.[`${model.provider}/${model.id}`];
  const threshold = model.contextWindow - (own?.reserveTokens ?? settings.reserveTokens ?? RESERVED_TOKENS);
  const compacts = settings.enabled !== false && threshold >= 1000;
  return {
    window: model.contextWindow,
    max_output: model.maxTokens || null,
    threshold: compacts ? threshold : null,
  };
}

/** pi redraws its chat after a compaction, which wipes a notification. Its status line stays. */
function show(ctx, text, level) {
  if (!ctx.hasUI) return console.error(text);
  ctx.ui.setStatus("memd", text);
  if (level !== "info") ctx.ui.notify(text, level);
}

function callerOf(ctx) {
  return { project: ctx.cwd, transcript: ctx.sessionManager.getSessionFile() };
}

async function showSign(ctx) {
  const sign = await askSign("pi", callerOf(ctx));
  if (ctx.hasUI) ctx.ui.setStatus("memd", sign || undefined);
}

/** pi stores a prompt template as if the person had typed it, so the message is marked with what they did. */
function markTemplates(pi) {
  let waiting = []; // What was typed and has not become a message yet, in the order in which it will.

  pi.on("input", ({ text, streamingBehavior }) => {
    const later = (input) => input.streamingBehavior === "followUp";
    waiting = [...(streamingBehavior ? waiting : []), { text, streamingBehavior }];
    waiting.sort((one, other) => later(one) - later(other));
  });

  pi.on("message_end", ({ message }) => {
    if (message.role !== "user") return undefined;
    const text = typeof message.content === "string" ? message.content : message.content[0]?.text;
    const unchanged = waiting.findIndex((input) => input.text === text);
    const typed = waiting.splice(Math.max(unchanged, 0), 1)[0]?.text;
    const names = ({ name, source }) => source === "prompt" && typed?.split(/\s/)[0] === `/${name}`;
    const isTemplate = unchanged < 0 && pi.getCommands().some(names);
    return isTemplate ? { message: { ...message, memdTyped: typed } } : undefined;
  });
}

export default function memd(pi) {
  const sessions = new Map();
  const offered = new Set();
  const shutdown = new AbortController();

  /** Nothing for a session that is kept in memory only: memd has no file to read. */
  function sessionOf(ctx) {
    const transcript = ctx.sessionManager.getSessionFile();
    if (!transcript) return undefined;
    if (!sessions.has(transcript))
      sessions.set(transcript, new Session("pi", ctx.sessionManager.getSessionId()));
    const session = sessions.get(transcript);
    session.show = (text, level) => show(ctx, text, level);
    session.opening = { transcript, project: ctx.cwd, ...limits(ctx.model, pi.getSettings?.().compaction) };
    return session;
  }

  function on(name, handler) {
    pi.on(name, (event, ctx) => {
      const session = sessionOf(ctx);
      return session?.attempt(() => handler(session, event, ctx));
    });
  }

  async function offerTools() {
    for (const { name, description, input_schema: parameters } of await listTools()) {
      if (offered.has(name)) continue;
      offered.add(name);
      const execute = async (_id, input, _signal, _update, ctx) => {
        const session = sessionOf(ctx);
        if (!session) throw new Error("This session is not saved, so memd knows nothing of it.");
        return { content: [{ type: "text", text: await session.callTool(name, input) }] };
      };
      pi.registerTool({ name, label: name, description, parameters, execute });
    }
  }

  pi.registerCommand("memd", {
    description: "How this session stands, its memory, notes and pausing",
    async handler(words, ctx) {
      const { text, for_agent: content } = await runCommand("pi", callerOf(ctx), words);
      if (content) pi.sendMessage({ customType: "memd", content, display: false }, { deliverAs: "nextTurn" });
      await showSign(ctx);
      if (ctx.hasUI) ctx.ui.notify(text, "info");
      else console.error(text);
    },
  });

  markTemplates(pi);

  on("session_start", (_session, _event, ctx) => showSign(ctx));

  on("before_agent_start", async (session, { prompt }, ctx) => {
    await Promise.all([offerTools(), showSign(ctx)]);
    const content = await session.contextFor(prompt, !existsSync(session.opening.transcript));
    return content ? { message: { customType: "memd", content, display: false } } : undefined;
  });

  on("context", async (session, { messages }, { sessionManager: manager }) => {
    await session.refreshView(manager.getLeafId());
    if (!session.edits.length) return undefined;
    const order = manager.getBranch().map((entry) => entry.id);
    return { messages: applyEdits(identified(messages, manager), order, session.edits, FORM) };
  });

  on("before_provider_request", (session, { payload }) => {
    session.sent = repeatable(payload);
  });

  on("message_end", (session, { message }, ctx) => {
    if (message.role !== "assistant" || ["error", "aborted"].includes(message.stopReason)) return;
    const login = loginOf(ctx, message, shutdown.signal);
    if (message.stopReason === "toolUse") setImmediate(() => session.lend(login)); // Once pi has stored it.
    else session.lendAtRest(login);
  });

  on("turn_end", (session, event, { sessionManager }) => {
    const fold = session.unrecorded;
    if (!fold) return undefined;
    session.unrecorded = null;
    const firstKeptEntryId = fold.keep_from ?? event.messageEntryId; // This response came after the fold.
    checkCut(sessionManager.getBranch(), firstKeptEntryId);
    return { entries: [...event.entries, { type: "compaction", summary: fold.summary, firstKeptEntryId }] };
  });

  on("session_before_compact", async (session, event) => {
    const { branchEntries: branch, customInstructions: focus, preparation, reason } = event;
    const request = { leaf: branch.at(-1).id, trigger: TRIGGERS[reason], focus };
    const served = await session.compact(request, ({ keep_from }) => checkCut(branch, keep_from));
    if (!served) return undefined;
    const { summary, keep_from: firstKeptEntryId } = served;
    return { compaction: { summary, firstKeptEntryId, tokensBefore: preparation.tokensBefore } };
  });

  on("session_compact", (session) => session.forgetView());
  on("session_tree", (session) => session.forgetView());
  on("tool_call", (session, { toolName }) => {
    const refused = session.noSubtasks && ["subagent", "task"].includes(toolName);
    return refused ? { block: true, reason: NO_SUBTASKS } : undefined;
  });
  pi.on("session_shutdown", () => shutdown.abort());
}
