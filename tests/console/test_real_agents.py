"""A real Claude Code and a real Codex, driven from the page alone."""

import pytest
from playwright.sync_api import expect

from real_agents.conftest import RealHub
from real_agents.model import DEADLINE_SECONDS, Model, Pause, ask, edit, say, send
from real_agents.settings import INSTALLED
from support.needs import require

pytestmark = [pytest.mark.browser, pytest.mark.real_agents]

SLOWLY = {"timeout": DEADLINE_SECONDS * 1000}


@pytest.fixture
def model():
    model = Model()
    yield model
    model.close()


@pytest.fixture
def hub(tmp_path, model):
    require((INSTALLED / "bin/codex").exists(), "It needs the real agents: run `make agents`")
    hub = RealHub(tmp_path, model)
    yield hub.start()
    hub.close()


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_turn_is_watched_its_edit_allowed_and_its_question_answered(hub, model, console, agent):
    (notes := hub.project / "notes.sql").write_text("select 1;\n-- old\n")
    reader, thinking = hub.external("Reader"), Pause()
    steps = [
        edit(notes, "-- old", "-- new"),
        send(reader.id, "The comment is **new**."),
        thinking,
        ask("Which name?", "Orders", "Sales"),
        say("Done:\n\n```sql\nselect 1;\n```"),
    ]
    console.box.fill(model.cue(*steps))
    console.page.get_by_label("Agent").select_option(agent)
    console.button("Create thread").click()

    request = console.card("asks for permission")
    expect(request.locator(".removed, .added")).to_have_text(["--- old", "+-- new"], **SLOWLY)
    console.button("Allow", request).click()
    sent = console.transcript.get_by_role("article", name="Sent to another thread")
    expect(sent.locator("strong")).to_have_text("new", **SLOWLY)
    thinking.wait_until_reached()
    assert notes.read_text() == "select 1;\n-- new\n"
    expect(console.transcript.locator(".activity")).to_contain_text("working")
    expect(console.transcript.locator(".glimpse").filter(has_text="+1")).to_be_visible()
    expect(console.transcript.locator("summary code").filter(has_text="threadpost")).to_have_count(
        0
    )
    thinking.end()

    question = console.card("Which name?")
    expect(question).to_be_visible(**SLOWLY)
    console.button("Sales", question).click()
    hub.until(lambda: any("Sales" in told for told in model.requests[-1].heard[-2:]))
    expect(console.speech().locator("[data-token=keyword]")).to_have_text("select", **SLOWLY)
    expect(console.main.locator(".view-header")).to_contain_text("tokens", **SLOWLY)
