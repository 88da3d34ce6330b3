from pathlib import Path

from mux.config.schema import Config
from mux.tui.actions import ACTIONS
from mux.tui.keymap import Keymap


def test_the_key_reference_is_current():
    manual = Path(__file__).parents[3] / "docs/tui.md"
    reference = Keymap(Config(), ACTIONS).reference()
    assert reference in manual.read_text(), "paste that into the manual"
