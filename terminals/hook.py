"""The program that an agent runs as a hook: it passes the event to the terminal's companion.

It runs at every tool call, so it imports nothing that takes time. Whatever goes wrong, it prints
nothing and exits with 0, which every agent takes as "carry on".
"""

import _socket
import os
import sys

SOCKET_VARIABLE = "THREADPOST_COMPANION"

_SECONDS = 1.0
_PASSED_ON = (b"CLAUDE_CODE_MESSAGING_SOCKET", b"CLAUDE_CODE_MESSAGING_TOKEN")


def main() -> None:
    """Sends the agent's process id, two of its variables and the event, each ended by NUL."""
    variables = (os.environb.get(name, b"") for name in _PASSED_ON)
    message = b"\0".join(["".join(sys.argv[1:]).encode(), *variables, sys.stdin.buffer.read(), b""])
    answer = b""
    try:
        companion = _socket.socket(_socket.AF_UNIX)
        companion.settimeout(_SECONDS)
        companion.connect(os.environ.get(SOCKET_VARIABLE, ""))
        companion.sendall(message)
        while part := companion.recv(4096):
            answer += part
    except OSError:
        return
    sys.stdout.buffer.write(answer)


if __name__ == "__main__":
    main()
