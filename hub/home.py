"""The home folder, and the files by which commands find its hub. Every command imports this."""

import json
import os
from pathlib import Path
from typing import NamedTuple, Self

lazy import platformdirs

from threadpost.domain.refusals import Refused
from threadpost.providers.small_files import read_record
from threadpost.providers.small_files import write_privately as write_privately

_PATH_BYTES = 450  # SQLite opens no path of over 512 bytes, and the names in home need the rest.


class Address(NamedTuple):
    """A running hub. The secret is new for each, so one that was left behind opens nothing."""

    url: str
    pid: int
    version: str
    secret: str


class Owner(NamedTuple):
    """The process of the latest hub. This stays when that ends."""

    pid: int
    embedded: bool  # In a program of the user's, which no command may replace.
    has_port: bool


class Home:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        self.journal = self.path / "journal.db"
        self.config = self.path / "config.toml"
        self.log = self.path / "hub.log"
        self.lock = self.path / "hub.lock"
        self.start_lock = self.path / "start.lock"
        self._address = self.path / "hub.json"
        self._owner = self.path / "owner.json"
        self._port = self.path / "port"

    @classmethod
    def from_environment(cls) -> Self:
        if given := os.environ.get("THREADPOST_HOME"):
            return cls(given)
        return cls(platformdirs.user_data_dir("threadpost"))

    def create(self) -> None:
        if len(os.fsencode(self.path)) > _PATH_BYTES:
            detail = f"THREADPOST_HOME is too long: SQLite needs it within {_PATH_BYTES} bytes."
            raise Refused("invalid", detail)
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.path.stat().st_mode & 0o077:
                self.path.chmod(0o700)
        except OSError as error:
            cause = "It is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise Refused("unavailable", f"{self.path} cannot be the home: {cause}.") from None

    def address(self) -> Address | None:
        return read_record(self._address, Address)

    def owner(self) -> Owner | None:
        return read_record(self._owner, Owner)

    def claim(self, owner: Owner) -> None:
        write_privately(self._owner, json.dumps(owner._asdict()))

    def last_port(self) -> int | None:
        try:
            return int(self._port.read_bytes())
        except FileNotFoundError, NotADirectoryError, ValueError:
            return None

    def announce(self, address: Address, port: int) -> None:
        write_privately(self._port, str(port))
        write_privately(self._address, json.dumps(address._asdict()))

    def withdraw(self, address: Address | None) -> None:
        """Only that one: a home that was deleted and made again has another hub's."""
        if self.address() == address:
            self._address.unlink(missing_ok=True)
