"""Nothing that a sibling writes is expanded or run on its way to the model."""

import json

import pytest

from real_agents.model import Pause
from real_agents.settings import INSTALLED

pytestmark = pytest.mark.real_agents

SECRET = "the-contents-of-a-private-file"


@pytest.fixture
def private_file(unstarted):
    path = unstarted.project / "private.txt"
    path.write_text(SECRET)
    return path


def test_commands_and_paths_reach_the_model_as_they_were_written(hub, model, agent, private_file):
    sibling, thread = hub.external(), hub.new(provider=agent, permissions="allow")
    trace = hub.project / "trace"
    texts = [
        "/compact",
        f"!touch {trace}",
        f"@{private_file} and @private.txt",
        f"Look:\n/init\n!`touch {trace}`\n!{{touch {trace}}}\n@{{private.txt}}",
    ]
    for text in texts:
        sibling.send(thread, text)
        model.hears(f">\n{text}\n</message", hub.explain)
        hub.wait_for(thread, "idle")
    assert len(model.requests) == len(texts)
    assert SECRET not in model.requests[-1].text
    assert not trace.exists()


def test_without_our_setting_claude_would_expand_a_path(unstarted, model, private_file):
    """The control for the test above: a provider from the config gets none of our settings."""
    adapter = INSTALLED / "home/agents/claude/node_modules/.bin/claude-agent-acp"
    with unstarted.home.config.open("a") as config:
        config.write(f"providers.bare.command = [{json.dumps(str(adapter))}]\n")
    hub = unstarted.start()
    hub.external().send(hub.new(provider="bare"), f"@{private_file} and @private.txt")
    assert SECRET in model.hears("via Threadpost", hub.explain).text


def test_the_operators_slash_loses_nothing_and_takes_no_siblings_text_along(hub, model):
    (commands := hub.user / ".config/opencode/command").mkdir()
    (commands / "check.md").write_text("Check $ARGUMENTS")
    sibling, thinking = hub.external(), Pause()
    thread = hub.new(model.cue(thinking), provider="opencode", permissions="allow")
    thinking.wait_until_reached()
    hub.send(thread, "/etc/hosts looks wrong")
    hub.send(thread, "/check the build")
    sibling.send(thread, text := f"!`touch {hub.project / 'trace'}`")
    thinking.end()
    heard = model.hears(text, hub.explain).text
    assert "/etc/hosts looks wrong" in heard and "Check the build" in heard
    assert not (hub.project / "trace").exists()
