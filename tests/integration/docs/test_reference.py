"""The manual agrees with the code."""

import re

import click
import pytest

from mux.config.schema import Config
from scripts import reference
from tests.integration.docs.test_pages import PAGES
from tests.support.web_client import ROUTES


@pytest.mark.parametrize("file", reference.PAGES)
def test_a_generated_page_is_current(file):
    saved = (reference.FOLDER / file).read_text()
    assert saved == reference.PAGES[file](), "run scripts/reference.py"


def test_each_http_route_is_listed():
    page = (reference.FOLDER / "http.md").read_text()
    listed = re.findall(r"(?m)^\| `(GET|POST) (\S+)`", page)
    assert set(listed) >= ROUTES.keys()


def test_each_example_of_settings_is_valid(box, ws):
    for page in PAGES:
        for example in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL):
            # A guide adds to this agent step by step.
            box.write(box.user_config, '[agents.mine]\ncommand = ["my-agent"]\n')
            box.config(example)
            if "[all_repositories]" in example:  # Only the user's own file may have these.
                box.write(box.user_config, example)
                box.config("")
            assert ws.config() != Config(), page.name


def test_each_example_of_a_command_has_only_options_that_exist():
    options = {
        name: {
            flag
            for parameter in command.params
            if isinstance(parameter, click.Option)
            for flag in (*parameter.opts, *parameter.secondary_opts)
        }
        for name, command in reference.commands()
    }
    example = re.compile(r"(?:`|^\$ |^(?=mux [^\n]*  #)|&& )mux ([a-z][a-z-]*)([^`#&|\n]*)", re.M)
    unknown = []
    for page in PAGES:
        for name, rest in example.findall(page.read_text()):
            words = rest.partition(" -- ")[0].split()
            known = options.get(" ".join([name, *words[:1]]), options.get(name))
            flags = {word for word in words if re.fullmatch(r"--?[a-z-]+", word)}
            if known is None or flags - known:
                unknown.append((page.name, name, rest))
    assert unknown == []
