"""An editable `src/` package whose virtualenv is active in the shell that calls mux."""

import os
import sys

import pytest

# A build backend in the tree, so that nothing is downloaded.
BACKEND = """
import pathlib, tomllib, zipfile

def wheel(folder, name, files, needs=()):
    info = f"{name}-1.dist-info"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    facts = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1"]
    files[f"{info}/METADATA"] = "\\n".join([*facts, *(f"Requires-Dist: {n}" for n in needs), ""])
    files[f"{info}/RECORD"] = "".join(f"{path},,\\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{folder}/{name}-1-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-1-py3-none-any.whl"

def build_editable(folder, *_, **__):
    needs = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]["dependencies"]
    return wheel(folder, "shop", {"shop.pth": str(pathlib.Path("src").resolve())}, needs)
"""
PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "shop"
version = "1"
dependencies = []
"""
INSTALL = "uv pip install -q -e ."
# Both use an active virtualenv if there is one, as most tools do.
SETUP = f"uv venv -q --allow-existing .venv && {INSTALL}"
CHECK = """[ "$VIRTUAL_ENV" ] || . .venv/bin/activate
python -c 'import shop; print("P is", shop.P); exit(shop.P != 3)'"""


@pytest.mark.parametrize("place", ["repo/.venv", "envs/shop"])
def test_checks_import_the_tasks_code_and_the_users_virtualenv_stays(box, core, desk, place):
    files = {"backend.py": BACKEND, "pyproject.toml": PROJECT, "src/shop/__init__.py": "P = 3\n"}
    box.commit({**files, ".gitignore": ".venv\n__pycache__\n"})
    make = "import backend, sys; backend.wheel(sys.argv[1], 'tax', {'tax.py': 'RATE = 3'})"
    box.run(sys.executable, "-c", make, box.home)
    box.setenv(UV_OFFLINE=1, UV_FIND_LINKS=box.home)
    venv = box.root / place
    box.run("uv", "venv", "-q", "--python", sys.executable, venv)
    box.setenv(VIRTUAL_ENV=venv, PATH=f"{venv}/bin{os.pathsep}{box.env['PATH']}")
    box.run("sh", "-c", f"{INSTALL} && {CHECK}")

    def contents():
        return {path: path.read_bytes() for path in venv.rglob("*") if path.is_file()}

    before = contents()
    desk.configure(setup=SETUP, check=CHECK)
    breaks, adds = core.new("Break it"), core.new("Add a dependency")
    assert "VIRTUAL_ENV" not in core.env(adds)
    desk.edit(breaks, {"src/shop/__init__.py": "P = 40\n"})
    needs_tax = PROJECT.replace("dependencies = []", 'dependencies = ["tax"]')
    desk.edit(adds, {"src/shop/__init__.py": "from tax import RATE as P\n"})
    desk.edit(adds, {"pyproject.toml": needs_tax})
    assert "P is 40" in box.mux("merge", breaks, code=5).stderr
    box.mux("merge", adds)
    assert desk.files()["pyproject.toml"] == needs_tax
    assert contents() == before
