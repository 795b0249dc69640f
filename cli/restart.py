"""`threadpost restart`: whenever it is interrupted, a hub is left that does its work."""

import signal
from contextlib import suppress

from threadpost.cli import display, launcher
from threadpost.cli.client import Client
from threadpost.cli.command import here, progress
from threadpost.domain.refusals import Refused
from threadpost.hub import lock
from threadpost.hub.admin.shells import remember_this_shell
from threadpost.hub.config_file import read_config
from threadpost.hub.home import Home


def restart(home: Home) -> Client:
    config = read_config(home)  # A mistake in it must not cost the hub that runs.
    launcher.refuse_if_embedded(home)
    lock.resume(home)
    # Held throughout, or another shell's command could start the next hub.
    with launcher.right_to_start(home):
        with suppress(Refused):  # A folder that is gone, or that git cannot read, is no project.
            remember_this_shell(home, config, here())
        if client := launcher.reach(home):
            _let_turns_end(client)
            signal.signal(signal.SIGINT, _warn_once)
            launcher.wait_for_exit(home, client.address)
        return launcher.start(home)


def _let_turns_end(client: Client) -> None:
    """The hub is paused only while this connection is open."""
    for news in client.stream("shutdown", after_turns=True):
        if turns := news.get("waitsFor"):
            progress(
                f"Waiting for the turns of {', '.join(map(display.name_of, turns))}."
                + display.dim(" Ctrl-C leaves the hub running. `threadpost stop` ends a turn.")
            )
        for turn in news.get("cutsShort", []):
            progress(
                f"The turn of {display.name_of(turn)} cannot end by itself, so it is cut short."
                " It runs again after the restart."
            )


def _warn_once(*_: object) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    progress("The hub is already stopping. A second Ctrl-C leaves it down until your next command.")
