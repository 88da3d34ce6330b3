"""Infers set-up and check commands from a folder's lock files and test configuration."""

import json
import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from fnmatch import filter as matching
from pathlib import Path
from typing import Any

from mux.errors import BadInput
from mux.util.files import read_text

_MAX_BYTES = 2**20


@dataclass(frozen=True)
class Recipe:
    """One way to set up and check a project. `why` names the files it was inferred from."""

    why: str
    setup: str | None = None
    check: str | None = None
    disposable: str | None = None
    dev: str | None = None


@dataclass(frozen=True)
class Folder:
    """A project folder at `place` in the checkout. `files` are those git tracks below it."""

    path: Path
    place: Path
    files: Collection[str]
    is_ignored: Callable[[str], bool]

    def first(self, *names: str) -> str | None:
        return next((n for n in names if n in self.files and (self.path / n).is_file()), None)

    def text(self, name: str) -> str:
        return read_text(self.path / name, _MAX_BYTES) if self.first(name) else ""

    def table(self, name: str, *keys: str) -> dict[str, Any]:
        """The table at those keys of a JSON or TOML file, or an empty one."""
        parse = json.loads if name.endswith(".json") else tomllib.loads
        try:
            found = parse(text) if (text := self.text(name)) else {}
        except ValueError as error:
            raise BadInput(f"{self.path / name} cannot be read: {error}", "Correct it.") from error
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}


_NODE = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "bun.lockb": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
    "npm-shrinkwrap.json": ("npm", "npm ci"),
}
# These tools would install into a virtualenv that the user has active.
_PYTHON = {
    "poetry.lock": ("env -u VIRTUAL_ENV poetry", "install"),
    "pdm.lock": ("env -u VIRTUAL_ENV pdm", "sync"),
    "Pipfile.lock": ("env -u VIRTUAL_ENV pipenv", "sync --dev"),
}
_PLAIN = {
    "Cargo.lock": Recipe("Cargo.lock", "cargo fetch --locked", "cargo test", "target"),
    "go.mod": Recipe("go.mod", "go mod download", "go test ./..."),
    "mix.lock": Recipe("mix.lock", "mix deps.get", "mix test", "_build"),
    "gradlew": Recipe("gradlew", None, "./gradlew test"),
}
_NEEDS_PORT = re.compile(
    r"(.*&& *)?(vite( dev| serve)?|astro dev|ng serve|webpack serve)(?!.*--port)( -[^&|;]*)?"
)
"""A script that ends in a server which ignores $PORT."""
_FOR_TESTS = ("dev", "test", "tests", "testing")
MARKERS = {
    *_NODE, *_PYTHON, *_PLAIN, "uv.lock", "pyproject.toml", "setup.py", "requirements.txt",
    "Gemfile.lock", "composer.lock", "pom.xml",
}  # fmt: skip
"""A folder with one of these may be a project."""


def recipes(folder: Folder, covered: Collection[str]) -> Iterator[tuple[str, list[Recipe]]]:
    """Each ecosystem found in the folder, with its recipes, best first.

    An ecosystem that a parent folder has `covered` counts only if it has its own lock file here.
    """
    if lock := folder.first(*_NODE):
        yield "node", [replace(_node(folder, lock), dev=_node_server(folder, _NODE[lock][0]))]
    if python := list(_python(folder, is_member="python" in covered)):
        yield "python", [_with_django(folder, recipe) for recipe in python]
    yield from ((name, [recipe]) for name, recipe in _PLAIN.items() if folder.first(name))
    if folder.first("Gemfile.lock"):
        runner = "rspec" if folder.first(".rspec") else folder.first("Rakefile") and "rake test"
        check, rails = runner and f"bundle exec {runner}", folder.first("bin/rails")
        dev = rails and 'bin/rails server -p "$PORT"'
        yield "ruby", [Recipe("Gemfile.lock", "bundle install", check, dev=dev)]
    if folder.first("composer.lock"):
        tests = folder.first("phpunit.xml", "phpunit.xml.dist")
        dev = folder.first("artisan") and 'php artisan serve --port "$PORT"'
        check = tests and "vendor/bin/phpunit"
        yield "php", [Recipe("composer.lock", "composer install", check, dev=dev)]
    if folder.first("pom.xml") and "maven" not in covered:
        maven = "./mvnw" if folder.first("mvnw") else "mvn"
        yield "maven", [Recipe("pom.xml", None, f"{maven} -q test", "target")]


def make_target(folder: Folder) -> Recipe | None:
    found = re.search(r"^(test|check) *:(?!=)", folder.text("Makefile"), re.MULTILINE)
    return Recipe("Makefile", check=f"make {found[1]}") if found else None


def _node(folder: Folder, lock: str) -> Recipe:
    tool, setup = _NODE[lock]
    if tool == "yarn" and folder.first(".yarnrc.yml"):
        setup = "yarn install --immutable"

    def has_tests(manifest: str) -> bool:
        script = str(folder.table(manifest, "scripts").get("test", ""))
        return bool(script) and "no test specified" not in script

    if has_tests("package.json"):
        return Recipe(f"{lock}, package.json", setup, f"{tool} run test")
    package = folder.table("package.json")
    has_members = folder.first("pnpm-workspace.yaml") or "workspaces" in package
    in_each = {"pnpm": "pnpm -r run test", "npm": "npm run test --workspaces --if-present"}
    if has_members and any(map(has_tests, matching(folder.files, "*/package.json"))):
        return Recipe(f"{lock}, its workspaces", setup, in_each.get(tool))
    return Recipe(lock, setup)


def _node_server(folder: Folder, tool: str) -> str | None:
    scripts = folder.table("package.json", "scripts")
    if not (name := next((each for each in ("dev", "start", "serve") if each in scripts), None)):
        return None
    port = f'{" --" * (tool == "npm")} --port "$PORT"'
    return f"{tool} run {name}{port * bool(_NEEDS_PORT.fullmatch(str(scripts[name])))}"


def _with_django(folder: Folder, recipe: Recipe) -> Recipe:
    if not folder.first("manage.py"):
        return recipe
    tool = {"uv.lock": "uv"} | {lock: command for lock, (command, _) in _PYTHON.items()}
    python = f"{tool[recipe.why]} run python" if recipe.why in tool else ".venv/bin/python"
    return replace(recipe, dev=f'{python} manage.py runserver "$PORT"')


def _python(folder: Folder, *, is_member: bool) -> Iterator[Recipe]:
    """Python recipes: the project's own tool, then pip, then the user's virtualenv's packages."""
    optional = folder.table("pyproject.toml", "project", "optional-dependencies")
    extras = [name for name in _FOR_TESTS if name in optional]
    runner = _python_tests(folder)
    if folder.first("uv.lock"):
        setup = " ".join(["uv sync --locked", *(f"--extra {name}" for name in extras)])
        yield Recipe("uv.lock", setup, runner and f"uv run python -m {runner}")
    elif lock := folder.first(*_PYTHON):
        tool, install = _PYTHON[lock]
        yield Recipe(lock, f"{tool} {install}", runner and f"{tool} run python -m {runner}")
    elif is_member:
        return
    packages = _users_packages(folder)
    python, check = _interpreter(packages), runner and f".venv/bin/python -m {runner}"
    hide = [] if folder.is_ignored(".venv/") else ["echo '*' >.venv/.gitignore"]
    for why, installs in _pip_installs(folder, extras, runner):
        pip = [shlex.join([".venv/bin/pip", "install", "-q", *wanted]) for wanted in installs]
        yield Recipe(why, " && ".join([f"{python} -m venv .venv", *hide, *pip]), check)
    if packages:
        # Python ignores `.pth` files, and so editable installs, in a folder added this way.
        code = "$PWD/src" if matching(folder.files, "src/*.py") else "$PWD"
        theirs = shlex.quote(str(folder.place / packages.relative_to(folder.path)))
        ours = shlex.quote(f".venv/lib/{packages.parent.name}/site-packages/checkout.pth")
        borrow = f'''printf '%s\\n' "{code}" "$MUX_REPO"/{theirs} >{ours}'''
        steps = [f"{python} -m venv --without-pip .venv", *hide, borrow]
        yield Recipe(packages.parents[2].name, " && ".join(steps), check)


def _pip_installs(
    folder: Folder, extras: list[str], runner: str | None
) -> Iterator[tuple[str, list[list[str]]]]:
    """Ways to install the project: the files behind each, and the arguments of its calls of pip."""
    names = ("requirements.txt", *(f"requirements-{name}.txt" for name in _FOR_TESTS))
    sources = [name for name in names if folder.first(name)]
    listed = [word for name in sources for word in ("-r", name)]
    project = folder.table("pyproject.toml", "project")
    is_packaged = project or folder.table("pyproject.toml", "tool", "poetry")
    manifest = "pyproject.toml" if is_packaged else folder.first("setup.py")
    if not (manifest or sources):
        return
    why = ", ".join([*sources, *filter(None, [manifest])])
    tools = _strings(folder.table("pyproject.toml", "tool", "uv").get("dev-dependencies"))
    tools += ["pytest"] if runner and runner.startswith("pytest") else []
    groups = folder.table("pyproject.toml", "dependency-groups")
    tools += [word for name in _FOR_TESTS if name in groups for word in ("--group", name)]
    upgrade = [["pip>=25.1"]] if "--group" in tools else []  # The first with dependency groups.
    itself = ["-e", f".[{','.join(extras)}]" if extras else "."] if manifest else []
    yield why, [*upgrade, [*listed, *itself, *tools]]
    optional = folder.table("pyproject.toml", "project", "optional-dependencies")
    needs = _strings(project.get("dependencies"))
    needs += [name for extra in extras for name in _strings(optional[extra])]
    if project and (wanted := [*listed, *needs, *tools]):  # An application that pip cannot build.
        yield why, [*upgrade, wanted]


def _strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _users_packages(folder: Folder) -> Path | None:
    """The `site-packages` of the user's own virtualenv in this folder."""
    found = (folder.path.glob(f"{name}/lib/*/site-packages") for name in (".venv", "venv"))
    return next((path for paths in found for path in sorted(paths)), None)


def _interpreter(packages: Path | None) -> str:
    """The Python that the user's virtualenv was made from, by its most generic name."""
    if not (packages and (program := packages.parents[2] / "bin/python").exists()):
        return "python3"
    virtualenv, real = packages.parents[2], program.resolve()
    path = os.pathsep.join(p for p in os.get_exec_path() if not Path(p).is_relative_to(virtualenv))
    for name in ("python3", packages.parent.name):
        if (found := shutil.which(name, path=path)) and Path(found).resolve() == real:
            return name
    # A virtualenv made with `--copies` has no link to the original Python.
    return "python3" if real.is_relative_to(virtualenv.resolve()) else shlex.quote(str(real))


def _python_tests(folder: Folder) -> str | None:
    places = ("pyproject.toml", "setup.cfg", "tox.ini", "Pipfile")
    sources = (*places, *matching(folder.files, "requirements*.txt"))
    tests = [*matching(folder.files, "*test_*.py"), *matching(folder.files, "*_test.py")]
    if folder.first("pytest.ini", "pytest.toml"):
        return "pytest -q"
    if not tests:
        return None
    is_mentioned = any("pytest" in folder.text(name) for name in sources)
    # unittest would find none of pytest's plain functions, and pass.
    if is_mentioned or not all("TestCase" in folder.text(name) for name in tests):
        return "pytest -q"
    start = str(Path(min(tests, key=len)).parent)
    is_package = start == "." or folder.first(f"{start}/__init__.py")
    return "unittest discover" + ("" if is_package else f" -s {shlex.quote(start)}")
