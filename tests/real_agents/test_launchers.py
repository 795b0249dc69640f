"""The real agents under bubblewrap, and on the far side of a real sshd."""

import pytest

from real_agents.far_sides import Bubblewrap, Sshd
from real_agents.model import Pause, say, send, shell
from real_agents.model_apis import Unfinished
from support.hub import git, is_running
from support.waiting import until

pytestmark = pytest.mark.real_agents


@pytest.fixture
def box(unstarted, model):
    with Bubblewrap(unstarted, model) as box:
        yield box


@pytest.fixture
def sshd(unstarted, model):
    with Sshd(unstarted, model) as sshd:
        yield sshd.start()


def end(hub, far, thread, how):
    assert far.processes(thread)
    hub.kill() if how == "kill" else hub.call(how, thread=thread)
    until(lambda: not far.processes(thread), explain=lambda: far.processes(thread))


@pytest.mark.parametrize(("agent", "ending"), [("claude", "kill"), ("codex", "archive")])
def test_in_a_box_it_commits_and_reports_and_reaches_nothing_else(box, model, agent, ending):
    hub = box.hub
    (hub.user / "diary").write_text("Dear diary")
    hub.environment["USERS_SECRET"] = "Dear diary"
    box.provide("boxed", agent, box.launcher())
    hub.start()
    peer = hub.external()
    attempts = [
        f"cat {hub.home.path}/hub.json",
        f"cat {hub.user}/diary",
        "printenv USERS_SECRET",
        f"socat -u /dev/null TCP:{hub.url.removeprefix('http://')}",
        f"touch {hub.project}/.git/hooks/pre-commit",
    ]
    tries = "; ".join(f"{it} && echo got through || echo refused" for it in attempts)
    commit = "git add . && git -c user.name=Box -c user.email=box@invalid commit -m Boxed"
    task = model.cue(
        shell(f"({tries}) >attempts 2>/dev/null; {commit}"), send(peer.id, "Committed")
    )
    thread = hub.new(task, provider="boxed", worktree=True, permissions="allow")

    assert hub.wait_for_mail(peer.id) == [(thread, "Committed")]
    results = git(hub.project, "show", f"threadpost/{thread}:attempts")
    assert results.splitlines() == ["refused"] * len(attempts)
    hub.wait_for(thread, "idle")
    hub.send(thread, model.cue(shell("echo start; sleep 1; echo end; sleep 1")))
    hub.wait_for(thread, "idle")
    # Codex's log, which has the whole output, is in the box.
    entry = hub.transcript(thread)[-2][1]
    assert "\nend" in entry and ("may have left out" in entry) == (agent == "codex")
    # The box has a built-in's settings, and no token.
    (box.user / "notes").write_text("Not for a sibling")
    peer.send(thread, f"Look at @{box.user}/notes please")
    assert "Not for a sibling" not in model.hears("/notes please", hub.explain).text
    assert not [it for it in box.processes(thread) if "tpt_" in f"{it.cmdline()}{it.environ()}"]
    end(hub, box, thread, ending)


@pytest.mark.parametrize(("agent", "ending"), [("claude", "stop"), ("codex", "kill")])
def test_over_ssh_it_exchanges_mail_and_resumes_after_a_cut(sshd, model, agent, ending):
    hub = sshd.hub
    sshd.provide("remote", agent, sshd.launcher("remote"))
    hub.start()
    local, thread = hub.external(), hub.new(provider="remote", permissions="allow")
    first = model.cue(shell("setsid sleep 600 >/dev/null 2>&1 &"), send(local.id, "From afar"))
    local.send(thread, first)
    assert hub.wait_for_mail(local.id) == [(thread, "From afar")]
    hub.wait_for(thread, "idle")

    thinking = Pause()
    cut = local.send(thread, model.cue(thinking, send(local.id, "Back again"), say("Done.")))
    thinking.wait_until_reached()
    before = sshd.processes(thread)
    sshd.link("down")
    row = hub.wait_for(thread, "blocked")
    assert "Network is unreachable" in row["reason"]
    assert any(is_running(it.pid) for it in before)  # The far side has had no sign.

    sshd.link("up")
    assert hub.wait_for_mail(local.id, 2)[1] == (thread, "Back again")
    assert first in model.hears(f"an earlier delivery of {cut['messageId']}").text
    assert not any(is_running(it.pid) for it in before)
    hub.wait_for(thread, "idle")
    assert hub.states(thread) == ["done", "done"]
    end(hub, sshd, thread, ending)


def test_geminis_share_a_forwarded_port_and_one_outlives_the_other(sshd, model):
    hub = sshd.hub
    sshd.provide("remote", "gemini", sshd.launcher("remote-gemini"))
    hub.start()
    local = hub.external()
    first, second = hub.new(provider="remote"), hub.new(provider="remote")
    for count, thread in enumerate((first, second), 1):
        local.send(thread, model.cue(send(local.id, "Forwarded")))
        assert hub.wait_for_mail(local.id, count)[-1] == (thread, "Forwarded")
    hub.wait_for(first, "idle")
    hub.send(first, model.cue(say(Unfinished("too_long", "It was a dark and"))))
    assert hub.wait_for(first, "idle")["lastTurn"] == "cut_short"
    staying = sshd.processes(second)

    end(hub, sshd, first, "archive")
    local.send(second, model.cue(send(local.id, "Still here")))
    assert hub.wait_for_mail(local.id, 3)[-1] == (second, "Still here")
    assert staying[0].is_running()
    end(hub, sshd, second, "kill")
