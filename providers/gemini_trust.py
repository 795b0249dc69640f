"""Extends the trust that the user gave a checkout in Gemini to the worktrees that the hub makes.

Gemini trusts by folder, and a worktree lies outside its checkout. Trust lets a folder's own
settings run programs, so it is never given where the user has not given it.
"""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from threadpost.domain.records import Place
from threadpost.providers.git.layout import WORKTREE_NAME, checkout_of

_TRUST = "GEMINI_CLI_TRUST_WORKSPACE"
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def inherited(place: Place, environment: Mapping[str, str]) -> dict[str, str]:
    workspace = Path(place.workspace)
    # A worktree of the user's own may hold a stranger's branch.
    if (
        place.kind != "worktree"
        or not WORKTREE_NAME.fullmatch(workspace.name)
        or _TRUST in environment
    ):
        return {}
    rules = _rules(environment)
    checkout = Path(checkout_of(place.project))
    if _is_trusted(checkout, rules) and _is_trusted(workspace, rules) is None:
        return {_TRUST: "true"}
    return {}


def _rules(environment: Mapping[str, str]) -> dict[str, object]:
    home = environment.get("GEMINI_CLI_HOME") or environment.get("HOME") or Path.home()
    usual = Path(home, ".gemini", "trustedFolders.json")
    try:
        text = Path(environment.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or usual).read_text("utf-8")
        rules = json.loads(_STRING_OR_COMMENT.sub(lambda found: found[1] or "", text))
    except OSError, ValueError:  # Gemini itself reports a damaged file.
        return {}
    return rules if isinstance(rules, dict) else {}


def _is_trusted(folder: Path, rules: Mapping[str, object]) -> bool | None:
    """As Gemini decides: by the longest rule that covers the folder, if there is one."""
    for path in sorted(rules, key=len, reverse=True):
        covered = os.path.dirname(path) if rules[path] == "TRUST_PARENT" else path
        if os.path.isabs(covered) and folder.is_relative_to(os.path.realpath(covered)):
            return rules[path] in ("TRUST_FOLDER", "TRUST_PARENT")
    return None
