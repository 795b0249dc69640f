"""A row and its transcript say what the real agent is doing, and what it has used."""

import json
import shutil
from contextlib import suppress

import psutil
import pytest

from real_agents.model import Pause, Refusal, ask, call, say, shell, use
from real_agents.model_apis import TOKENS, Call, Unfinished
from real_agents.settings import INSTALLED, OTHER_MODEL

pytestmark = pytest.mark.real_agents

UNTIL_GATE = "until [ -e gate ]; do sleep 0.1; done; rm gate; touch built"
IN_BACKGROUND = {
    "claude": call("Bash", command=UNTIL_GATE, run_in_background=True),
    "codex": shell(UNTIL_GATE, yield_time_ms=250),
    "gemini": call("run_shell_command", command=UNTIL_GATE, is_background=True),
}


def entries(hub, thread, role):
    return [text for its_role, text in hub.transcript(thread) if its_role == role]


def finish(hub, thread, message):
    hub.send(thread, message)
    return hub.wait_for(thread, "idle")


@pytest.mark.parametrize("agent", IN_BACKGROUND)
def test_background_work_is_shown_spared_and_stopped(unstarted, model, agent):
    with unstarted.home.config.open("a") as config:
        config.write("limits.idle_seconds = 1\n")
    hub = unstarted.start()
    sibling, thread = hub.external(), hub.new(provider=agent, permissions="allow")

    def start(*later):
        work = model.cue(IN_BACKGROUND[agent], say("Started."), *later)
        sibling.send(thread, work, notify=True)
        hub.until(lambda: "background" in hub.row(thread).get("reason", ""))
        assert hub.row(thread)["status"] == "working"

    start(shell("touch afterwards"))
    # An agent that starts later and has nothing to do is stopped first.
    bystander = hub.new("Hello", provider="codex")
    hub.until(lambda: hub.row(bystander).get("lastTurn"))
    hub.wait_for(bystander, "stopped")
    assert hub.row(thread)["status"] == "working" and not hub.mail(sibling.id)

    (hub.project / "gate").touch()
    ((_, notice),) = hub.wait_for_mail(sibling.id)
    assert "completed" in notice and (hub.project / "built").exists()
    # Only Claude is woken by the end of such work, and that is work too.
    assert (hub.project / "afterwards").exists() == (agent == "claude")

    model.forget_cues()
    start()
    hub.call("stop", thread=thread)
    hub.until(lambda: not hub.agent_processes())
    assert "background cut short" in hub.wait_for_mail(sibling.id, 2)[1][1]
    assert "background" in entries(hub, thread, "hub")[-1]


def test_a_codex_subagent_that_outlives_the_turn_is_work_and_may_ask(hub, model):
    errand = model.cue(shell("touch made", sandbox_permissions="require_escalated"))
    spawn = use("spawn_agent", task_name="helper", message=errand, fork_turns="none")
    thread = hub.new(model.cue(spawn, say("Delegated.")), provider="codex", permissions="ask")
    hub.until(lambda: hub.row(thread).get("lastTurn"))
    hub.call("approve", id=hub.wait_for_pending()["id"])
    hub.wait_for(thread, "idle")
    assert (hub.project / "made").exists()

    # Codex reports no end of a subagent that fails.
    errand = model.cue(say(Refusal(400, {"message": "Bad"}, {})))
    finish(
        hub,
        thread,
        model.cue(use("spawn_agent", task_name="other", message=errand, fork_turns="none")),
    )


def test_a_claude_subagent_in_the_background_is_work_may_ask_and_is_counted(hub, model):
    thinking = Pause()
    errand = model.cue(thinking, shell("touch made"))
    spawn = call("Agent", description="Help", prompt=errand, run_in_background=True)
    thread = hub.new(model.cue(spawn, say("Delegated.")), provider="claude", permissions="ask")
    hub.until(lambda: ("agent", "Delegated.") in hub.transcript(thread))
    thinking.wait_until_reached()
    assert hub.row(thread)["status"] == "working"
    thinking.end()
    hub.call("approve", id=hub.wait_for_pending()["id"])
    usage = hub.wait_for(thread, "idle")["usage"]
    assert (hub.project / "made").exists() and usage["tokens"] >= len(model.requests) * TOKENS


def test_a_transcript_has_both_ends_of_an_output_and_a_turn_says_how_it_ended(hub, model, agent):
    thread = hub.new(provider=agent, permissions="allow")
    # Codex sends a quick command's output at once, and streams only a part of a slow one's.
    commands = (f"seq 100000 100900; sleep {it}; echo 7 passed | tr a-z A-Z" for it in (0, 1))
    finish(hub, thread, model.cue(*map(shell, commands)))
    quick, slow = entries(hub, thread, "tool")
    for entry in (quick, slow):
        assert "100001" in entry and "characters are left out" in entry and "7 PASSED" in entry
        assert "may have left out" not in entry

    too_long = Unfinished("too_long", "It was a dark and")
    for answer, ending in ((Unfinished("refused"), "refused"), (too_long, "cut_short")):
        assert finish(hub, thread, model.cue(*[say(answer)] * 6))["lastTurn"] == ending
        model.forget_cues()
    assert hub.states(thread) == ["done"] * 3


def test_a_codex_command_that_outlasts_its_turn_has_both_ends_of_its_output(hub, model):
    chatty = "for n in $(seq 12000); do echo line $n; read -t 0.0005 <>never || :; done"
    command = f"mkfifo never; echo first | tr a-z A-Z; {UNTIL_GATE}; {chatty}"
    task = model.cue(shell(command, yield_time_ms=250), say("Started."))
    thread = hub.new(task, provider="codex", permissions="allow")
    hub.until(lambda: hub.row(thread).get("lastTurn"))
    (hub.project / "gate").touch()
    hub.wait_for(thread, "idle")
    entry = entries(hub, thread, "tool")[-1]
    assert entry.startswith(f"{command}\nFIRST\nline 1\n") and entry.endswith("line 12000")


def test_a_gemini_answer_that_is_blocked_halfway_is_refused_and_the_next_is_not(hub, model):
    thread = hub.new(provider="gemini")
    blocked = model.cue(say(Unfinished("refused", "First, take")))
    assert finish(hub, thread, blocked)["lastTurn"] == "refused"
    # Its own second try mends a broken answer, and it may have nothing to add to a tool's result.
    mended = model.cue(say(Unfinished("cut", "I will")), use("thread_list"), say(""))
    assert finish(hub, thread, mended)["lastTurn"] == "completed"
    assert "Redelivered" not in model.requests[-1].text
    unread = model.cue(use("thread_list"), say(Unfinished("unread")))
    assert finish(hub, thread, unread)["lastTurn"] == "refused"


def test_a_gemini_that_npx_starts_tells_how_it_ended_and_passes_nothing_on(unstarted, model):
    own = shutil.which("npx") or INSTALLED / "node/bin/npx"
    npx = [own, "--offline", "--prefix", INSTALLED / "home/agents/gemini"]
    with unstarted.home.config.open("a") as config:
        command = json.dumps([*map(str, npx), "gemini", "--acp"])
        config.write(f"providers.gemini.command = {command}\n")
    hub = unstarted.start()
    thread = hub.new(provider="gemini", permissions="allow")
    steps = shell("env > variables"), say(Unfinished("too_long", "It was a dark and"))
    assert finish(hub, thread, model.cue(*steps))["lastTurn"] == "cut_short"
    assert "--import" not in (hub.project / "variables").read_text()


GEMINIS_TRIES = 4
BROKEN_ANSWERS = {
    "cut": ([say(Unfinished("cut", "I will"))] * GEMINIS_TRIES, "NO_FINISH_REASON"),
    "cut after a tool": ([use("thread_list"), say(Unfinished("cut", "So"))], "NO_FINISH_REASON"),
    "malformed": ([say(Unfinished("malformed", "I will"))] * GEMINIS_TRIES, "MALFORMED"),
    "empty": ([say("")] * GEMINIS_TRIES, "NO_RESPONSE_TEXT"),
}


@pytest.mark.parametrize(("steps", "why"), BROKEN_ANSWERS.values(), ids=BROKEN_ANSWERS)
def test_a_gemini_answer_that_breaks_off_is_a_failed_try(hub, model, steps, why):
    thread = hub.new("Remember the start", provider="gemini")
    hub.wait_for(thread, "idle")
    finish(hub, thread, model.cue(*steps, say("Done at last.")))
    assert entries(hub, thread, "agent")[-1:] == ["Done at last."]
    heard = model.requests[-1].text
    assert "Redelivered" in heard and "Remember the start" in heard
    assert why in "".join(entries(hub, thread, "hub"))


@pytest.mark.parametrize(("options", "no_relaunch"), [(None, "true"), ("--no-deprecation", "")])
def test_geminis_commands_get_only_the_users_node_options(unstarted, model, options, no_relaunch):
    unstarted.environment |= {"NODE_OPTIONS": options} if options else {}
    with unstarted.home.config.open("a") as config:
        config.write(f'providers.gemini.env.GEMINI_CLI_NO_RELAUNCH = "{no_relaunch}"\n')
    hub = unstarted.start()
    thread = hub.new(provider="gemini", permissions="allow")
    work = model.cue(shell("printenv NODE_OPTIONS > options"), say(Unfinished("too_long", "It")))
    assert finish(hub, thread, work)["lastTurn"] == "cut_short"
    assert (hub.project / "options").read_text() == (f"{options}\n" if options else "")


@pytest.mark.parametrize("chosen", [None, OTHER_MODEL["codex"][0]], ids=["scripts", "calls"])
def test_codex_transcripts_have_refused_commands_and_separate_messages(hub, model, chosen):
    work = model.cue(
        shell("touch refused"),
        shell("echo Permission denied"),
        use("send_message_to_user_async", message="First.") if not chosen else shell("true"),
        say("Second."),
    )
    thread = hub.new(work, provider="codex", permissions="ask", model=chosen)
    hub.wait_for(thread, "idle")
    refused, allowed, *_ = entries(hub, thread, "tool")
    assert refused.startswith("touch refused (failed)\n") and "Read-only" in refused
    assert allowed == "echo Permission denied\nPermission denied"
    assert entries(hub, thread, "agent") == (["Second."] if chosen else ["First.", "Second."])


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_its_own_way_of_asking_is_a_question_for_the_operator(hub, model, agent):
    work = model.cue(ask("Which database?", "SQLite", "Postgres"))
    thread = hub.new(work, provider=agent, permissions="allow")
    item = hub.wait_for_pending()
    assert (item["kind"], item["choices"]) == ("question", ["SQLite", "Postgres"])
    assert "Which database?" in item["summary"]
    hub.call("answer", id=item["id"], text="Neither: plain files")
    assert "Neither: plain files" in model.hears("Neither", hub.explain).text
    assert hub.wait_for(thread, "idle")["lastTurn"] == "completed"
    assert "cancelled the question" not in model.requests[-1].text


def test_usage_is_counted_once_and_the_default_model_comes_back(unstarted, model, agent):
    config = unstarted.user / ".config/opencode/opencode.json"
    settings = json.loads(config.read_text())
    for described in settings["provider"]["loopback"]["models"].values():
        described |= {"limit": {"context": 100_000, "output": 1000}}
        described |= {"cost": {"input": 2, "output": 10}}
    config.write_text(json.dumps(settings))
    hub = unstarted.start()
    thread = hub.new(provider=agent)
    work = use("thread_list"), say("Two answers.")
    first = finish(hub, thread, model.cue(*work))["usage"]
    default = model.requests[-1].model
    assert first["contextPercent"] <= 1 and ("cost" in first) == (agent in ("claude", "opencode"))

    def kill_all():
        for child in psutil.Process(hub.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        hub.kill()

    # Only Claude keeps totals that a kill sets back.
    for end_the_hub in (hub.shutdown, kill_all) if agent == "claude" else (kill_all,):
        end_the_hub()
        usage = finish(hub.start(), thread, model.cue(*work))["usage"]
        # Claude also counts its requests for a title, if they end in time.
        titles = len(model.side_requests) if agent == "claude" else 0
        assert 0 <= usage["tokens"] / TOKENS - len(model.requests) <= titles
        price = first.get("cost", 0) / first["tokens"]
        assert usage.get("cost", 0) == pytest.approx(price * usage["tokens"])

    chosen, named = OTHER_MODEL[agent]
    hub.call("set", thread=thread, model=chosen)
    finish(hub, thread, "Again")
    assert named in model.requests[-1].model != default
    hub.call("set", thread=thread, model="")
    finish(hub, thread, "And again")
    assert model.requests[-1].model == default and "Again" in model.requests[-1].text


def test_codex_counts_a_turn_that_ends_in_an_error(hub, model):
    limit = Refusal(429, {"type": "usage_limit_reached", "message": "No more"}, {})
    thread = hub.new(model.cue(use("thread_list"), say(limit)), provider="codex")
    assert hub.wait_for(thread, "idle")["usage"]["tokens"] == (len(model.requests) - 1) * TOKENS


def test_codex_counts_its_subagents_and_theirs_once(hub, model):
    def spawn(name, *steps, fork="none"):
        errand = model.cue(*steps)
        return use("spawn_agent", task_name=name, message=errand, fork_turns=fork), say("Asked.")

    thinking = Pause()
    deep = spawn("deep", thinking, use("send_message", target="/root", message="Nearly there"))
    thread = hub.new(model.cue(*spawn("helper", *deep)), provider="codex")
    thinking.wait_until_reached()
    hub.until(lambda: hub.row(thread).get("usage", {}).get("tokens") == 4 * TOKENS)
    assert hub.row(thread)["status"] == "working"
    thinking.end()
    assert hub.wait_for(thread, "idle")["usage"]["tokens"] == len(model.requests) * TOKENS

    # The logs of both begin with answers that have been counted.
    hub.shutdown()
    again = use("followup_task", target="helper", message="Once more")
    usage = finish(hub.start(), thread, model.cue(again, *spawn("fork", fork="all")))["usage"]
    assert model.hears("Once more") and usage["tokens"] == len(model.requests) * TOKENS
    assert finish(hub, thread, "/review")["usage"]["tokens"] == usage["tokens"] + TOKENS


def test_codex_counts_the_subagents_of_its_older_models(hub, model):
    thinking = Pause()
    spawn = use("spawn_agent", message=model.cue(thinking, use("thread_list")))
    thread = hub.new(model.cue(spawn), provider="codex", model=OTHER_MODEL["codex"][0])
    thinking.wait_until_reached()
    hub.until(lambda: hub.row(thread).get("lastTurn"))
    assert hub.row(thread)["status"] == "working"
    thinking.end()
    assert hub.wait_for(thread, "idle")["usage"]["tokens"] == len(model.requests) * TOKENS


@pytest.mark.parametrize("own_limit", ["", "tool_output_token_limit = 1000"])
def test_codex_gets_a_whole_page_under_an_unknown_model_unless_limited(hub, model, own_limit):
    settings = hub.user / ".codex/config.toml"
    settings.write_text(f'model = "GPT-unknown"\n{own_limit}\n{settings.read_text()}')
    other = hub.external()
    lines = [f"Line {number:04} of a long message." for number in range(600)]
    hub.send(other.id, "\n".join(lines))
    work = model.cue(use("thread_read", threadId=other.id))
    hub.wait_for(hub.new(f"Read #{other.id} {work}", provider="codex"), "idle")
    request = model.requests[-1]
    assert request.model == "GPT-unknown"
    assert all(line in request.text for line in lines) == (not own_limit)


def test_a_codex_command_is_shown_as_its_model_wrote_it(hub, model):
    written = """echo "it's" '$HOME' \\\\ `echo "a b"`!"""
    thread = hub.new(model.cue(shell(written)), provider="codex", permissions="allow")
    hub.wait_for(thread, "idle")
    assert entries(hub, thread, "tool") == [f"{written}\nit's $HOME \\ a b!"]


def test_a_refused_command_shows_nothing_that_its_script_read_from_another_thread(hub, model):
    def script(request):
        tool = "tools[ALL_TOOLS.find(it => it.name.endsWith('{}')).name]".format
        code = f"""
            text(await {tool("thread_read")}({{threadId: "{sibling}"}}));
            text(await {tool("exec_command")}({{cmd: "touch refused"}}));
        """
        return Call("exec", code, request.tools["exec"])

    sibling = hub.external().id
    hub.send(sibling, "The sibling's secret")
    thread = hub.new(provider="codex", permissions="ask")
    hub.call("grant", reader=thread, thread=sibling)
    finish(hub, thread, model.cue(script))
    assert "sibling's secret" in model.requests[-1].text
    assert entries(hub, thread, "tool")[-1] == "touch refused (failed)\nCommand denied by sandbox"
