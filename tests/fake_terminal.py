"""Stands in for Claude Code's terminal: it loads our settings, and fires the hooks that it is told.

Each line of input is a hook's event, and gets the hook's output as a line. Rings go into a file.
"""

import json
import os
import socket
import subprocess
import sys
import threading


def keep_rings(listener):
    while True:
        with listener.accept()[0].makefile() as lines:
            auth, message = map(json.loads, lines)
        assert auth == {"type": "auth", "token": "secret"}
        with open(f"{os.environ['FAKE_FOLDER']}/{os.getpid()}.rings", "a") as rings:
            print(json.dumps(message["message"]["content"]), file=rings)


def main():
    options = dict(word.split("=", 1) for word in sys.argv[1:] if "=" in word)
    with open(f"{options['--plugin-dir']}/hooks/hooks.json") as file:
        hooks = json.load(file)["hooks"]
    path = f"{options['--plugin-dir']}/s"
    listener = socket.create_server(path, family=socket.AF_UNIX)
    threading.Thread(target=keep_rings, args=[listener], daemon=True).start()
    os.environ |= {"CLAUDE_CODE_MESSAGING_SOCKET": path, "CLAUDE_CODE_MESSAGING_TOKEN": "secret"}
    started = {"arguments": sys.argv[1:], "folder": os.getcwd(), "variables": dict(os.environ)}
    print(json.dumps(started), flush=True)
    for line in sys.stdin:
        if line.strip().isdecimal():
            sys.exit(int(line))
        command = hooks[json.loads(line)["hook_event_name"]][0]["hooks"][0]["command"]
        done = subprocess.run(command, shell=True, input=line, capture_output=True, text=True)
        print(json.dumps([done.returncode, done.stdout + done.stderr]), flush=True)


if __name__ == "__main__":
    main()
