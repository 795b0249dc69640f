// A plugin of opencode's interface. It tells the terminal's companion what happens, in the words of
// the other agents' hooks, and turns a ring into a prompt for the conversation on screen.

import net from "node:net";
import path from "node:path";
import { parseArgs } from "node:util";

const COMPANION = process.env.THREADPOST_COMPANION;
const ANSWER_MILLISECONDS = 1000;
const LOOK_MILLISECONDS = 200;
const CAPTION_MILLISECONDS = 20_000;

/** The companion's answer to an event, or "" where it has none or is gone. */
function exchange(event) {
  return new Promise((resolve) => {
    let answer = "";
    const socket = net.connect(COMPANION);
    socket.setEncoding("utf8").setTimeout(ANSWER_MILLISECONDS, () => socket.destroy());
    socket.on("data", (text) => (answer += text));
    socket.on("error", () => resolve("")).on("close", () => resolve(answer));
    socket.write([process.pid, "", "", JSON.stringify(event), ""].join("\0"));
  });
}

/** The agent and the model of the command line, for a conversation that a ring starts. */
function chosenAtStart() {
  const options = { agent: { type: "string" }, model: { type: "string", short: "m" } };
  const { agent, model } = parseArgs({ options, strict: false }).values;
  const [providerID, ...name] = model?.split("/") ?? [];
  return { agent, model: model && { providerID, modelID: name.join("/") } };
}

async function tui(api) {
  let current; // The conversation, never one of its subagents.
  let turn; // While it has one: its error, and why its last answer ended.
  let awaitedPrompt; // A user's message whose text is still to come.
  let route;
  let captions = [];
  let told = Promise.resolve();
  const finishedParts = new Set();
  const subagents = new Set(); // Those that are at work.

  const rootOf = (id) => {
    const parent = api.state.session.get(id)?.parentID;
    return parent ? rootOf(parent) : id;
  };

  async function prompt(text) {
    if (!current) {
      current = (await api.client.session.create({}, { throwOnError: true })).data.id;
      api.route.navigate("session", { sessionID: current });
    }
    // Without these it would fall back to its default agent, which may do more than the chosen one.
    const last = api.state.session.messages(current).findLast((it) => it.role === "user");
    const { agent, model } = last ?? chosenAtStart();
    const parts = [{ type: "text", text }];
    const request = { sessionID: current, agent, model, variant: model?.variant, parts };
    await api.client.session.promptAsync(request, { throwOnError: true });
  }

  async function obey({ systemMessage, hookSpecificOutput }) {
    if (systemMessage) {
      // A toast replaces the one before it, which may not have been read yet.
      const recent = captions.filter(({ at }) => at > Date.now() - CAPTION_MILLISECONDS);
      captions = [...recent.slice(-2), { text: systemMessage, at: Date.now() }];
      const message = captions.map(({ text }) => text).join("\n");
      api.ui.toast({ title: "Threadpost", message, duration: CAPTION_MILLISECONDS });
    }
    // A prompt during a turn joins it at its next step.
    if (hookSpecificOutput) await prompt(hookSpecificOutput.additionalContext);
  }

  /** `fields` may be a promise. The events stay in their order. */
  function tell(name, fields) {
    const has_background = [...subagents].some((id) => rootOf(id) === current);
    const event = { hook_event_name: name, session_id: current, has_background };
    told = told
      .then(async () => exchange({ ...event, ...(await fields) }))
      .then((answer) => answer && obey(JSON.parse(answer)))
      .catch(() => {});
  }

  /** The permission rules of one of its agents, such as `build` or `plan`. */
  async function rulesOf(name) {
    const agents = await api.client.app.agents().catch(() => ({}));
    const own = agents.data?.find((it) => it.name === name)?.permission ?? [];
    return [...own, ...(api.state.session.get(current)?.permission ?? [])];
  }

  function show(id, source) {
    current = id;
    turn = undefined;
    tell("SessionStart", { source });
  }

  function lookAtTheScreen() {
    const { name, params } = api.route.current;
    if (name !== "home" && name !== "session") return;
    const now = name === "session" ? rootOf(params.sessionID) : null;
    if (now !== route && (now !== current || route === undefined)) {
      show(now, now ? "resume" : "startup");
    }
    route = now;
  }

  function onPart({ part }) {
    if (rootOf(part.sessionID) !== current || finishedParts.has(part.id)) return;
    const own = part.sessionID === current;
    if (part.messageID === awaitedPrompt?.id && part.type === "text") {
      const { agent } = awaitedPrompt;
      // Text that it made itself, as when a subagent has ended, is nobody's prompt.
      const prompt = part.synthetic ? "" : part.text;
      if (!part.synthetic) awaitedPrompt = undefined;
      turn = {};
      tell(
        "UserPromptSubmit",
        rulesOf(agent).then((rules) => ({ prompt, rules })),
      );
    } else if (own && turn && part.type === "text" && part.time?.end) {
      finishedParts.add(part.id);
      turn = {}; // It has got over any error before this.
      tell("Said", { text: part.text });
    } else if (own && turn && part.type === "step-finish") {
      turn.finish = part.reason;
    } else if ((turn || !own) && ["completed", "error"].includes(part.state?.status)) {
      finishedParts.add(part.id);
      const { input, output, error, metadata } = part.state;
      tell("PostToolUse", {
        agent_id: own ? undefined : part.sessionID,
        tool_name: part.tool,
        tool_input: input,
        tool_response: { output, isError: Boolean(metadata?.exit) },
        error,
      });
    }
  }

  function onStatus({ sessionID, status }) {
    if (rootOf(sessionID) !== current) return;
    if (sessionID !== current) {
      if (status.type === "idle") subagents.delete(sessionID);
      else subagents.add(sessionID);
      if (!turn) tell("Subagents");
    } else if (turn && status.type === "retry") {
      tell("Retrying", { message: status.message });
    } else if (turn && status.type === "idle") {
      tell("Stop", turn);
      turn = undefined;
      finishedParts.clear();
    }
  }

  api.event.on("message.updated", ({ properties: { info } }) => {
    if (info.role !== "user" || info.summary || rootOf(info.sessionID) !== info.sessionID) return;
    if (info.sessionID !== current) show(info.sessionID, "startup");
    awaitedPrompt = info;
  });
  api.event.on("message.part.updated", ({ properties }) => onPart(properties));
  api.event.on("session.error", ({ properties: { sessionID, error } }) => {
    if (turn && sessionID === current) turn.error = error;
  });
  api.event.on("session.status", ({ properties }) => onStatus(properties));
  for (const [type, name] of Object.entries({
    "permission.asked": "PermissionRequest",
    "permission.replied": "Answered",
    "question.asked": "PermissionRequest",
    "question.replied": "Answered",
    "question.rejected": "Answered",
  })) {
    api.event.on(type, () => tell(name));
  }

  const bell = net.createServer((socket) => {
    socket.on("error", () => {});
    socket.once("data", (text) => {
      lookAtTheScreen();
      prompt(String(text)).then(
        () => socket.end("rung"),
        () => socket.end(),
      );
    });
  });
  bell.listen(path.join(path.dirname(COMPANION), "bell"));
  const looking = setInterval(lookAtTheScreen, LOOK_MILLISECONDS);
  api.lifecycle.onDispose(() => {
    clearInterval(looking);
    bell.close();
  });
}

export default { id: "threadpost", tui };
