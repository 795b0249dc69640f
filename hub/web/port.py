"""The hub's port, on loopback."""

import errno
import random
import socket

from threadpost.domain.refusals import Refused

# Below the ports that systems hand to outgoing connections, so that it is still free next time.
_PORTS = range(20_000, 32_000)


def listen(port: int | None) -> socket.socket:
    for candidate in [port] if port else random.SystemRandom().sample(_PORTS, 100):
        try:
            return socket.create_server(("127.0.0.1", candidate), backlog=2048)
        except OSError as error:
            cause = "is taken" if error.errno == errno.EADDRINUSE else "is not allowed"
    raise Refused(
        "unavailable",
        f"Port {candidate} {cause}. Choose another with `threadpost serve --port N`; 0 picks one.",
    )
