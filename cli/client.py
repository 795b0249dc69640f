"""Calls to the operator's API."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any

from threadpost.domain.refusals import Refused
from threadpost.hub.home import Address

Json = dict[str, Any]

_HELLO_SECONDS = 5.0
_LOST = "The hub went away before it answered. Check whether the command took effect."


class Client:
    def __init__(self, address: Address) -> None:
        self.address = address
        self._connection = self._connect()

    def answers(self) -> bool:
        """Whether the hub that left this address is still there."""
        with suppress(Refused), closing(self._connect(_HELLO_SECONDS)) as probe:
            self._send(probe, "status", {}).read()
            return True
        return False

    def call(self, command: str, /, **arguments: object) -> Any:
        response = self._send(self._connection, command, arguments)
        try:
            return json.load(response)
        except OSError, HTTPException:
            raise Refused("unavailable", _LOST) from None

    def stream(self, command: str, /, **arguments: object) -> Iterator[Any]:
        """Ends when the hub does."""
        with suppress(OSError, HTTPException, ValueError), closing(self._connect()) as connection:
            yield from map(json.loads, self._send(connection, command, arguments))

    def titles(self, threads: Iterable[str]) -> dict[str, str]:
        """By id, in the order given. Those that are not threads are left out."""
        ids = list(dict.fromkeys(threads))
        return self.call("titles", threads=ids) if ids else {}

    def share_environment(self, folder: str, *, replace: bool = True) -> None:
        """Give this process's environment to the agents of a folder's project.

        Without `replace`, only a project that would otherwise have none takes it.
        """
        variables = {k.decode("latin-1"): v.decode("latin-1") for k, v in os.environb.items() if k}
        self.call("share_environment", folder=folder, variables=variables, replace=replace)

    def close(self) -> None:
        self._connection.close()

    def _connect(self, seconds: float | None = None) -> HTTPConnection:
        return HTTPConnection(self.address.url.removeprefix("http://"), timeout=seconds)

    def _send(self, connection: HTTPConnection, command: str, arguments: Json) -> HTTPResponse:
        try:
            body = json.dumps(arguments, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise Refused(
                "invalid", "An argument, or this folder's name, is not UTF-8 text."
            ) from None
        headers = {"Authorization": f"Bearer {self.address.secret}"}
        try:
            connection.request("POST", f"/api/{command}", body, headers)
            response = connection.getresponse()
            if response.status == 200:
                return response
            refusal = json.load(response)
            raise Refused(refusal["reason"], refusal["detail"])
        except OSError, HTTPException:
            raise Refused("unavailable", _LOST) from None
        except ValueError, KeyError, TypeError:
            detail = f"The hub failed with HTTP status {response.status}. Its log has the cause."
            raise Refused("unavailable", detail) from None
