"""The real Claude Code CLI, talking to the mock model: the `claude` fixture.

The box's repository is trusted and edits are accepted, so no dialog opens at start. Shell commands
beyond reading and simple file changes still ask, unless `claude.allow("Bash")` lets them run.
"""

from tests.support.clis.base import RealCli
from tests.support.steps import run, tool

FIRST_RUN_DONE = {
    "hasCompletedOnboarding": True,
    # Otherwise an offer to change the default mode replaces the input box after the first turn.
    "hasSeenAutoDefaultNudge": True,
    "hasResetAutoModeOptInForDefaultOffer": True,
    # Otherwise it tries to fetch its plugin marketplace, even with non-essential traffic off.
    "officialMarketplaceAutoInstallAttempted": True,
    "officialMarketplaceAutoInstalled": True,
}


class Claude(RealCli):
    name = "claude"
    window = 400_000
    other_model = "claude-haiku-4-5"
    dialog = "Do you want to proceed?"
    settings_file = ".claude/settings.json"

    def __init__(self, box, model):
        super().__init__(box, model)
        self._settings = {"permissions": {"defaultMode": "acceptEdits", "allow": []}}
        self._settings["skipDangerousModePermissionPrompt"] = True
        box.setenv(
            ANTHROPIC_BASE_URL=self._url,
            ANTHROPIC_AUTH_TOKEN="made-up-token",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL="1",
            CLAUDE_CODE_MAX_RETRIES="0",
            DISABLE_AUTOUPDATER="1",
        )
        self.settings()
        self.trust(box.repo)

    def _log_in(self):
        tokens = {"accessToken": "made-up", "refreshToken": "made-up", "expiresAt": 2**42}
        plan = {"scopes": ["user:inference", "user:profile"], "subscriptionType": "pro"}
        self._write_json(".claude/.credentials.json", {"claudeAiOauth": tokens | plan})
        self._box.setenv(ANTHROPIC_AUTH_TOKEN=None)

    def trust(self, *repos):
        """Trust these repositories and no others. With none, the trust dialog opens."""
        projects = {str(repo): {"hasTrustDialogAccepted": True} for repo in repos}
        state = FIRST_RUN_DONE | {"projects": projects}
        self._write_json(".claude.json", state)

    def asking(self, command):
        self.settings(permissions={"defaultMode": "default", "allow": []})
        return run(command)

    def allow_commands(self):
        self.allow("Bash", "Write")

    def reading(self, path):
        return tool("Read", file_path=path, limit=10)

    def in_background(self, command):
        return tool("Bash", command=command, run_in_background=True)

    def allow(self, *rules):
        self._settings["permissions"]["allow"] += rules
        self.settings()

    def settings(self, **values):
        """Add to the user's own settings.json, and return its path."""
        self._settings |= values
        return self._write_json(self.settings_file, self._settings)
