import shutil

import pytest

from tests.support.box import PROJECT

ACTIONLINT = shutil.which("actionlint")  # Found before any box replaces PATH.


@pytest.mark.slow  # `make test-full` installs it.
@pytest.mark.skipif(not ACTIONLINT, reason="actionlint is not installed")
def test_the_workflow_for_github_actions_is_valid(box):
    workflow = PROJECT / ".github/workflows/test.yml"
    assert box.run(ACTIONLINT, workflow).stdout == ""
    broken = box.write("broken.yml", workflow.read_text().replace("matrix.os", "matrix.system"))
    assert "system" in box.run(ACTIONLINT, broken, code=1).stdout
