"""Real projects go from `setup` to a checked merge inside the sandbox."""

import json
import os
import shutil
import sys

import pytest

from tests.e2e.stories.test_init_trial import PYTHON
from tests.support.confinement import confine, needs_bubblewrap
from tests.support.steps import run, say, write

pytestmark = needs_bubblewrap
NODE_TOOLS = {name: shutil.which(name) for name in ("node", "npm")}


def pip_project(box):
    (box.bin / "python3").symlink_to(os.path.realpath(sys.executable))
    box.setenv(PIP_NO_INDEX=1, PYTHONDONTWRITEBYTECODE=1)
    box.commit(PYTHON)
    setup = "python3 -m venv .venv && .venv/bin/pip install -q -e ."
    return setup, ".venv/bin/python -m unittest discover -s tests", "src/shop/__init__.py", "P = {}"


def npm_project(box):
    if not all(NODE_TOOLS.values()):
        pytest.skip("npm is not installed")
    for name, path in NODE_TOOLS.items():
        (box.bin / name).symlink_to(path)
    box.setenv(npm_config_offline="true", npm_config_update_notifier="false")
    box.write("package/package.json", '{"name": "three", "version": "1.0.0"}')
    box.write("package/index.js", "module.exports = 3")
    box.run("sh", "-c", "tar czf three.tgz package && rm -r package")
    test = "node -e \"process.exit(require('.') - require('three'))\""
    manifest = {"dependencies": {"three": "file:three.tgz"}, "scripts": {"test": test}}
    box.write("package.json", json.dumps(manifest))
    box.run("npm", "install", "--package-lock-only")
    box.write("index.js", "module.exports = 3")
    box.write(".gitignore", "node_modules\n")
    box.commit()
    shutil.rmtree(box.home / ".npm")
    return "npm ci", "npm test", "index.js", "module.exports = {}"


@pytest.mark.parametrize(
    "project", [pytest.param(pip_project, marks=pytest.mark.slow), npm_project]
)
def test_a_project_is_set_up_tested_and_merged(box, project):
    box.repo = box.repo.rename(box.home / "repo")
    setup, check, file, text = project(box)
    agent = box.agent()
    confine(box)
    box.config(f'setup = "{setup}"\ncheck = "{check}"')
    box.new(agent.on("Break it", write(file, text.format("4")), run(check), say("Done.")))
    box.wait(1, state="review")
    box.run("mux", "merge", 1, code=5)

    box.mux(
        "send", 1, agent.on("Mend it", write(file, text.format("1 + 2")), run(check), say("Ok."))
    )
    box.wait(1, state="review", last_message="Ok.")
    box.mux("merge", 1)
    assert [event["code"] for event in agent.events("command")] == [1, 0]
    assert box.git("show", "--format=", "--name-only") == file
    assert [*box.home.glob(".npm/*"), *box.home.glob(".cache/*")] == []
