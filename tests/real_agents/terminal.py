"""`threadpost run` in a tmux of its own, for a test to type into as a user would."""

import re
import subprocess
import time
from contextlib import suppress
from itertools import count

from real_agents.model import DEADLINE_SECONDS
from support.hub import THREADPOST
from support.waiting import until

_READY = {
    "claude": "❯",  # noqa: RUF001
    "codex": "Ask Codex",
    "gemini": "Type your message",
    "opencode": "ctrl+p",
}
# Agents take a faster Enter for part of a paste, or for a key that was not meant for a dialog.
_HUMAN_SECONDS = 0.7
_KEY_SECONDS = 4
_numbers = count(1)


class Terminal:
    def __init__(self, hub, agent, *words, folder=None, command=(THREADPOST, "run")):
        self._hub, self._agent = hub, agent
        self._name = f"tmux{next(_numbers)}"
        size = ["-x", "160", "-y", "80", "-c", str(folder or hub.project)]
        self._tmux("-u", "new-session", "-d", *size, *command, agent, *words)

    def wait_until_ready(self):
        def ready():
            screen = self.screen()
            if "Trust all and continue" in screen:  # Codex, about our hooks.
                self._trust_hooks()
                return False
            return _READY[self._agent] in screen and self._has_loaded(screen)

        self._until(ready)
        return self

    def _trust_hooks(self):
        """The dialog drops keys at first, so a key that had no effect is pressed again."""
        self.press("Down")
        if self._soon(lambda: re.search(r"\S 2\. Trust all", self.screen())):
            self.confirm()
            self._until(lambda: "Trust all and continue" not in self.screen())

    def _has_loaded(self, screen):
        """Codex draws its prompt before the dialog, and the others take keys before their tools."""
        if self._agent == "codex":
            trusted = "trusted_hash" in (self._hub.user / ".codex/config.toml").read_text()
            return trusted and re.search(r"GPT\S+( \w+)+ · ", screen)
        return "reported in" not in str(self._hub.call("list_threads"))

    def screen(self):
        return self._tmux("capture-pane", "-p").stdout

    def shows(self, text):
        self._until(lambda: text in self.screen())

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def type(self, text):
        """An agent that is still loading drops keys, so text that did not show is typed again."""

        def typed():
            self.press("-l", text)
            if self._soon(lambda: text in self.screen()):
                return True
            self.press("C-u")
            return False

        self._until(typed)

    def enter(self, text):
        self.type(text)
        self.confirm()

    def confirm(self, key="Enter"):
        time.sleep(_HUMAN_SECONDS)
        self.press(key)

    def quit(self):
        self.enter("/exit" if self._agent in ("claude", "opencode") else "/quit")
        self._until(lambda: self._tmux("has-session").returncode)

    def close(self):
        self._tmux("kill-server")

    def _soon(self, condition):
        with suppress(AssertionError):
            return until(condition, _KEY_SECONDS)

    def _until(self, condition):
        return until(condition, DEADLINE_SECONDS, lambda: self.screen().strip())

    def _tmux(self, *words):
        return subprocess.run(
            ["tmux", "-S", self._name, "-f", "/dev/null", *words],
            cwd=self._hub.folder,
            env=self._hub.environment,
            capture_output=True,
            text=True,
        )
