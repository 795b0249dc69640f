"""The commands of docs/guide.md, in its order, with fake agents."""

from support.fake_agent import do
from support.hub import git
from support.repositories import branches, commit, write


def developer(title, line, *steps):
    work = f"test -e .env -a -e ready && sed -i.log '{line}s/.*/{title}/' api"
    committing = f"git -c user.name=Agent -c user.email=agent@invalid commit -am {title}"
    task = do(["run", "sh", "-c", f"{work} && {committing}"], *steps)
    return ["call", "thread_create", {"title": title, "message": task, "worktree": True}]


def test_from_a_task_to_merged_branches(unstarted):
    hub, project = unstarted, unstarted.project
    commit(project, {"api": "1\n2\n3\n4\n5\n", ".gitignore": ".env\nready\n*.log\n"})
    write(project, {".env": "", ".worktreeinclude": ".env\n"})
    hub.configure(f'[projects."{project}"]\nsetup = ["touch", "ready"]').start()

    question = ["call", "thread_send", {"threadId": "operator", "message": "How many to a page?"}]
    task = do(developer("Paging", 1, question), developer("Filters", 5), ["say", "Under way."])
    first = hub.run("new", "--title", "Lead", "--permissions", "workspace", "--wait", task)
    assert first.returncode == 3 and "How many to a page?" in first.stdout + first.stderr
    (asked,) = hub.cli("pending")
    hub.cli("answer", asked["id"], "50 to a page")
    assert hub.cli("wait", "Lead")["outcome"] == "finished"

    paging, filters = hub.cli("diff", "Paging"), hub.cli("diff", "Filters", "--stat")
    assert paging["files"] == filters["files"] == [{"path": "api", "added": 1, "removed": 1}]
    assert [it["title"] for it in paging["overlaps"] + filters["overlaps"]] == ["Filters", "Paging"]

    for changes in (paging, filters):
        git(project, "merge", changes["branch"])
    hub.cli("archive", "Lead", "Paging", "Filters")
    assert len(hub.cli("clean")["removed"]) == 2
    assert (project / "api").read_text() == "Paging\n2\n3\n4\nFilters\n"
    assert branches(project) == ["main"] and not project.with_name("project.worktrees").exists()
