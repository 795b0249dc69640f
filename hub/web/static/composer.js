// Where the operator writes to a thread.

import { call } from "./api.js";
import { form } from "./controls.js";
import { h } from "./dom.js";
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

  async function send() {
    const message = box.input.value;
    if (!message.trim()) return;
    await call("send", { thread: threadId, message });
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
  const element = form(send, box.element, h("footer", hint, submit));
  element.classList.add("composer");
  return { element, input: box.input };
}
