import re

import pytest

from mux.agents import catalog
from mux.agents.screen import Box, parse_screen
from mux.config.schema import Config
from mux.tmux.panes import Screen
from tests.integration.agents.test_profiles import MANUAL


def test_the_manual_gives_each_built_in_agents_tested_version():
    for name in catalog.names(Config()):
        agent = catalog.profile(Config(), name)
        tested = agent.tested or ("not tested" if agent.install else "")
        assert re.search(rf"^\| `{name}` \| ?{re.escape(tested)} \|", MANUAL, re.MULTILINE), name


@pytest.mark.parametrize(("typed", "box_is"), [("", Box.EMPTY), ("half a", Box.DRAFT)])
def test_the_side_panel_of_a_wide_opencode_is_no_draft(typed, box_is):
    rows = ["  ┃  An earlier prompt", "", "  ┃", f"  ┃  {typed}", "  ┃", "  ┃  Build · m", "  ╹▀▀▀"]
    lines = [f"{row:<100}Context 5%" for row in rows]
    patterns = catalog.profile(Config(), "opencode").screen
    assert parse_screen(Screen(lines, None, 140), patterns).box is box_is
