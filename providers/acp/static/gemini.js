// Node loads this before Gemini CLI, whose ACP layer drops the reason for which an answer ended.
// It passes that reason on as a thought, which dialects/gemini.py reads. Where Gemini's code is not
// as expected, it does nothing.

import { readFileSync, realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";

// A program that only starts Gemini, such as npx, passes it on.
if (/\/gemini(\.js|-cli\/.*)?$/.test(process.argv[1])) {
  keepFromCommands();
  // By its first read it has loaded its code, in its own order and from Node's compile cache.
  process.stdin.once("resume", () => tellEndings().catch(() => {}));
}

function keepFromCommands() {
  const option = `--import=${import.meta.url}`;
  const options = process.env.NODE_OPTIONS?.replace(option, "").trim();
  if (options) process.env.NODE_OPTIONS = options;
  else delete process.env.NODE_OPTIONS;
  // A Gemini that relaunches itself needs it again.
  if (!process.env.GEMINI_CLI_NO_RELAUNCH) process.execArgv.push(option);
}

async function tellEndings() {
  const program = pathToFileURL(realpathSync(process.argv[1]));
  const [, core] = readFileSync(program, "utf8").match(/import\("(\.\/dist-\w+\.js)"\)/);
  const { Turn } = await import(new URL(core, program));
  const run = Turn.prototype.run;
  if (!run) return;
  Turn.prototype.run = async function* (...given) {
    let why;
    for await (const event of run.apply(this, given)) {
      if (event.type === "invalid_stream") why = event.value?.type;
      if (event.type.startsWith("agent_execution_")) why = "STOP"; // By a hook of the user's.
      yield event;
    }
    const blocked = this.debugResponses?.at(-1)?.promptFeedback?.blockReason && "PROMPT_BLOCKED";
    const description = blocked || why || this.finishReason || "NO_FINISH_REASON";
    yield { type: "thought", value: { subject: "Threadpost: the answer ended", description } };
  };
}

// It is loaded from a long `data:` URL, which would otherwise fill Gemini's stack traces.
//# sourceURL=threadpost/gemini.js
