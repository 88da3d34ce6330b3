"""The real agent CLIs, each set up to talk to the mock model: the `real` and `claude` fixtures."""

from tests.support.clis.claude import Claude
from tests.support.clis.others import Codex, Copilot, Gemini, OpenCode, Qwen

CLIS = {cli.name: cli for cli in (Claude, Codex, Gemini, Copilot, OpenCode, Qwen)}
