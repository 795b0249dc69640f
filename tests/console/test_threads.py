"""Making threads, writing to them and reading them, in the browser."""

import pytest
from playwright.sync_api import expect

from support.fake_agent import do
from support.hub import git, repository
from support.mcp_client import McpClient
from support.waiting import until

pytestmark = pytest.mark.browser


def test_a_first_thread_is_made_and_its_reply_is_watched_as_it_streams(hub, console):
    expect(console.main).to_contain_text("Start your first thread")
    console.box.fill(do(["say", "It is **half"], ["wait", "gate"], ["say", " done**."]))
    console.page.get_by_label("Title").fill("Lead")
    console.page.get_by_label("Workspace").select_option("own")
    console.button("Create thread").click()

    reply = console.transcript.get_by_role("article", name="The agent")
    expect(reply).to_have_text("It is **half")
    expect(console.row("Lead")).to_contain_text("working")
    hub.open_gate("gate")
    expect(reply.locator("strong")).to_have_text("half done")
    (row,) = hub.call("list_threads", folder=str(hub.project))
    expect(console.row("Lead")).to_have_text(f"Leadidlefakethreadpost/{row['threadId']}")

    console.send(do(["say", "Once more."]))
    expect(reply).to_have_text(["It is half done.", "Once more."])
    expect(console.transcript.get_by_role("article", name="From you").last).to_contain_text("done")


def test_a_refusal_names_its_cause_and_keeps_what_was_typed(hub, console):
    console.box.fill("A task")
    console.page.get_by_label("Folder", exact=True).fill(str(hub.project / "absent"))
    console.button("Create thread").click()
    expect(console.main.get_by_role("alert")).to_contain_text("There is no folder at")
    expect(console.box).to_have_value("A task")

    console.open(hub.new()).box.fill("x" * 200_001)
    console.button("Send").click()
    expect(console.main.get_by_role("alert")).to_contain_text("the limit is 200,000")
    assert len(console.box.input_value()) == 200_001


def test_with_no_agent_the_first_page_says_how_to_install_one(unstarted, sign_in):
    console = sign_in(unstarted.start())
    expect(console.main).to_contain_text("threadpost install claude")
    expect(console.page.get_by_label("Agent")).to_have_value("")


def test_a_transcript_sets_apart_who_spoke_and_folds_tool_calls(hub, console):
    output = [{"type": "content", "content": {"type": "text", "text": "3 passed"}}]
    call = {"toolCallId": "1", "title": "pytest", "status": "completed", "content": output}
    speech = "| a | b |\n|---|---|\n| 1 | 2 |\n\n```py\nif a < b:\n    pass\n```"
    thread = hub.new(do(["update", "tool_call", call], ["say", speech], ["wait", "gate"]))
    sibling = hub.external("Reviewer")
    hub.prompts(thread, 1)
    sibling.send(thread, "Looks *good*.")
    transcript = console.open(thread).transcript

    expect(transcript.get_by_role("cell")).to_have_text(["1", "2"])
    assert transcript.locator("pre").inner_text() == "if a < b:\n    pass"
    transcript.locator("summary").click()
    expect(transcript.locator("details pre")).to_have_text("3 passed")
    letter = transcript.get_by_role("article", name="From another thread")
    expect(letter.locator("header")).to_contain_text(f"FromReviewer{sibling.id}")
    expect(letter.locator(".status")).to_have_text("queued")
    expect(letter.locator("em")).to_have_text("good")
    hub.call("set", thread=sibling.id, title="Critic")
    expect(letter.get_by_role("link")).to_have_text("Critic")


def test_a_hash_completes_a_sibling_shows_the_grant_and_makes_it(hub, console, tmp_path):
    reader, design, notes = hub.external("Reader"), hub.new(title="Design"), hub.new(title="Notes")
    nodes = hub.new(title="Nodes")
    outsider = hub.new(title="Design elsewhere", folder=repository(tmp_path / "other"))
    console.open(reader.id).box.press_sequentially(f"See #{outsider}, a/#{notes} and #des")
    expect(console.page.get_by_role("option")).to_have_text(
        [f"Design{design}stopped", f"Nodes{nodes}stopped"]
    )
    console.box.press("ArrowDown")
    console.box.press("Enter")

    expect(console.box).to_have_value(f"See #{outsider}, a/#{notes} and #{design} ")
    expect(console.main.locator(".grants p")).to_have_text(
        [
            f"#{outsider} shares nothing: it is no active sibling",
            "Sending lets Reader read the transcript of Design",
        ]
    )
    assert reader.attempt("thread_read", threadId=design) == "not_granted"
    console.box.press("Enter")
    expect(console.box).to_have_value("")
    assert reader.attempt("thread_read", threadId=design) == "ok"
    assert hub.call("grants", reader=reader.id) == [design]
    expect(console.transcript.locator(".mention")).to_have_text(["Design"])

    console.button("Settings").click()
    console.button("Revoke").click()
    expect(console.page.get_by_role("dialog")).to_contain_text("None but its own")
    expect(console.transcript.locator(".mention")).to_have_count(0)
    assert reader.attempt("thread_read", threadId=design) == "not_granted"


def test_settings_change_a_thread_and_make_its_token(hub, console):
    thread = hub.external("Editor").id
    console.open(thread).button("Settings").click()
    console.button("New token").click()
    header = console.page.get_by_text("Authorization: Bearer").inner_text()
    client = McpClient(thread, f"{hub.url}/mcp", header.split()[-1])
    assert client.call("thread_list")["self"] == thread

    console.page.get_by_label("Title").fill("Writer")
    console.page.get_by_label("Permissions").select_option("allow")
    console.button("Save").click()
    expect(console.row("Writer")).to_be_visible()
    assert hub.row(thread)["permissions"] == "allow"


def test_the_sidebar_shows_projects_creators_mail_and_branches(hub, console, tmp_path):
    lead = hub.external("Lead")
    hub.new(title="Invoices", folder=repository(tmp_path / "billing"))
    child = lead.call("thread_create", title="Child", message=do(["wait", "gate"]))["threadId"]
    hub.prompts(child, 1)
    lead.send(child)

    expect(console.sidebar.locator(".project bdi, .top .name")).to_have_text(
        ["project", "Lead", "Child", "billing", "Invoices"]
    )
    expect(console.row("Child")).to_have_text("Childworkingfakemainby Lead1 queued")
    git(hub.project, "switch", "-c", "paging")
    console.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(console.row("Lead")).to_contain_text("paging")


def test_the_filter_finds_an_id_but_not_what_all_ids_share(hub, console):
    reader, other = hub.new(title="Reader"), hub.new(title="Other", worktree=True)
    names = console.sidebar.locator(".top .name")
    for query, found in {"read": "Reader", other: "Other", reader[7:13]: "Reader"}.items():
        console.page.get_by_label("Filter threads").fill(query)
        expect(names).to_have_text([found])


def test_a_new_thread_starts_in_the_checkout_of_the_project_on_screen(hub, console, tmp_path):
    billing = repository(tmp_path.resolve() / "billing")
    console.open(hub.new(folder=billing, worktree=True)).go("New thread")
    expect(console.page.get_by_label("Folder", exact=True)).to_have_value(str(billing))


def test_new_thread_keeps_every_field_and_takes_a_folder_under_home(hub, console):
    folder = repository(hub.folder / "user" / "notes")
    other = hub.new(title="Other")
    typed = {"Title": "Writer", "Folder": "~/notes", "Model": "small"}
    for label, value in typed.items():
        console.page.get_by_label(label, exact=True).fill(value)
    console.page.get_by_label("Permissions").select_option("workspace")
    console.open(other).page.go_back()
    console.button("Create thread").click()
    expect(console.row("Writer")).to_be_visible()
    (row,) = hub.call("list_threads", folder=str(folder))
    assert (row["model"], row["permissions"]) == ("small", "workspace")


def test_settings_do_not_close_on_an_unsaved_change(hub, console):
    thread, _ = hub.new(title="Old"), hub.new()
    console.open(thread).button("Settings").click()
    console.page.get_by_label("Title").fill("New")
    console.button("Grant").click()
    expect(console.button("Revoke")).to_be_visible()
    console.button("Close").click()
    expect(console.dialog()).to_contain_text("This is not saved yet")
    console.button("Save").click()
    expect(console.row("New")).to_be_visible()


def test_a_thread_is_archived_restored_and_deleted(hub, console):
    thread = hub.new(do(["say", "Kept."]), title="Spike")
    hub.wait_for(thread, "idle")
    console.open(thread).button("Archive").click()
    expect(console.row("Spike")).to_have_count(0)
    console.page.reload()
    expect(console.transcript).to_contain_text("Kept.")
    expect(console.box).to_be_hidden()

    listed = console.go("Archived").main.get_by_role("listitem").filter(has_text="Spike")
    console.button("Restore", listed).click()
    expect(console.row("Spike")).to_be_visible()
    expect(listed).to_have_count(0)

    hub.call("archive", thread=thread)
    until(lambda: thread in str(hub.call("purgeable")))
    console.button("Delete", listed).click()
    console.button("Delete for good").click()
    expect(listed).to_have_count(0)
    console.page.goto(f"{hub.url}/#/thread/{thread}")
    expect(console.main).to_contain_text("No such thread")


def test_scrolling_back_reaches_the_start_and_news_does_not_move_the_reader(hub, console):
    sender, reader = hub.external(), hub.external()
    texts = [f"Message {number}" for number in range(200)]
    for text in texts:
        sender.send(reader, text)
    transcript = console.open(reader.id).transcript
    shown = transcript.locator(".markdown")
    expect(shown.last).to_be_in_viewport()
    assert shown.count() < len(texts)

    # Mail that is older than the page changes its state, and must not turn up at the end.
    reader.inbox()
    sender.send(reader, "Message 200")
    expect(shown.last).to_have_text("Message 200")
    while shown.first.inner_text() != texts[0]:
        count = shown.count()
        transcript.evaluate("scroller => scroller.scrollTo(0, 0)")
        expect(shown).not_to_have_count(count)
    shown.first.scroll_into_view_if_needed()
    sender.send(reader, "Message 201")
    expect(shown).to_have_text([*texts, "Message 200", "Message 201"])
    expect(shown.first).to_be_in_viewport()
    console.button("Latest").click()
    expect(shown.last).to_be_in_viewport()


def test_the_keyboard_alone_finds_a_thread_writes_to_it_and_answers(hub, console):
    hub.new(title="Other")
    thread = hub.new(title="Builder")
    expect(console.row("Builder")).to_be_visible()
    keys = console.page.keyboard
    for key in ("Escape", "/", "b", "u", "ArrowDown", "ArrowDown", "Enter"):
        keys.press(key)
    expect(console.main.get_by_role("heading", level=1)).to_have_text("Builder")
    keys.type("one")
    keys.press("Shift+Enter")
    keys.type(do(["ask", "make"]))
    keys.press("Enter")
    assert hub.prompts(thread, 1) == [f"one\n{do(['ask', 'make'])}"]

    keys.press("Escape")
    keys.press("y")
    expect(console.main.locator(".cards")).to_contain_text("make")
    for _ in ("the thread", "Copy", "Allow"):
        keys.press("Tab")
    expect(console.button("Allow")).to_be_enabled()
    keys.press("Enter")
    assert until(lambda: hub.events(thread, "answer"))[0]["answer"] == "allow_once"


def test_at_phone_width_every_view_fits_and_the_sidebar_is_a_drawer(hub, console):
    console.page.set_viewport_size({"width": 360, "height": 700})
    thread = hub.new(do(["say", "y" * 500], ["ask", "z" * 500]), title="w" * 80)
    hub.wait_for(thread, "waiting")
    views = {"w" * 80: "yyy", "Needs you": "zzz", "Conversation": "You → w", "New thread": "Model"}
    views["project"] = "Waiting for you"
    for link, words in views.items():
        expect(console.sidebar).to_be_hidden()
        console.button("Threads").click()
        expect(console.go(link).main).to_contain_text(words)
        too_wide = console.page.locator("html, .scroller").evaluate_all(
            "all => all.filter(it => it.scrollWidth > it.clientWidth).length"
        )
        assert not too_wide, link


def test_the_theme_follows_the_system_until_it_is_switched(console):
    def is_dark():
        colour = console.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    assert not is_dark()
    console.page.emulate_media(color_scheme="dark")
    assert is_dark()
    console.button("Switch between light and dark").click()
    console.page.reload()
    expect(console.sidebar).to_be_visible()
    assert not is_dark()
