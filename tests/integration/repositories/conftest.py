import pytest

from tests.support.steps import say, write


@pytest.fixture
def finished(two):
    """Each repository's task 1 is in review."""
    agent = two[0].agent()
    for each in two:
        name = each.repo.name
        each.wait(each.new(agent.on(f"In {name}", write(name), say("Done."))), state="review")
    return agent
