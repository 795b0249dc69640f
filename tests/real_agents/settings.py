"""A user's own settings for each agent: the scripted model, a dummy key, and no calls home."""

import json
import os
from pathlib import Path

INSTALLED = Path(__file__).parents[2] / ".agents"
AGENTS = ["claude", "codex", "gemini", "opencode"]
KEY = "not-a-real-key"

# For each agent, a model that is not its default: how it is chosen, and how the API then names it.
OTHER_MODEL = {
    "claude": ("haiku", "haiku"),
    "codex": ("gpt-5.5", "gpt-5.5"),
    "gemini": ("gemini-2.5-pro", "gemini-2.5-pro"),
    "opencode": ("loopback/other", "other"),
}


def set_up_user(user, project, model_url, retries=False):
    """Writes the settings into the temporary HOME `user`, and returns the variables.

    Without `retries`, Claude and Codex give up on their model at once, where users wait minutes.
    """
    files = {
        ".claude.json": {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY]},
            "projects": {str(project): {"hasTrustDialogAccepted": True}},
        },
        ".codex/config.toml": "\n".join(
            [
                'model_provider = "loopback"',
                "check_for_update_on_startup = false",
                "analytics.enabled = false",
                f'projects.{json.dumps(str(project))}.trust_level = "trusted"',
                "[model_providers.loopback]",
                'name = "Loopback"',
                f'base_url = "{model_url}/v1"',
                'env_key = "LOOPBACK_KEY"',
                *([] if retries else ["request_max_retries = 0", "stream_max_retries = 0"]),
            ]
        ),
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        },
        ".gemini/trustedFolders.json": {str(project): "TRUST_FOLDER"},
        ".config/opencode/opencode.json": {
            "model": "loopback/usual",
            "enabled_providers": ["loopback"],
            "provider": {
                "loopback": {
                    "npm": "@ai-sdk/openai-compatible",
                    "models": {"usual": {}, "other": {}},
                    "options": {"apiKey": KEY, "baseURL": f"{model_url}/v1"},
                }
            },
            "autoupdate": False,
            "share": "disabled",
        },
    }
    for name, content in files.items():
        (user / name).parent.mkdir(parents=True, exist_ok=True)
        (user / name).write_text(content if isinstance(content, str) else json.dumps(content))
    (user / "tmp").mkdir(exist_ok=True)
    return {
        "PATH": f"{INSTALLED / 'bin'}{os.pathsep}{os.defpath}",
        "TMPDIR": str(user / "tmp"),
        # Whatever an agent would still fetch goes to the scripted model, which is no proxy.
        "HTTPS_PROXY": model_url,
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": KEY,
        **({} if retries else {"CLAUDE_CODE_MAX_RETRIES": "0"}),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",  # Telemetry and updates too.
        "LOOPBACK_KEY": KEY,
        "GOOGLE_GEMINI_BASE_URL": model_url,
        "GEMINI_API_KEY": KEY,
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    }
