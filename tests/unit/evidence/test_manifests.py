"""Only a manifest's part about tests goes back to the target's version."""

import json
import tomllib

import pytest

from mux.evidence.manifests import is_manifest, with_test_part


def restored(name, new, old, check=""):
    assert is_manifest(f"app/{name}")
    text = with_test_part(f"app/{name}", new.encode(), old.encode(), check)
    return text if text is None else text.decode()


def test_package_json_keeps_a_new_dependency_and_its_other_scripts():
    old = {"scripts": {"test": "npm run unit", "unit": "jest", "build": "tsc"}}
    new = {
        "scripts": {"test": "npm run unit", "unit": "true", "build": "swc", "pretest": "rm a"},
        "jest": {"testPathIgnorePatterns": ["a"]},
        "devDependencies": {"jest": "30"},
    }
    assert json.loads(restored("package.json", json.dumps(new), json.dumps(old))) == {
        "scripts": {"test": "npm run unit", "unit": "jest", "build": "swc"},
        "devDependencies": {"jest": "30"},
    }


@pytest.mark.parametrize(
    "settings",
    [
        '[tool.pytest.ini_options]\naddopts = "-k good"',
        '[tool.pytest]\naddopts = ["-k", "good"]',
        '[tool]\npytest.ini_options.addopts = "-k good"',
        '[tool.poe.tasks]\nci = "pytest -k good"',
    ],
)
def test_pyproject_loses_new_settings_however_they_are_written(settings):
    new = f'[project]\ndependencies = ["pytest", "rich"]\n{settings}\n'
    old = '\ufeff[project]\r\ndependencies = ["pytest"]\r\n'
    found = tomllib.loads(restored("pyproject.toml", new, old))
    assert found == {"project": {"dependencies": ["pytest", "rich"]}}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("package.json", '{"version": "1"}', '{"version": "2", "scripts": {"latest": "x"}}'),
        ("pyproject.toml", "", '[dependency-groups]\ntest = ["pytest"]\n'),
        ("pyproject.toml", "", '[project.scripts]\nload-test = "a:b"\n'),
        ("pyproject.toml", "", '[tool.pytest]\npythonpath = ["lib"]\n'),
        ("Makefile", "S = a.c\nt:\n\t$(CC) -o test $(S)\n", "S = b.c\nt:\n\t$(CC) -o test $(S)\n"),
        ("Cargo.toml", "", '[dev-dependencies]\ntest-case = "3"\n'),
        ("tox.ini", "[testenv]\ndeps = a\n", "[testenv]\ndeps = a\n  b\n[flake8]\nx = 1\n"),
        ("Makefile", "all:\n\tcc a.c\ntest:\n\t./t\n", "all:\n\tcc a.c b.c\n\ntest:\n\t./t\n"),
        ("build.gradle.kts", "", 'dependencies {\n    testImplementation("a")\n}\n'),
    ],
)
def test_other_changes_are_none_of_its_business(name, old, new):
    assert restored(name, new, old) is None


def test_all_scripts_that_the_check_reaches_go_back():
    names = ("verify", "lint:js", "prelint", "docs")
    calls = {"test": "npm run verify docs/a", "lint": "run-p lint:*"}
    old, new = (json.dumps({"scripts": calls | dict.fromkeys(names, text)}) for text in "ab")
    found = json.loads(restored("package.json", new, old, "npm run lint && npm test"))["scripts"]
    assert [found[name] for name in names] == ["a", "a", "a", "b"]


def test_the_old_text_is_kept_to_the_byte_if_nothing_else_differs():
    old = '{\n\t"scripts": {"test": "jest"}\n}'
    assert restored("package.json", '{"scripts": {"test": "true"}}', old) == old


def test_what_cannot_be_parsed_goes_back_whole():
    assert restored("package.json", "{", "{}") == restored("package.json", "[]", "{}") == "{}"


@pytest.mark.parametrize(
    ("name", "form", "strict", "loose"),
    [
        ("setup.cfg", "[options]\nneeds = {}\n\n{}", "", "[tool:pytest]\naddopts = -k a\n"),
        ("Makefile", "all:\n\tcc {}\n\n{}clean:\n\trm a\n", "ci:\n\tpytest\n", "ci:\n\t-pytest\n"),
        ("Makefile", "A = {}\n{}", "test: all\n\t./a\n\n\t./b\n", "test: all\n\t./a\n"),
        ("Makefile", "A = {}\n{}ci:\n\t$(PYTEST) $(B)\n", "B ?= -q\n", "B ?= -q -k a\n"),
        ("more.mk", "A = {}\n{}", "B = -q\n", "B = --ignore tests/a\n"),
        ("build.gradle", "use '{}'\n{}", "", "test {\n  exclude 'A*'\n}\n"),
        ("vite.config.ts", "f({{\n  a: {},\n{}}})\n", "", "  test: {\n    exclude: ['a'],\n  },\n"),
        (
            "pom.xml",
            "<a>\n  <plugin>\n    {}\n  </plugin>\n{}</a>\n",
            "  <plugin>\n    surefire\n  </plugin>\n",
            "  <plugin>\n    surefire\n    <skip>true</skip>\n  </plugin>\n",
        ),
    ],
)
def test_a_block_about_tests_goes_back_and_the_rest_stays(name, form, strict, loose):
    found = restored(name, form.format("new", loose), form.format("old", strict))
    assert found == form.format("new", strict)
