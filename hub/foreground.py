"""`threadpost serve`: a hub that has a process to itself."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable

from threadpost.domain.version import VERSION
from threadpost.hub.change_log import log_change
from threadpost.hub.config_file import read_config
from threadpost.hub.home import Home
from threadpost.hub.log import log_to
from threadpost.hub.web.server import StartedBy, serving

log = logging.getLogger(__name__)


def calm_the_collector() -> None:
    """By default it walks every request that is waiting for a commit, many times over."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


async def serve(
    home: Home, port: int | None, started_by: StartedBy, on_ready: Callable[[str], None]
) -> None:
    config = read_config(home)
    home.create()
    log_to(home.log)
    async with serving(home, config, port, started_by=started_by) as hub:
        hub.core.system.watchers.append(log_change)
        for sign in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if sign != signal.SIGHUP or signal.getsignal(sign) != signal.SIG_IGN:  # As by nohup.
                asyncio.get_running_loop().add_signal_handler(sign, hub.closing.set)
        calm_the_collector()
        log.info("Threadpost %s serves %s", VERSION, hub.url)
        on_ready(hub.url)
        await hub.closing.wait()
    log.info("Stopped")
