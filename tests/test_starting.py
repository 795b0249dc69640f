"""The variables that an agent is started with."""

import json

import pytest

from threadpost.domain.records import Place
from threadpost.providers import gemini_trust
from threadpost.providers.proxies import bypassing_proxies


@pytest.mark.parametrize(
    ("given", "upper", "lower"),
    [
        ({}, "127.0.0.1", "127.0.0.1"),
        ({"NO_PROXY": "a"}, "a,127.0.0.1", "a,127.0.0.1"),
        ({"NO_PROXY": "a", "no_proxy": "b, 127.0.0.1"}, "a,127.0.0.1", "b, 127.0.0.1"),
        ({"no_proxy": "*"}, "*", "*"),
    ],
)
def test_the_hub_joins_the_hosts_that_skip_the_proxy(given, upper, lower):
    assert bypassing_proxies(given) == {"NO_PROXY": upper, "no_proxy": lower}


@pytest.mark.parametrize(
    ("rules", "worktree", "trusted"),
    [
        ({"/code/shop": "TRUST_FOLDER"}, "/code/shop.worktrees/thread_1", True),
        ({"/code/other": "TRUST_PARENT"}, "/elsewhere/thread_1", True),
        ({"/code/shop": "TRUST_FOLDER"}, "/code/shop.worktrees/a-strangers-branch", False),
        ({"/code/sho": "TRUST_FOLDER"}, "/code/shop.worktrees/thread_1", False),
        ({"/code": "TRUST_FOLDER", "/code/shop": "DO_NOT_TRUST"}, "/elsewhere/thread_1", False),
        ({"/code/shop": "TRUST_FOLDER", "/not": "DO_NOT_TRUST"}, "/not/thread_1", False),
        ([], "/code/shop.worktrees/thread_1", False),
    ],
)
def test_geminis_trust_passes_only_from_a_checkout_to_our_own_worktrees(
    tmp_path, rules, worktree, trusted
):
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini/trustedFolders.json").write_text(f"// Mine\r\n{json.dumps(rules)} /* */")
    place, user = Place("/code/shop/.git", worktree, "worktree"), {"HOME": str(tmp_path)}
    assert bool(gemini_trust.inherited(place, user)) is trusted
    assert not gemini_trust.inherited(place, user | {"GEMINI_CLI_TRUST_WORKSPACE": "false"})
