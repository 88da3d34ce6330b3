from pathlib import Path

from mux.config.schema import Config
from mux.tui import actions
from mux.tui.keymap import Keymap


def test_the_key_reference_is_current():
    manual = Path(__file__).parents[3] / "docs/tui.md"
    assert Keymap(Config(), actions.ACTIONS).reference() in manual.read_text(), "paste that into the manual"
