// Where the operator writes to a thread.

import { form } from "./controls.js";
import { h, slot } from "./dom.js";
import { repeatable } from "./drafts.js";
import { counted } from "./format.js";
import { icon } from "./icons.js";
import { messageBox } from "./message-box.js";

export function composer({ threadId, project }, onSent, signal) {
  const box = messageBox({
    reader: threadId,
    project: () => project,
    placeholder: "Write to this thread…",
    isSubmit: (event) => !event.shiftKey,
    signal,
  });

  const request = repeatable("send", threadId);

  async function send() {
    const message = box.input.value;
    if (!message.trim()) return;
    await request({ thread: threadId, message });
    box.sent(message);
    onSent();
  }

  const keys = h(
    "span.keys",
    h("kbd", "Enter"),
    " sends · ",
    h("kbd", "Shift+Enter"),
    " new line · ",
  );
  const hint = h("small", keys, h("kbd", "#"), " shares another thread’s transcript");
  const submit = h("button.button.primary.send", { "aria-label": "Send" }, icon("send"));
  const held = h("div.grants");
  const showHeld = slot(held, (count) =>
    h("p", icon("play"), `Sending also releases ${counted(count, "held message")}`),
  );
  const element = form(send, box.element, held, h("footer", hint, submit));
  element.classList.add("composer");
  return { element, showHeld };
}
