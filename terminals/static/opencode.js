// A plugin of opencode's interface. It tells the terminal's companion what happens, in the words of
// the other agents' hooks, and turns a ring into a prompt for the conversation on screen.

import net from "node:net";
import path from "node:path";
import { parseArgs } from "node:util";

const COMPANION = process.env.THREADPOST_COMPANION;
const ANSWER_MILLISECONDS = 1000;
const LOOK_MILLISECONDS = 200;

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
  let turn; // While it has one: how it is about to end.
  let awaitedPrompt; // A user's message whose text is still to come.
  let route;
  let told = Promise.resolve();
  const finishedParts = new Set();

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

  function tell(name, fields) {
    const event = { hook_event_name: name, session_id: current, ...fields };
    told = told
      .then(() => exchange(event))
      // A prompt during a turn joins it at its next step.
      .then((answer) => answer && prompt(JSON.parse(answer).hookSpecificOutput.additionalContext))
      .catch(() => {});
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
    if (part.sessionID !== current || finishedParts.has(part.id)) return;
    if (part.messageID === awaitedPrompt && part.type === "text" && !part.synthetic) {
      awaitedPrompt = undefined;
      turn = { name: "Stop" };
      tell("UserPromptSubmit", { prompt: part.text });
    } else if (turn && part.type === "text" && part.time?.end) {
      finishedParts.add(part.id);
      turn = { name: "Stop" }; // It has got over any error before this.
      tell("Said", { text: part.text });
    } else if (turn && part.type === "tool" && ["completed", "error"].includes(part.state.status)) {
      finishedParts.add(part.id);
      const { input, output, error } = part.state;
      tell("PostToolUse", {
        tool_name: part.tool,
        tool_input: input,
        tool_response: output,
        error,
      });
    }
  }

  api.event.on("message.updated", ({ properties: { info } }) => {
    if (info.role !== "user" || info.summary || rootOf(info.sessionID) !== info.sessionID) return;
    if (info.sessionID !== current) show(info.sessionID, "startup");
    awaitedPrompt = info.id;
  });
  api.event.on("message.part.updated", ({ properties }) => onPart(properties));
  api.event.on("session.error", ({ properties: { sessionID, error } }) => {
    if (!turn || sessionID !== current) return;
    const words = [error?.data?.statusCode, error?.data?.message, error?.name].join(" ");
    const aborted = error?.name === "MessageAbortedError";
    turn = aborted ? { name: "Interrupt" } : { name: "StopFailure", error: words };
  });
  api.event.on("session.status", ({ properties: { sessionID, status } }) => {
    if (!turn || sessionID !== current || status.type !== "idle") return;
    tell(turn.name, { error: turn.error });
    turn = undefined;
    finishedParts.clear();
  });
  for (const [type, name] of Object.entries({
    "permission.asked": "PermissionRequest",
    "permission.replied": "Answered",
    "question.asked": "PermissionRequest",
    "question.replied": "Answered",
  })) {
    api.event.on(type, () => turn && tell(name));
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
