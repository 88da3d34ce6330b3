import pytest

from tests.support.confinement import confine


@pytest.fixture
def agent(box):
    """New tasks are sandboxed. The repository is in the home folder, as a user's is."""
    box.repo = box.repo.rename(box.home / "repo")
    agent = box.agent()
    confine(box)
    return agent
