import pytest

from support.hub import Hub, repository


@pytest.fixture
def unstarted(tmp_path):
    """A home and a project, for a test to `configure` and `start`."""
    hub = Hub(tmp_path / "own")
    yield hub
    hub.close()


@pytest.fixture(scope="session")
def shared_hub(tmp_path_factory):
    hub = Hub(tmp_path_factory.mktemp("shared"))
    hub.configure(
        "[limits]\nagents = 200",
        steerable={"steer": True},
        unsteerable={"steer": "refuse"},
        toolless={"tools": False},
    )
    yield hub.start()
    hub.close()


@pytest.fixture
def hub(shared_hub, tmp_path):
    """A running hub that other tests use too, with a project that is this test's alone."""
    shared_hub.project = repository(tmp_path.resolve() / "project")
    yield shared_hub
    for row in shared_hub.call("list_threads"):
        shared_hub.call("archive", thread=row["threadId"])
    for gate in shared_hub.fake.glob("gate*"):
        gate.unlink()
    (shared_hub.fake / "refusal").unlink(missing_ok=True)
