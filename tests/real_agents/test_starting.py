"""The real agents where users run them: behind a proxy, in new worktrees, newly installed."""

import json
import os
import shlex
import socketserver
import threading

import pytest

from real_agents.model import send, shell
from real_agents.settings import INSTALLED, OTHER_MODEL
from threadpost.domain.refusals import Refused
from threadpost.providers.builtin import BUILT_IN

pytestmark = pytest.mark.real_agents


class Proxy(socketserver.ThreadingTCPServer):
    """Like a company's proxy, it cannot reach this machine's loopback. It notes what it is sent."""

    daemon_threads = True

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.server.seen.append(self.request.recv(65536).decode(errors="replace"))
            self.request.sendall(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.seen = []


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        yield proxy
        proxy.shutdown()


def test_an_agent_replies_from_a_new_worktree_behind_a_proxy_and_lists_its_models(
    unstarted, model, proxy, agent
):
    names = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
    unstarted.environment |= dict.fromkeys(names, proxy.url) | {"no_proxy": "intranet.invalid"}
    hub = unstarted.start()
    peer = hub.external()
    thread = hub.new(model.cue(send(peer.id, "Direct")), provider=agent, worktree=True)

    assert hub.wait_for_mail(peer.id) == [(thread, "Direct")]
    assert not [it for it in proxy.seen if "tpt_" in it or hub.url.removeprefix("http://") in it]
    (process,) = hub.agent_processes()
    variables = process.environ()
    assert variables["HTTP_PROXY"] == proxy.url
    assert variables["NO_PROXY"] == variables["no_proxy"] == "intranet.invalid,127.0.0.1"
    if agent == "gemini":
        assert not process.children()  # It has not started a second copy of itself.

    # By now it has listed its models. Claude and Gemini also take names that they do not list.
    if agent in ("codex", "opencode"):
        with pytest.raises(Refused, match=f"no model “unheard-of”.*{OTHER_MODEL[agent][0]}"):
            hub.new(provider=agent, model="unheard-of")
        with pytest.raises(Refused, match="no model"):
            hub.call("set", thread=thread, model="unheard-of")
        hub.new(provider=agent, model=OTHER_MODEL[agent][0])
        for settings in (".codex/config.toml", ".config/opencode/opencode.json"):
            (hub.user / settings).touch()
    hub.new(provider=agent, model="unheard-of")


def test_gemini_is_trusted_in_a_worktree_only_once_the_user_has_trusted_its_checkout(
    unstarted, model
):
    rules = unstarted.user / ".gemini/trustedFolders.json"
    rules.unlink()
    hub = unstarted.start()
    peer = hub.external()
    thread = hub.new(model.cue(send(peer.id, "Trusted")), provider="gemini", worktree=True)
    assert "once in the project's checkout" in hub.wait_for(thread, "blocked")["reason"]

    rules.write_text(json.dumps({str(hub.project): "TRUST_FOLDER"}))
    hub.call("release", thread=thread)
    assert hub.wait_for_mail(peer.id) == [(thread, "Trusted")]


def test_opencode_asks_even_where_the_users_own_rules_allow_all(unstarted, model):
    settings = unstarted.user / ".config/opencode/opencode.json"
    rules = {"permission": {"*": "allow", "bash": "allow"}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | rules))
    hub, made = unstarted.start(), unstarted.project / "made"
    hub.new(model.cue(shell("touch made")), provider="opencode", permissions="ask")
    hub.until(lambda: made.exists() or hub.call("pending"))
    assert not made.exists() and "touch made" in str(hub.call("pending"))


def install(hub, agent, npm_does):
    """With an npm that takes its packages from .agents/."""
    npm = hub.folder / "bin/npm"
    npm.parent.mkdir()
    source = shlex.quote(str(INSTALLED / "home/agents" / agent))
    npm.write_text(f"#!/bin/sh\ncd {source} && {npm_does}\n")
    npm.chmod(0o755)
    return hub.run("install", agent, env={"PATH": f"{npm.parent}:{hub.environment['PATH']}"})


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_an_install_that_lacks_its_native_program_fails_and_keeps_the_last(unstarted, agent):
    agents = unstarted.home.path / "agents"
    agents.unlink()
    (agents / agent).mkdir(parents=True)
    (agents / agent / "earlier").touch()
    native = "--exclude='*-linux-*' --exclude='*-darwin-*'"

    done = install(unstarted, agent, f'tar -cf - {native} node_modules | tar -xf - -C "$3"')
    assert done.returncode and f"{BUILT_IN[agent].package} does not run" in done.stderr
    assert list(agents.glob("*/*")) == [agents / agent / "earlier"]


def test_doctor_names_an_adapter_that_is_not_the_pinned_one(unstarted):
    def detail():
        findings = json.loads(unstarted.run("--json", "doctor").stdout)
        return {it["check"]: it["detail"] for it in findings}["codex"]

    name, _, pinned = BUILT_IN["codex"].package.rpartition("@")
    (agents := unstarted.home.path / "agents").unlink()
    assert install(unstarted, "codex", 'cp -Rs "$PWD/node_modules" "$3"').returncode == 0
    assert "threadpost install" not in detail()

    (manifest := agents / "codex/node_modules" / name / "package.json").unlink()
    manifest.write_text('{"version": "2.0.0"}')
    assert f"2.0.0 is installed. Run `threadpost install codex` for {pinned}." in detail()
    (unstarted.user / ".codex/config.toml").unlink()
    assert "not logged in" in (said := detail()) and "2.0.0 is installed" in said

    manifest.write_text("")  # As after a loss of power.
    assert "not logged in" in detail()


def test_an_adapter_keeps_its_node_in_a_project_that_has_another(unstarted):
    hub = unstarted
    (hub.home.path / "agents").unlink()
    assert install(hub, "codex", 'ln -s "$PWD/node_modules" "$3"').returncode == 0
    too_old = hub.folder / "bin/node"
    too_old.write_text("#!/bin/sh\necho v16.0.0\n")
    too_old.chmod(0o755)

    done = hub.run("--json", "doctor", env={"PATH": f"{too_old.parent}:{os.defpath}"})
    assert {it["check"]: it["result"] for it in json.loads(done.stdout)}["codex"] == "ok"
    assert done.returncode == 0
