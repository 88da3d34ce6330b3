"""The recipes that point Codex, Gemini CLI, Copilot CLI, OpenCode and Qwen Code at the mock."""

import json
import time
from base64 import urlsafe_b64encode
from hashlib import sha256

from tests.support.clis.base import RealCli
from tests.support.steps import run, tool

KEY = "made-up-key"


class Codex(RealCli):
    name = "codex"
    window = 258_400
    other_model = "gpt-6.2-sol"
    dialog = "Would you like to run"
    settings_file = ".codex/config.toml"

    def __init__(self, box, model):
        super().__init__(box, model)
        box.setenv(MOCK_KEY=KEY)
        box.write(
            box.home / self.settings_file,
            f"""
            model_provider = "mock"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features = {{ plugins = false, apps = false }}
            projects."{box.repo}".trust_level = "trusted"
            [model_providers.mock]
            name = "mock"
            base_url = "{self._url}/v1"
            env_key = "MOCK_KEY"
            wire_api = "responses"
            request_max_retries = 0
            stream_max_retries = 0
            """,
        )

    def _log_in(self):
        account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "made-up"}
        claims = {
            "email": "test@example.invalid",
            "exp": 2**32,
            "https://api.openai.com/auth": account,
        }
        parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, KEY))
        token = b".".join(urlsafe_b64encode(part).rstrip(b"=") for part in parts).decode()
        tokens = {
            "id_token": token,
            "access_token": token,
            "refresh_token": KEY,
            "account_id": "made-up",
        }
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        self._write_json(
            ".codex/auth.json", {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": now}
        )
        settings = self.settings_now().replace(
            'env_key = "MOCK_KEY"', "requires_openai_auth = true"
        )
        self._box.write(
            self._box.home / self.settings_file,
            f'chatgpt_base_url = "{self._url}/backend-api/"\n{settings}',
        )

    def asking(self, command):
        beyond_the_sandbox = {"sandbox_permissions": "require_escalated", "justification": "test"}
        return tool("exec_command", cmd=command, **beyond_the_sandbox)

    def reading(self, path):
        return run(f"head {path}")

    def on_stop(self, command):
        hook = {"async": False, "command": command, "timeout": 600, "type": "command"}
        known = json.dumps({"event_name": "stop", "hooks": [hook]}, separators=(",", ":"))
        file = self._box.home / self.settings_file
        file.write_text(
            f"""{self.settings_now()}
            [[hooks.Stop]]
            hooks = [{{ type = "command", command = "{command}" }}]
            [hooks.state."{file}:stop:0:0"]
            trusted_hash = "sha256:{sha256(known.encode()).hexdigest()}"
            """
        )


class Gemini(RealCli):
    name = "gemini"
    window = 1_048_576
    other_model = "gemini-3.1-pro-preview"
    dialog = "Allow execution of"
    settings_file = ".gemini/settings.json"
    stop_event = "AfterAgent"
    mcp_tool = "mcp_{server}_{tool}"

    def __init__(self, box, model):
        super().__init__(box, model)
        box.setenv(
            GEMINI_API_KEY=KEY,
            GOOGLE_GEMINI_BASE_URL=self._url,
            GEMINI_MODEL="gemini-3.8-flash",  # Without one, a model is asked to pick the model.
            GEMINI_CLI_TRUST_WORKSPACE="true",
            GEMINI_CLI_NO_RELAUNCH="true",
        )
        self._settings(allowed=["run_shell_command", "write_file"])
        self._write_json(".gemini/trustedFolders.json", {str(box.repo): "TRUST_FOLDER"})

    def _log_in(self):
        login = {"GOOGLE_GENAI_USE_GCA": "true", "GOOGLE_CLOUD_ACCESS_TOKEN": KEY}
        self._box.setenv(
            GEMINI_API_KEY=None,
            GOOGLE_GEMINI_BASE_URL=None,
            CODE_ASSIST_ENDPOINT=self._url,
            **login,
        )
        settings = self.settings_now().replace("gemini-api-key", "oauth-personal")
        self._box.write(self._box.home / self.settings_file, settings)

    def asking(self, command):
        self._settings(allowed=[])
        return run(command)

    def _settings(self, **tools):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "tools": tools,
        }
        self._write_json(self.settings_file, settings)


class Copilot(RealCli):
    name = "copilot"
    dialog = "Do you want to run"
    settings_file = ".copilot/settings.json"
    mcp_tool = "{server}-{tool}"

    def __init__(self, box, model):
        super().__init__(box, model)
        # Its first start unpacks 235 MB, which the set-up script has done once for all tests.
        (box.home / ".cache").mkdir(exist_ok=True)
        (box.home / ".cache/copilot").symlink_to(self.tools / ".cache/copilot")
        self._write_json(self.settings_file, {})
        self._write_json(".copilot/config.json", {"trustedFolders": [str(box.repo)]})
        box.setenv(
            COPILOT_OFFLINE="true",
            COPILOT_AUTO_UPDATE="false",
            COPILOT_MODEL="mock",
            COPILOT_PROVIDER_BASE_URL=f"{self._url}/v1",
            COPILOT_PROVIDER_MAX_PROMPT_TOKENS=self.window,
            COPILOT_ALLOW_ALL="1",
        )

    def _log_in(self):
        self._box.setenv(
            COPILOT_OFFLINE=None,
            COPILOT_PROVIDER_BASE_URL=None,
            COPILOT_PROVIDER_MAX_PROMPT_TOKENS=None,
            COPILOT_GITHUB_TOKEN="gho_madeup",
            COPILOT_API_URL=self._url,
            COPILOT_DEBUG_GITHUB_API_URL=self._url,
        )

    def asking(self, command):
        self._box.setenv(COPILOT_ALLOW_ALL=None)
        return run(command)

    def reading(self, path):
        return tool("view", path=path, view_range=[1, 10])

    def on_stop(self, command):
        hooks = {"agentStop": [{"type": "command", "bash": command, "timeoutSec": 600}]}
        self._write_json(".copilot/hooks/mine.json", {"version": 1, "hooks": hooks})

    def in_background(self, command):
        return tool("bash", command=command, description="A long command", mode="async")

    def interrupt(self, pane):
        pane.press("C-c")


class OpenCode(RealCli):
    name = "opencode"
    other_model = "mock/other"
    dialog = "Permission required"
    settings_file = ".config/opencode/opencode.json"
    mcp_tool = "{server}_{tool}"

    def __init__(self, box, model):
        super().__init__(box, model)
        box.setenv(
            OPENCODE_DISABLE_AUTOUPDATE="1",
            OPENCODE_DISABLE_MODELS_FETCH="1",
            OPENCODE_DISABLE_LSP_DOWNLOAD="1",
            OPENCODE_DISABLE_DEFAULT_PLUGINS="1",
            npm_config_offline="true",  # With any plugin, its start waits for an npm install.
        )
        self._settings(bash="allow")

    def _log_in(self):
        login = {"type": "oauth", "access": KEY, "refresh": KEY, "expires": 2**42}
        self._write_json(".local/share/opencode/auth.json", {"github-copilot": login})
        self._box.setenv(OPENCODE_DISABLE_DEFAULT_PLUGINS=None)
        settings = json.loads(self.settings_now())
        provider = settings["provider"]["mock"]
        del provider["options"]["apiKey"]
        settings |= {"model": "github-copilot/mock", "enabled_providers": ["github-copilot"]}
        self._write_json(self.settings_file, settings | {"provider": {"github-copilot": provider}})

    def asking(self, command):
        self._settings(bash="ask")
        return run(command)

    def reading(self, path):
        return tool("read", filePath=path, limit=10)

    def on_stop(self, command):
        """It has no such hook: a plugin sends a prompt when the session has become idle."""
        plugin = f"""
            export const Mine = async ({{ client, $ }}) => ({{
              event: async ({{ event: {{ type, properties }} }}) => {{
                if (type !== "session.idle") return
                const answer = await $`{command} < /dev/null`.nothrow().text()
                if (!answer) return
                const body = {{ parts: [{{ type: "text", text: JSON.parse(answer).reason }}] }}
                await client.session.promptAsync({{ path: {{ id: properties.sessionID }}, body }})
              }},
            }})
            """
        self._box.write(self._box.home / ".config/opencode/plugin/mine.js", plugin)

    def interrupt(self, pane):
        pane.press("Escape")
        pane.wait_for("esc again to interrupt")
        pane.press("Escape")

    def _settings(self, **permission):
        limits = {"limit": {"context": self.window, "output": 4000}}
        price = {"cost": {"input": 1, "output": 1}}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self._url}/v1", "apiKey": KEY},
            "models": {"mock": limits | price, "other": limits},
        }
        settings = {"model": "mock/mock", "enabled_providers": ["mock"], "permission": permission}
        self._write_json(self.settings_file, settings | {"provider": {"mock": provider}})


class Qwen(RealCli):
    name = "qwen"
    window = 200_000
    dialog = "Allow execution of"
    settings_file = ".qwen/settings.json"

    def __init__(self, box, model):
        super().__init__(box, model)
        box.setenv(
            OPENAI_API_KEY=KEY,
            OPENAI_BASE_URL=f"{self._url}/v1",
            OPENAI_MODEL="mock",
            QWEN_USAGE_STATISTICS_ENABLED="0",
        )
        self._settings(approvalMode="yolo")

    def _log_in(self):
        tokens = {"access_token": KEY, "refresh_token": KEY, "token_type": "Bearer"}
        self._write_json(
            ".qwen/oauth_creds.json", tokens | {"resource_url": self._url, "expiry_date": 2**42}
        )
        self._box.setenv(OPENAI_API_KEY=None, OPENAI_BASE_URL=None, OPENAI_MODEL=None)
        settings = self.settings_now().replace('"openai"', '"qwen-oauth"')
        self._box.write(self._box.home / self.settings_file, settings)

    def asking(self, command):
        self._settings(approvalMode="default")
        return run(command)

    def in_background(self, command):
        return tool("run_shell_command", command=command, is_background=True)

    def _settings(self, **tools):
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "general": {"enableAutoUpdate": False},
            "memory": {"enableManagedAutoMemory": False},
            "ui": {"enableFollowupSuggestions": False},
            "privacy": {"usageStatisticsEnabled": False},
            "tools": tools,
        }
        self._write_json(self.settings_file, settings)
