"""Agents behind a launcher. tests/real_agents/test_launchers.py has real boxes and real agents."""

import json
import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from support import piped_agent
from support.fake_agent import do
from support.hub import FAKE_AGENT, is_running
from support.needs import require
from support.waiting import until

# Like ssh: the words are joined and read by a shell, in another session, and with no environment.
FAR = """
echo "$@" >> "$0.words"
[ -e "$0.down" ] && { echo "ssh: connect to host far: No route to host" >&2; exit 255; }
echo "Welcome to the far side"
shift 4
exec env -i PATH=/usr/bin:/bin HOME="$HOME" no_proxy=far.internal setsid --fork --wait sh -c "$*"
"""


def provider(hub, name, launcher, command=FAKE_AGENT, agent=None, env=None, **options):
    variables = {"FAKE_FOLDER": str(hub.fake), "FAKE_OPTIONS": json.dumps(options), **(env or {})}
    lines = [f"[providers.{name}]", f"launcher = {json.dumps(list(map(str, launcher)))}"]
    lines += [f"command = {json.dumps(command)}", f'agent = "{agent}"' if agent else ""]
    lines += [f"env.{key} = {json.dumps(value)}" for key, value in variables.items()]
    return "\n".join(lines) + "\n"


@pytest.fixture
def far(tmp_path):
    if not shutil.which("setsid"):
        pytest.skip("It needs Linux")
    script = tmp_path / "far"
    script.write_text(FAR)
    return ["sh", script, "{workspace}", "{project}", "{thread}", "{port}"]


def test_settings_reach_the_far_side_and_the_rest_of_the_environment_does_not(unstarted, far):
    hub, odd = unstarted, 'it\'s $(touch pwned) `id`\n"two" {port}'
    hub.environment |= {"USERS_SECRET": "mine", "NAMED": "wanted"}
    config = f"projects.{json.dumps(str(hub.project))}.env.DATABASE_URL = 'sqlite://'\n"
    config += provider(hub, "far", far, [*FAKE_AGENT, odd], "opencode", {"KEY": odd})
    config += provider(hub, "near", ["env", "-u", "UNUSED", "sh", "-c", 'COPY=$NAMED "$0"'])
    hub.configure(config).start()
    peer = hub.external()
    send = ["call", "thread_send", {"threadId": peer.id, "message": "from afar"}]
    thread = hub.new(do(send), provider="far")
    assert until(lambda: hub.mail(peer.id))[0]["from"] == thread

    (start,) = hub.events(thread, "start")
    assert start["cwd"] == str(hub.project) and start["argv"][1:] == [odd]
    variables = start["env"]
    assert variables["KEY"] == odd and variables["DATABASE_URL"] == "sqlite://"
    assert variables["THREADPOST_THREAD"] == thread
    assert json.loads(variables["OPENCODE_PERMISSION"])["**"] == "ask"
    assert variables["NO_PROXY"] == variables["no_proxy"] == "far.internal,127.0.0.1"
    port = hub.url.rpartition(":")[2]
    words = far[1].with_suffix(".words").read_text()
    assert words == f"{hub.project} {hub.project}/.git {thread} {port} sh\n"

    # A launcher that passes its environment on has only what it names, and what launchers need.
    near = hub.new("hello", provider="near")
    hub.prompts(near, 1)
    variables = hub.events(near, "start")[0]["env"]
    assert variables["COPY"] == "wanted"
    assert not {"USERS_SECRET", "THREADPOST_HOME"} & set(variables)


def test_geminis_script_is_added_to_the_far_sides_node_options(unstarted):
    unstarted.environment["NODE_OPTIONS"] = "--of-this-side"
    launcher = ["sh", "-c", 'export NODE_OPTIONS=--of-that-side; exec "$0"']
    config = provider(unstarted, "far", launcher, agent="gemini", env={"NODE_OPTIONS": "--given"})
    hub = unstarted.configure(config).start()
    hub.prompts(thread := hub.new("hello", provider="far"), 1)
    *options, script = hub.events(thread, "start")[0]["env"]["NODE_OPTIONS"].split()
    assert options == ["--of-that-side", "--given"] and script.startswith("--import=data:")


def test_an_agent_that_can_takes_its_tools_over_its_pipe_and_holds_no_token(unstarted):
    hub = unstarted.configure(provider(unstarted, "box", ["env"], piped_agent.COMMAND)).start()
    peer, named = hub.external(), {"requestId": "1", "params": {"_meta": piped_agent.META}}
    malformed = [None, {"method": "tools/list"}, named | {"method": "no/such"}]
    malformed += [named | {"method": "tools/call"}, named | {"method": ["tools/list"]}]
    steps = [["message", it] for it in malformed]
    steps += [
        ["call", "thread_send", {"threadId": to, "message": "piped"}] for to in ("x", peer.id)
    ]
    thread = hub.new(do(*steps), provider="box")

    assert until(lambda: hub.mail(peer.id))[0]["from"] == thread
    assert hub.events(thread, "new")[0]["token"] is None
    codes = [it["outcome"]["error"]["code"] for it in hub.events(thread, "outcome")]
    assert codes == [-32600, -32600, -32601, -32602, -32600]
    assert hub.events(thread, "result")[0]["result"]["reason"] == peer.attempt(
        "thread_send", threadId="x", message="piped"
    )


def test_a_far_side_that_is_down_or_lacks_something_blocks_with_the_cause(unstarted, far):
    hub, down = unstarted, far[1].with_suffix(".down")
    later = hub.folder / "user" / "later"
    config = provider(hub, "far", far, ["~/later", *FAKE_AGENT[1:]])
    config += provider(hub, "deaf", ["sh", "-c", '"$0" </dev/null'])
    hub.configure(config).start()
    down.touch()
    thread = hub.new("hello", provider="far")
    assert "No route to host" in hub.wait_for(thread, "blocked")["reason"]
    found = {it["check"]: it["detail"] for it in doctor(hub)}
    assert "No route to host" in found["far"] and "pass on its input" in found["deaf"]

    down.unlink()
    hub.call("release", thread=thread)
    until(lambda: "lacks `~/later`" in hub.row(thread).get("reason", ""))
    later.symlink_to(sys.executable)
    hub.call("release", thread=thread)
    assert hub.prompts(thread, 1) == ["hello"]
    assert {it["check"]: it["result"] for it in doctor(hub)}["far"] == "ok"


def doctor(hub):
    return json.loads(hub.run("--json", "doctor").stdout)


def test_a_far_side_that_lacks_the_folder_blocks_until_it_is_mounted(unstarted):
    hub, mounted = unstarted, unstarted.folder / "mounted"
    bwrap = require(shutil.which("bwrap"), "It needs bubblewrap")
    mounted.symlink_to(hub.fake)  # Any folder but the project.
    launcher = [bwrap, "--dev-bind", "/", "/", "--bind", mounted, "{workspace}"]
    hub.configure(provider(hub, "box", launcher)).start()
    thread = hub.new("hello", provider="box")
    assert f"lacks the folder {hub.project}" in hub.wait_for(thread, "blocked")["reason"]
    mounted.unlink()
    mounted.symlink_to(hub.project)
    hub.call("release", thread=thread)
    assert hub.prompts(thread, 1) == ["hello"]


def test_a_worktrees_setup_runs_on_the_far_side(unstarted, far):
    hub, setup = unstarted, 'cat; echo "$no_proxy $1" > ready; echo Not yet >&2; test -e ~/go'
    words = json.dumps(["sh", "-c", setup, "sh", "two  words"])
    config = f"projects.{json.dumps(str(hub.project))}.setup = {words}\n"
    hub.configure(config + provider(hub, "far", far)).start()
    thread = hub.new("hello", provider="far", worktree=True)
    row = hub.wait_for(thread, "blocked")
    assert "Not yet" in f"{row}{hub.transcript(thread)}"
    assert Path(row["workspace"], "ready").read_text() == "far.internal,127.0.0.1 two  words\n"
    (hub.folder / "user/go").touch()
    hub.call("release", thread=thread)
    assert "hello" in hub.prompts(thread, 1)[0]


def test_a_boxed_threads_children_are_boxed(unstarted):
    hub = unstarted
    hub.configure(provider(hub, "box", ["env"]) + provider(hub, "other", ["env"])).start()
    wishes = [{}, {"provider": "other"}, {"provider": "fake"}]
    steps = [["call", "thread_create", {"title": "Child", "message": "hi"} | it] for it in wishes]
    thread = hub.new(do(*steps), provider="box")
    until(lambda: len(hub.events(thread, "result")) == len(wishes))
    *made, refused = (it["result"] for it in hub.events(thread, "result"))
    assert [hub.row(it["threadId"])["provider"] for it in made] == ["box", "other"]
    assert "launcher" in refused["detail"]


def test_a_launcher_that_hangs_blocks_and_is_ended(unstarted):
    hub = unstarted
    config = provider(hub, "hangs", ["sh", "-c", "exec sleep 600"])
    hub.configure(f"limits.start_seconds = 0.2\n{config}").start()
    thread = hub.new("hello", provider="hangs")
    hubs = psutil.Process(hub.process.pid)
    (launcher,) = until(lambda: [it for it in hubs.children() if it.name() == "sleep"])
    assert "no answer from the far side" in hub.wait_for(thread, "blocked")["reason"]
    assert not is_running(launcher.pid)


@pytest.mark.parametrize("ending", ["stop", "archive", "kill"])
def test_an_agent_that_ignores_its_input_is_ended_on_the_far_side(unstarted, far, ending):
    hub = unstarted.configure(provider(unstarted, "far", far, stubborn=True)).start()
    thread = hub.new(do(["spawn"]), provider="far")
    (spawned,) = until(lambda: hub.events(thread, "spawned"))
    assert os.getsid(spawned["pid"]) not in {
        it.pid for it in psutil.Process(hub.process.pid).children()
    }
    hub.kill() if ending == "kill" else hub.call(ending, thread=thread)
    until(lambda: not any(map(is_running, [spawned["pid"], *spawned["pids"]])))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('x.agent = "clawed"', "`providers.x.agent` should be one of claude, codex"),
        ('x.launcher = ["ssh", "far"]', "`providers.x.command` is required, or else"),
        ('claude.agent = "codex"', "claude is built in"),
        ('claude.launcher = ["box", "{worksapce}"]', "Did you mean `{workspace}`?"),
    ],
)
def test_a_provider_that_cannot_work_is_refused(unstarted, config, cause):
    done = unstarted.configure(f"providers.{config}").run("serve")
    assert done.returncode and cause in done.stderr
