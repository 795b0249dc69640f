from contextlib import suppress

import psutil
import pytest

from real_agents.model import DEADLINE_SECONDS, Model
from real_agents.settings import AGENTS, INSTALLED, set_up_user
from support.hub import Hub
from support.needs import require
from support.waiting import until


class RealHub(Hub):
    """A hub whose home has the agents that `threadpost install` put into .agents/."""

    def __init__(self, folder, model):
        super().__init__(folder)
        self.user = self.folder / "user"
        self.model_url = model.url
        self.environment |= set_up_user(self.user, self.project, model.url)
        self.home.create()
        (self.home.path / "agents").symlink_to(INSTALLED / "home/agents")
        self.home.config.write_text(f"limits.start_seconds = {DEADLINE_SECONDS}\n")

    def with_default_retries(self):
        del self.environment["CLAUDE_CODE_MAX_RETRIES"]
        set_up_user(self.user, self.project, self.model_url, retries=True)
        return self

    def agent_processes(self):
        agents = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if "sweep.py" not in " ".join(child.cmdline()):
                    agents.append(child)
        return agents

    def explain(self):
        return [(row, self.transcript(row["threadId"])[-6:]) for row in self.call("list_threads")]

    def until(self, condition):
        return until(condition, DEADLINE_SECONDS, self.explain)

    def wait_for(self, thread, status):
        return super().wait_for(thread, status, DEADLINE_SECONDS)

    def wait_for_pending(self):
        (item,) = self.until(lambda: self.call("pending"))
        return item

    def wait_for_mail(self, thread, count=1):
        """The senders and texts of a thread's mail, once there is that much."""
        self.until(lambda: len(self.mail(thread)) >= count)
        return [(message["from"], message["text"]) for message in self.mail(thread)]


@pytest.fixture(params=AGENTS)
def agent(request):
    return request.param


@pytest.fixture
def model():
    model = Model()
    yield model
    model.close()


@pytest.fixture
def unstarted(tmp_path, model):
    require((INSTALLED / "bin/opencode").exists(), "It needs the real agents: run `make agents`")
    hub = RealHub(tmp_path, model)
    yield hub
    hub.close()


@pytest.fixture
def hub(unstarted):
    return unstarted.start()
