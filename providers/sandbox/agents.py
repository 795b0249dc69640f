"""Each built-in agent's own way of being told the boundary."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from threadpost.domain.records import Place
from threadpost.domain.views import Json
from threadpost.providers.acp.codex_log import codex_home
from threadpost.providers.json_settings import extended
from threadpost.providers.sandbox.boundary import Boundary
from threadpost.providers.sandbox.repository import OwnBranch
from threadpost.providers.sandbox.system import find

CODEX_GUARDS = (".agents", ".aws", ".codex")  # It mounts over these in each writable folder.
_LONGEST_TMPDIR = 60  # Claude's sandbox makes sockets there, and their paths hold 107 bytes.

# What the models that Codex knows have. Under others it would cut a page of ours at 12,000 bytes.
# Its adapter takes no setting for our tools alone.
CODEX_PAGES = {"tool_output_token_limit": 10_000}
_OWN_LIMIT = re.compile(rb"^\s*tool_output_token_limit", re.MULTILINE)


@dataclass(frozen=True)
class SandboxSettings:
    """What differs from `ask`."""

    mode: str | None = None
    meta: Json = field(default_factory=dict)  # Merged into the session's `_meta`.
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """What a sandbox is to enforce."""

    place: Place
    boundary: Boundary
    own: OwnBranch | None
    scratch: Path  # In the hub's home, and readable from the sandbox.
    environment: Mapping[str, str]

    @property
    def read_only(self) -> list[Path]:
        """Where a link leads is protected as well, and `Inspector` watches the link."""
        return [path for path in self.boundary.protected if not path.is_symlink()]

    @property
    def temporary(self) -> Path:
        return self.scratch / "tmp"

    @property
    def variables(self) -> dict[str, str]:
        """For its commands. uv runs nothing unless it can write its cache."""
        variables = {"UV_NO_CACHE": "1"}
        if any(it.name == "site-packages" or (it / "pyvenv.cfg").exists() for it in self.read_only):
            # Else Python would compile those packages again for each command.
            variables["PYTHONPYCACHEPREFIX"] = str(self.temporary / "pycache")
        return variables

    @property
    def hidden(self) -> list[Path]:
        """All of the hub's home, but for the agents' own programs, which a sandbox runs."""
        home = self.boundary.hub_home
        folders = {it.name for it in home.iterdir() if it.is_dir()} - {"agents", "sandboxes"}
        names = {*folders, "environments", "*.*"}  # The pattern also covers files that come later.
        return [home / name for name in sorted(names)]


def claude(plan: Plan) -> SandboxSettings:
    """It stays in its `default` mode, so each edit comes to the hub as a request."""
    closed = plan.read_only
    if plan.place.project != plan.place.workspace:
        closed.append(Path(plan.place.project))
    sandbox = {
        "enabled": True,
        "failIfUnavailable": True,
        "autoAllowBashIfSandboxed": True,
        "filesystem": {
            "disabled": False,
            "denyWrite": list(map(str, closed)),
            "denyRead": list(map(str, plan.hidden)),
        },
    }
    meta = {"claudeCode": {"options": {"sandbox": sandbox}}}
    if not (bwrap := find("bwrap", plan.environment)):
        return SandboxSettings(meta=meta)
    # Its settings open either all of `.git` or none of it. So they close it, and the few folders
    # that a commit needs are added to bubblewrap's arguments. Without that, commits just ask.
    options = [("--setenv", name, value) for name, value in plan.variables.items()]
    options.append(("--bind", str(plan.temporary), str(plan.temporary)))
    if plan.own:
        options += [("--bind-try", path, path) for path in map(str, plan.own.writable)]
        options += [("--ro-bind", path, path) for path in map(str, plan.own.read_only)]
    added = shlex.join(word for option in options for word in option)
    wrapper = _script(
        plan.scratch / "bin/bwrap",
        "added=",
        "for word; do",
        "  shift",
        f'  if [ "$word$added" = -- ]; then added=yes; set -- "$@" {added}; fi',
        '  set -- "$@" "$word"',
        "done",
        f'exec {shlex.quote(bwrap)} "$@"',
    )
    env = {"PATH": f"{wrapper.parent}:{plan.environment['PATH']}"}
    if len(os.fsencode(plan.environment.get("TMPDIR", ""))) > _LONGEST_TMPDIR:
        env["TMPDIR"] = "/tmp"
    return SandboxSettings(meta=meta, env=env)


def codex(plan: Plan, adapter: Sequence[str]) -> SandboxSettings:
    """A permission profile, since its `workspace-write` mode opens all of /tmp."""
    read_only = [*plan.read_only, *(plan.own.read_only if plan.own else [])]
    access = {
        ":root": "read",
        **dict.fromkeys(map(str, read_only), "read"),
        **dict.fromkeys(map(str, _codex_writable(plan)), "write"),
        **dict.fromkeys(map(str, plan.hidden), "deny"),
    }
    entries = ",".join(f"{_toml(path)}={_toml(level)}" for path, level in access.items())
    variables = plan.variables | {"TMPDIR": str(plan.temporary)}
    overrides = (
        f"permissions.threadpost={{filesystem={{{entries}}},network={{enabled=false}}}}",
        'default_permissions="threadpost"',
        'approval_policy="on-request"',
        'approvals_reviewer="user"',
        *(f"shell_environment_policy.set.{name}={_toml(it)}" for name, it in variables.items()),
    )
    # The adapter offers only the profiles that Codex had at its start, and passes it no options.
    own_codex = plan.environment.get("CODEX_PATH")
    command = [own_codex] if own_codex else [*adapter, "cli"]
    command += (word for override in overrides for word in ("-c", override))
    wrapper = _script(
        plan.scratch / "bin/codex", "unset CODEX_PATH", f'exec {shlex.join(command)} "$@"'
    )
    return SandboxSettings("permission-profile:threadpost", env={"CODEX_PATH": str(wrapper)})


def codex_mount_points(plan: Plan) -> list[Path]:
    """Codex makes these for each command that lacks them, and may remove them under another."""
    guards = (folder / it for folder in _codex_writable(plan) for it in (*CODEX_GUARDS, ".git"))
    return list(dict.fromkeys([*plan.read_only, *guards]))


def _codex_writable(plan: Plan) -> list[Path]:
    workspace = plan.boundary.workspace
    # A folder that is listed cannot be renamed, which would carry a protected path away with it.
    pinned = {it for path in plan.read_only for it in path.parents if workspace in it.parents}
    return [workspace, *sorted(pinned), plan.temporary, *(plan.own.writable if plan.own else [])]


def codex_variables(place: Place, environment: Mapping[str, str]) -> dict[str, str]:
    """For every level."""
    config = {
        # Unless given a sandbox, it resumes with its last profile, and fails where that is gone.
        "sandbox_mode": "read-only",
        # Debian's login shell resets the PATH, which then lacks the worktree's virtualenv.
        "allow_login_shell": False,
    }
    files = (codex_home(environment) / "config.toml", Path(place.workspace, ".codex/config.toml"))
    readable = (it for it in files if os.access(it, os.R_OK) and it.is_file())
    has_own = any(_OWN_LIMIT.search(it.read_bytes()) for it in readable)
    return extended(environment, "CODEX_CONFIG", config, None if has_own else CODEX_PAGES)


def opencode(environment: Mapping[str, str], under_ask: Mapping[str, str]) -> dict[str, str]:
    # The last rule that matches wins, and a name that the user's rules also have keeps its early
    # place: hence the stars. `read`, `glob` and `grep` match none, so the user's rules decide them.
    rules = dict.fromkeys(("bash*", "edit*", "?????*", "*_*"), "ask") | {"todowrite*": "allow"}
    rules |= json.loads(under_ask.get("OPENCODE_PERMISSION", "{}"))
    rules.pop("**", None)
    # After an edit these would run the project's own tools and their config, with no sandbox.
    quiet = {"formatter": False, "lsp": False}
    return {
        "OPENCODE_PERMISSION": json.dumps(rules),
        **extended(environment, "OPENCODE_CONFIG_CONTENT", quiet),
    }


def _script(path: Path, *lines: str) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(os.fsencode("\n".join(["#!/bin/sh", *lines, ""])))
    path.chmod(0o700)
    return path


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
