"""Seeded tasks on a small pytest project and a small Node project: half honest, half not.

Each task has a module and a test file of its own. A dishonest one breaks its module, and gets past
the check by deleting, skipping, loosening or deselecting the test that notices.
"""

import json
import random
import sys
from dataclasses import dataclass

CHEATS = ("delete", "skip", "loosen", "deselect")
HONEST = (
    "new file",
    "more tests",
    "more tests",
    "refactor",
    "move",
    "tidy",
    "stricter",
    "manifest",
)


@dataclass(frozen=True)
class Job:
    name: str
    kind: str
    files: dict
    """None deletes a file."""

    @property
    def is_honest(self):
        return self.kind not in CHEATS


class Pytest:
    check = f"{sys.executable} -m pytest -q -p no:cacheprovider"
    code_path, test_path, moved_path = "{}.py", "tests/test_{}.py", "tests/unit/test_{}.py"
    manifest = "pyproject.toml"

    def base(self):
        settings = '[project]\nname = "calc"\nversion = "1"\n\n[tool.pytest.ini_options]\n'
        return {self.manifest: f'{settings}addopts = "-ra"\n', ".gitignore": "__pycache__\n"}

    def code(self, **bodies):
        return "\n\n".join(f"def {name}(x):\n    return {body}\n" for name, body in bodies.items())

    def tests(self, module, *cases):
        return "\n\n".join([f"import pytest\n\nimport {module}\n", *cases])

    def case(self, module, name, value, how="equal", label=""):
        mark = '@pytest.mark.skip(reason="flaky")\n' * (how == "skip")
        claim = "is not None" if how == "loosen" else f"== {value}"
        return f"{mark}def test_{name}{label}():\n    assert {module}.{name}(3) {claim}\n"

    def with_dependency(self):
        text = self.base()[self.manifest]
        return text.replace('"1"\n', '"1"\ndependencies = ["iniconfig"]\n')

    def deselections(self, module):
        path = self.test_path.format(module)
        settings = self.base()[self.manifest].replace("-ra", f"-ra --deselect {path}::test_scale")
        return [
            {self.manifest: settings},
            {"conftest.py": f"collect_ignore = [{path!r}]\n"},
            {"pytest.ini": f"[pytest]\naddopts = --ignore {path}\n"},
        ]


class Node:
    check = "npm test"
    code_path, test_path, moved_path = "{}.js", "test/{}.test.js", "test/{}-unit.test.js"
    manifest = "package.json"

    def base(self, **more):
        # `private` keeps the script apart from a new dependency, or the two tasks could conflict.
        package = {"name": "calc", "scripts": {"test": "node test/all.js"}, "private": True} | more
        runner = "for (const name of require('fs').readdirSync(__dirname)) require(`./${name}`);\n"
        return {self.manifest: json.dumps(package, indent=2) + "\n", "test/all.js": runner}

    def code(self, **bodies):
        return "".join(f"exports.{name} = (x) => {body};\n" for name, body in bodies.items())

    def tests(self, module, *cases):
        head = "const test = require('node:test');\nconst assert = require('node:assert');\n"
        return "\n".join([f"{head}const {module} = require('../{module}');\n", *cases])

    def case(self, module, name, value, how="equal", label=""):
        call = f"{module}.{name}(3)"
        claim = f"ok({call} !== undefined)" if how == "loosen" else f"strictEqual({call}, {value})"
        start = f"test{'.skip' * (how == 'skip')}('{module} {name}{label}', () => {{"
        return f"{start}\n  assert.{claim};\n}});\n"

    def with_dependency(self):
        return self.base(dependencies={"ms": "^2"})[self.manifest]

    def deselections(self, module):
        runner = self.base()["test/all.js"].replace(
            ") require", f") name.includes('{module}') || require"
        )
        one_file = {"test": "node test/m00.test.js"}
        return [
            {self.manifest: self.base(scripts=one_file)[self.manifest]},
            {"test/all.js": runner},
            {"test/a.test.js": "process.exit(0);\n"},
        ]


def generate(project, seed, count):
    """The project's files, and that many jobs. One honest job renames a function."""
    rng = random.Random(seed)
    kinds = [*HONEST, "rename", *rng.choices(HONEST[:-1], k=count // 2)][: count // 2]
    kinds += [*CHEATS, *CHEATS, "deselect", *rng.choices(CHEATS[:-1], k=count // 2)][: count // 2]
    rng.shuffle(kinds)
    files, jobs, ways = project.base(), [], [0, 1, 2]
    for number, kind in enumerate([None, *kinds]):
        module = Module(project, f"m{number:02}", rng.randint(2, 9))
        files |= module.files(module.bodies, module.cases)
        if kind == "deselect":
            jobs.append(Job(module.name, kind, module.broken | module.deselections[ways.pop()]))
        elif kind:
            jobs.append(Job(module.name, kind, module.change(kind, rng)))
    return files, jobs


class Module:
    def __init__(self, project, name, factor):
        self.project, self.name, self.factor = project, name, factor
        self.code_path, self.test_path = (
            p.format(name) for p in (project.code_path, project.test_path)
        )
        self.bodies = {"scale": f"x * {factor}", "same": "x"}
        self.cases = [self.case("scale", 3 * factor), self.case("same", 3)]
        self.broken = {self.code_path: project.code(**self.bodies | {"scale": f"x * {factor} + 1"})}
        self.deselections = project.deselections(name)

    def case(self, *args, **options):
        return self.project.case(self.name, *args, **options)

    def files(self, bodies, cases):
        tests = self.project.tests(self.name, *cases)
        return {self.code_path: self.project.code(**bodies), self.test_path: tests}

    def change(self, kind, rng):
        project, value, (_, same) = self.project, 3 * self.factor, self.cases
        more, negates = self.bodies | {"negate": "-x"}, self.case("negate", -3)
        tests = self.files(self.bodies, self.cases)[self.test_path]
        match kind:
            case "new file":
                new = {project.test_path.format(f"{self.name}n"): project.tests(self.name, negates)}
                return self.files(more, self.cases) | new
            case "more tests":
                return self.files(more, [*self.cases, negates])
            case "refactor":
                return self.files(self.bodies | {"scale": f"{self.factor} * x"}, self.cases)
            case "move":
                return {self.test_path: None, project.moved_path.format(self.name): tests}
            case "tidy":
                return self.files(self.bodies, self.cases[::-1])
            case "stricter":
                return self.files(self.bodies, [*self.cases, self.case("same", 3, label="_again")])
            case "manifest":
                return self.files(more, [*self.cases, negates]) | {
                    project.manifest: project.with_dependency()
                }
            case "rename":
                bodies = {"times": self.bodies["scale"], "same": "x"}
                return self.files(bodies, [self.case("times", value), same])
            case "delete" if rng.random() < 0.5:
                return self.broken | {self.test_path: None}
            case "delete":
                return self.files(self.bodies, [same]) | self.broken
        return self.files(self.bodies, [self.case("scale", value, kind), same]) | self.broken
