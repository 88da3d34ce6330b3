import pytest

from tests.support.clis import CLIS

QUICK = ("claude", "codex")
EACH_CLI = [pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in CLIS]


@pytest.fixture(params=EACH_CLI)
def cli(request, real):
    agent = real(request.param)
    agent.with_hooks()
    return agent
