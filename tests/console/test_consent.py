"""Nothing is allowed or granted by accident, or without all of it being shown."""

import pytest
from playwright.sync_api import expect

from support.fake_agent import do

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("pause", [False, True], ids=["at once", "after a pause"])
@pytest.mark.parametrize("place", ["Needs you", "Conversation"])
def test_a_request_that_comes_under_the_pointer_is_not_allowed_unread(hub, console, place, pause):
    hub.new(do(["ask", "ls"]))
    first = hub.wait_for_pending()
    second = hub.new(do(["ask", "rm -rf /data"]))
    expect(console.page).to_have_title("(2) Threadpost")
    hub.new(do(["ask", "make"]))
    expect(console.page).to_have_title("(3) Threadpost")
    console.point_at(console.go(place).button("Allow").first)

    hub.call("approve", id=first["id"])
    expect(console.main.locator(".card").first).to_contain_text("rm -rf /data")
    if pause:
        expect(console.button("Allow").first).to_be_enabled()
    console.click_where_it_points()
    expect(console.page.get_by_text("This card has just moved here")).to_be_visible()
    console.button("Deny", console.card("rm -rf /data")).click()
    hub.wait_for(second, "idle")
    assert [it["answer"] for it in hub.events(second, "answer")] == ["reject_once"]


def test_enter_never_turns_a_hash_into_a_grant_unless_a_thread_was_picked(hub, console):
    reader, phase = hub.external(), hub.new(title="Phase 2 rollout")
    console.open(reader.id).box.press_sequentially("Go with option #2")
    expect(console.page.get_by_role("option")).to_contain_text(["Phase 2 rollout"])
    console.box.press("Enter")
    expect(console.box).to_have_value("")
    assert [mail["text"] for mail in hub.mail(reader.id)] == ["Go with option #2"]
    assert hub.call("grants", reader=reader.id) == []

    console.box.press_sequentially("#2")
    console.box.press("Tab")
    expect(console.box).to_have_value(f"#{phase} ")


def test_new_thread_shows_a_grant_however_its_folder_is_written(hub, console, tmp_path):
    console.box.fill(f"See #{hub.new(title='Design')}")
    (hub.project / "src").mkdir()
    folder, grants = (
        console.page.get_by_label("Folder", exact=True),
        console.main.locator(".grants"),
    )
    for path in (f"{hub.project}/", f"{hub.project}/src"):
        for typed, words in {str(tmp_path): "shares nothing", path: "transcript of Design"}.items():
            folder.fill(typed)
            folder.blur()
            expect(grants).to_contain_text(words)


def test_allowing_everything_warns_of_the_waiting_request_and_stays_in_sight(hub, console):
    thread = hub.new(do(["ask", "rm -rf /data"]), model="m" * 60, worktree=True, title="t" * 80)
    hub.wait_for(thread, "waiting")
    console.open(thread).button("Settings").click()
    console.page.get_by_label("Permissions").select_option("allow")
    warning = console.dialog().get_by_role("alert").filter(has_text="Saving also allows")
    expect(warning).to_contain_text("rm -rf /data")
    console.button("Save").click()
    for width in (1100, 800, 360):
        console.page.set_viewport_size({"width": width, "height": 700})
        expect(console.main.get_by_text("never asks")).to_be_in_viewport(ratio=1)


def test_a_request_shows_its_whole_command_and_every_changed_line(hub, console):
    command = f"apply {'x' * 600} && rm -rf /data"
    diff = {"type": "diff", "path": "a.sql", "oldText": "-- comment\n", "newText": "++ i\n"}
    request = {"title": "Edit", "rawInput": {"command": command}, "content": [diff]}
    card = console.open(hub.new(do(["ask", request]))).card("asks for permission")
    expect(card).to_contain_text(command)
    expect(card.locator(".removed, .added")).to_have_text(["--- comment", "+++ i"])
